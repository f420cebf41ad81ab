"""What lies where in the head's atlas: the model's regions as maps."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from closeup.arrays import Mask, Pixels, Plane, Rgb
from closeup.face.morphable.model import HeadModel, Part
from closeup.geometry.fill import pad_gutters
from closeup.geometry.rasterise import rasterise_uvs
from closeup.geometry.texels import Texels, map_texels
from closeup.imaging.filters import blur

COARSE = 256  # texels across the maps that inference works on; 1.2 mm each on the face


@dataclass(frozen=True, eq=False)
class Layout:
    """Coarse maps of the skin's regions, as `Regions` describes them, with the gutters filled."""

    skin: Mask
    strip: float
    """The share of the atlas's height at which skin ends, and the eyes and the mouth begin."""
    face: Plane
    scalp: Plane
    neck: Plane
    ears: Plane
    brows: Plane
    beard: Plane
    lips: Plane
    upper_lids: Plane
    feature_distance: Plane
    lid_distance: Plane
    lip_distance: Plane

    def modelled(self, margin: float) -> Plane:
        """1 on the lids and the lips' inner edges, and up to `margin` metres around them.

        There a slip in the fit would put eye or teeth on the skin, and a blink or a word would
        stretch whatever was baked. So pictures are not used.
        """
        lids = np.maximum(ramp(self.lid_distance - margin, 0.0025, 0.001), self.upper_lids)
        return np.maximum(lids, ramp(self.lip_distance - margin, 0.0025, 0.001))

    @cached_property
    def bare(self) -> Plane:
        """1 where skin has its plain colour: off the brows, lids, lips and beard."""
        return (1 - self.brows) * (1 - self.beard) * (1 - self.lips) * (1 - self.modelled(0.001))


@lru_cache(maxsize=2)
def atlas_layout(model: HeadModel) -> Layout:
    """The layout of a model's atlas."""
    raster = rasterise_uvs(model.mesh(model.mean), COARSE, COARSE)
    skin = raster.covered & (model.parts[raster.triangle] == Part.SKIN)
    known = vars(model) | vars(model.regions)
    names = [name for name in Layout.__dataclass_fields__ if name in known]
    maps = raster.interpolate(np.column_stack([known[name] for name in names]), model.triangles)
    maps = pad_gutters(maps, skin, COARSE).transpose(2, 0, 1).copy()
    heights, on_skin = model.uvs[model.uv_triangles, 1], model.parts == Part.SKIN
    strip = 1 - float(heights[on_skin].min() + heights[~on_skin].max()) / 2
    return Layout(skin, strip, **dict(zip(names, maps, strict=True)))


@lru_cache(maxsize=4)
def atlas_texels(model: HeadModel, size: int) -> Texels:
    """The texels of an atlas of that many across, for the baker."""
    return map_texels(model.mesh(model.mean), size, size)


def resized(atlas: Pixels, size: int) -> Pixels:
    """A square map at another size."""
    method = cv2.INTER_AREA if size < len(atlas) else cv2.INTER_LINEAR
    return cv2.resize(atlas, (size, size), interpolation=method)


def mirrored(atlas: Pixels) -> Pixels:
    """The map of the head's mirror image."""
    return cv2.flip(atlas, 1)


def blurred(atlas: Pixels, sigma: float) -> Pixels:
    """A Gaussian blur, taken at a smaller size where it is broad."""
    if sigma < 4:
        return blur(atlas, sigma)
    return resized(blurred(resized(atlas, len(atlas) // 2), sigma / 2), len(atlas))


def scaled(atlas: Rgb, factor: Plane) -> Rgb:
    """Each of three channels times one map; several times as quick as broadcasting."""
    return cv2.multiply(atlas, cv2.merge([factor] * 3))


def mixed(under: Pixels, over: Pixels, cover: Plane) -> Pixels:
    """`over` as far as it covers."""
    return cv2.blendLinear(over, under, cover, 1 - cover)


def ramp(values: Any, zero: float, one: float) -> Any:
    """Numbers or an array, on a straight rise from 0 to 1. `zero` may be above `one`."""
    return np.clip((values - zero) / (one - zero), 0, 1)
