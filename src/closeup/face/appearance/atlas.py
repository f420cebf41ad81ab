"""What lies where in the head's atlas, and a plain painting of it for what no photo shows."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.morphable.model import HeadModel, Part
from closeup.geometry.fill import pad_gutters
from closeup.geometry.rasterise import Raster, rasterise_uvs
from closeup.geometry.texels import Texels, map_texels

COARSE = 256  # texels across the maps that only hold broad colour
_STRIP = 0.146  # the share of the atlas, at its bottom, that holds the eyes and the mouth
_IRIS_RADIUS, _PUPIL_RADIUS = 0.0058, 0.002  # metres


@dataclass(frozen=True)
class Layout:
    """Maps that depend on the model alone. Rows from `strip` down hold everything but skin."""

    texels: Texels
    coarse: Raster
    face: NDArray[np.float32]  # (COARSE, COARSE)
    scalp: NDArray[np.float32]  # (COARSE, COARSE)
    neck: NDArray[np.float32]  # (COARSE, COARSE), 1 where a collar may lie
    features: NDArray[np.float32]  # (H, W), 1 on the eyes, nose and mouth
    relief: NDArray[np.float32]  # (H, W, 3): darker in folds, with pores and strands; about 1
    strip: int
    strip_triangle: NDArray[np.int32]  # (H - strip, W), -1 in the gutters
    strip_paint: NDArray[np.float32]  # (H - strip, W, 3), under light in which skin looks usual
    iris: NDArray[np.float32]  # (H - strip, W), 1 on the irises

    def spread(self, model: HeadModel, values: NDArray) -> NDArray[np.float32]:
        """Values at vertices (V, C) as a coarse map, gutters filled."""
        return _spread(self.coarse, model, values)


@lru_cache(maxsize=2)
def atlas_layout(model: HeadModel, size: int) -> Layout:
    """The layout of an atlas of that many texels across."""
    mesh = model.mesh(model.mean)
    coarse = rasterise_uvs(mesh, COARSE, COARSE)
    neck, from_features = model.regions.neck, model.regions.feature_distance
    regions = np.column_stack([model.face, model.scalp, neck, _openness(model), from_features])
    face, scalp, neck, openness, from_features = cv2.split(_spread(coarse, model, regions))
    texels = map_texels(mesh, size, size)
    strip = round(size * (1 - _STRIP))
    triangle = (texels.to_atlas(texels.triangle + 1)[strip:] - 1).astype(np.int32)
    shares = texels.to_atlas(texels.barycentric)[strip:]
    raster = Raster(triangle, shares, np.zeros(triangle.shape, np.float32))
    paint, iris = _paint_strip(model, raster)
    relief = enlarge(openness * (1 - 0.14 * neck), size) + _grain(enlarge(scalp, size))
    features = enlarge(np.clip(4 - 3.5 * from_features, 0, 1), size)
    relief = cv2.merge([relief] * 3)
    return Layout(texels, coarse, face, scalp, neck, features, relief, strip, triangle, paint, iris)


def enlarge(coarse: NDArray, size: int) -> NDArray[np.float32]:
    """A coarse map at the atlas's size."""
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_LINEAR)


def _spread(raster: Raster, model: HeadModel, values: NDArray) -> NDArray[np.float32]:
    return pad_gutters(raster.interpolate(values, model.triangles), raster.covered, COARSE)


def _openness(model: HeadModel) -> NDArray[np.float64]:
    """Under 1 in hollows such as the ear's, where less light arrives."""
    first, second = model.triangles.ravel(), np.roll(model.triangles, 1, axis=1).ravel()
    edges = model.mean[second] - model.mean[first]
    rise = np.sum(edges * model.mesh(model.mean).normals[first], axis=1)
    slope = np.bincount(first, rise / np.linalg.norm(edges, axis=1)) / np.bincount(first)
    slope = np.bincount(first, slope[second]) / np.bincount(first)
    return np.clip(1 - 1.5 * slope, 0.6, 1.0)


def _grain(scalp: NDArray[np.float32]) -> NDArray[np.float32]:
    """Faint noise for skin, and stronger streaks for hair, so that neither looks like plastic."""
    rng, size = np.random.default_rng(0), len(scalp)
    pores = enlarge(rng.standard_normal((COARSE, COARSE), np.float32), size)
    strands = enlarge(rng.standard_normal((COARSE // 4, 3 * COARSE // 2), np.float32), size)
    return 0.01 * pores + 0.06 * scalp * (strands + 0.5 * pores)


def _paint_strip(model: HeadModel, raster: Raster) -> tuple[NDArray, NDArray]:
    x, above, behind = cv2.split(
        raster.interpolate(model.regions.mouth_coordinates, model.triangles)
    )
    part = model.parts[raster.triangle]
    paint = np.empty((*part.shape, 3), np.float32)
    paint[:] = 0.25, 0.09, 0.09
    paint[part == Part.TONGUE] = 0.5, 0.22, 0.22

    def lay(colour: tuple[float, float, float], cover: NDArray) -> None:
        paint[:] += np.clip(cover, 0, 1)[..., None] * (np.array(colour, np.float32) - paint)

    radius = np.linalg.norm(
        raster.interpolate(model.regions.eye_coordinates, model.triangles), axis=2
    )
    on_eye = part == Part.EYE
    iris = on_eye * np.clip((_IRIS_RADIUS - radius) / 0.0006, 0, 1)
    lay((0.76, 0.71, 0.68), on_eye)
    lay((0.24, 0.17, 0.13), iris)
    lay((0.04, 0.04, 0.04), on_eye * (_PUPIL_RADIUS - radius) / 0.0005)

    on_teeth = part == Part.TEETH
    along = np.hypot(x, behind)
    crest = np.abs(np.sin(np.pi * along / 0.008))  # 0 between two teeth
    lay((0.55, 0.27, 0.27), on_teeth)
    crown = on_teeth * np.clip((0.012 + 0.002 * crest - np.abs(above)) / 0.0006, 0, 1)
    lay((0.8, 0.77, 0.72), crown * (0.7 + 0.3 * np.minimum(4 * crest, 1)))
    paint[on_teeth] *= np.clip(1.1 - 14 * along[on_teeth], 0.35, 1)[:, None]
    ring = iris * (radius > 1.3 * _PUPIL_RADIUS)
    return pad_gutters(paint, raster.covered, len(paint)), ring.astype(np.float32)
