"""What every head has and no small photo shows: lashes, lip lines, pores, strands, eyes, mouth."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Integers, Plane, RgbFloat, Vector3
from closeup.face.appearance.atlas import COARSE, Layout, atlas_layout, ramp, resized
from closeup.face.appearance.eyes import paint_eyes
from closeup.face.appearance.mouth import paint_mouth
from closeup.face.morphable.model import HeadModel, Part
from closeup.geometry.fill import pad_gutters
from closeup.geometry.rasterise import Raster, rasterise_uvs

_SOCKET = 0.42, 0.22, 0.2


@dataclass(frozen=True)
class FinePaint:
    """Maps at an atlas's full size that depend on the model alone."""

    skin: RgbFloat
    """A factor of about 1 on the skin's colour."""
    strands: Plane
    """Noise of deviation 1 that runs the way that hair, brows and beards grow."""
    mouth: RgbFloat
    """The atlas's bottom strip, but for the eyes."""
    eye_texels: Annotated[Integers, "N"]
    eye_places: Annotated[Floats, "N 3"]

    def strip(self, iris: Vector3) -> RgbFloat:
        """The atlas's bottom strip, with irises of that colour."""
        strip = self.mouth.copy()
        strip.reshape(-1, 3)[self.eye_texels] = paint_eyes(self.eye_places, iris)
        return strip


@lru_cache(maxsize=2)
def fine_paint(model: HeadModel, size: int) -> FinePaint:
    """The paint for an atlas of that many texels across."""
    layout, rng = atlas_layout(model), np.random.default_rng(0)
    strands = _strands(layout, size, rng)
    return FinePaint(_skin(layout, strands, rng), strands, *_strip(model, layout, size))


def _noise(rng: np.random.Generator, rows: int, columns: int, size: int) -> Plane:
    """Noise with that many independent values down and across, or as many as there are texels."""
    return cv2.resize(rng.standard_normal((rows, min(columns, size)), np.float32), (size, size))


def _strands(layout: Layout, size: int, rng: np.random.Generator) -> Plane:
    """Down the atlas is the way that hair falls and beards grow. Brows run out to the temples."""
    beard = _noise(rng, 160, 640, size)
    hair = 0.65 * _noise(rng, 44, 640, size) + 0.45 * _noise(rng, 30, 150, size) + 0.6 * beard
    y, x = np.indices((COARSE, COARSE), np.float32) * (size / COARSE)
    aside = np.abs(x - size / 2)
    # Waves, and a lean that is upright by the nose and flat by the temple.
    x += 0.005 * size * _noise(rng, 28, 40, COARSE)
    hair = cv2.remap(
        hair, resized(x, size), resized(y, size), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    brow = cv2.remap(
        beard,
        resized(y + 0.16 * size * np.log1p(aside / size * 14), size),
        resized(aside, size),
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REFLECT,
    )
    strands = hair + resized(layout.beard, size) * (beard - hair)
    return 1.5 * (strands + resized(layout.brows, size) * (brow - strands))


def _skin(layout: Layout, strands: Plane, rng: np.random.Generator) -> RgbFloat:
    size = len(strands)
    pores = 1 + 0.016 * _noise(rng, min(size, 512), 512, size)
    paint = cv2.merge([pores] * 3)
    # Only the few texels by the eyes and on the lips are visited.
    lid_distance, lips = resized(layout.lid_distance, size), resized(layout.lips, size)

    def tint(where: tuple, factor: tuple[float, float, float], cover: Floats) -> None:
        paint[where] *= 1 + np.outer(cover, np.subtract(factor, 1))

    where = np.nonzero(lid_distance < 0.005)
    distance, upper = lid_distance[where], resized(layout.upper_lids, size)[where]
    lashes = distance + 0.0002 * _noise(rng, 40, 700, size)[where]
    reach = ramp(lashes - 0.0012 * upper, 0.0026, 0) ** 1.5 * ramp(
        distance + 0.003 * upper, -0.0006, 0.0001
    )
    tint(where, (0.27, 0.24, 0.23), reach * (0.4 + 0.6 * upper))
    tint(where, (0.85, 0.68, 0.7), ramp(distance, 0, -0.001))

    where = np.nonzero(lips > 0)
    distance = resized(layout.lip_distance, size)[where]
    tint(where, (0.95, 0.93, 0.93), lips[where] * 0.9 * _noise(rng, 40, 400, size)[where])
    tint(where, (0.55, 0.42, 0.42), ramp(distance, 0.0022, -0.0003) ** 1.5)
    return paint


def _strip(
    model: HeadModel, layout: Layout, size: int
) -> tuple[RgbFloat, Annotated[Integers, "N"], Annotated[Floats, "N 3"]]:
    whole, top = rasterise_uvs(model.mesh(model.mean), size, size), round(layout.strip * size)
    raster = Raster(whole.triangle[top:], whole.barycentric[top:], whole.depth[top:])
    regions = model.regions
    values = np.column_stack([regions.eye_coordinates, regions.mouth_coordinates])
    places = pad_gutters(raster.interpolate(values, model.triangles), raster.covered, size)
    parts = pad_gutters(model.parts[raster.triangle], raster.covered, size).ravel()
    by_eye, in_mouth = np.hsplit(places.reshape(-1, 6), 2)
    paint = paint_mouth(in_mouth, parts).astype(np.float32)
    paint[np.linalg.norm(by_eye, axis=1) < 0.035] = _SOCKET
    # Of an eyeball, only the front ever shows.
    eyes = np.flatnonzero((parts == Part.EYE) & (by_eye[:, 2] > -0.016))
    return paint.reshape(-1, size, 3), eyes, by_eye[eyes]
