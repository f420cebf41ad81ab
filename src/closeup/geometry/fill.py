"""Colour for the texels that a bake leaves empty: gutters and holes."""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Grey, Integers, Layers, LayersFloat, Mask, Pixels


def pad_gutters(atlas: Pixels, covered: Mask, width: float = 8) -> Pixels:
    """A copy in which texels within `width` of an island take the nearest island texel's value."""
    padded = np.array(atlas, order="C")
    gutter, source = gutter_sources(covered, width)
    flat = padded.reshape(covered.size, -1)
    flat[gutter] = flat[source]
    return padded


def gutter_sources(covered: Mask, width: float = 8) -> tuple[Integers, Integers]:
    """The texels that `pad_gutters` fills, and those that they copy, in the flattened atlas."""
    if covered.all() or not covered.any():
        return np.zeros(0, int), np.zeros(0, int)
    distance, nearest = cv2.distanceTransformWithLabels(
        (~covered).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    gutter = np.flatnonzero((distance <= width) & ~covered)
    # OpenCV numbers the covered texels from 1, in reading order.
    return gutter, np.flatnonzero(covered)[nearest.ravel()[gutter].astype(np.intp) - 1]


def fill_holes(picture: Annotated[Floats, "H W C"], known: Grey) -> LayersFloat:
    """Continue a picture smoothly into its holes, by push and pull over a pyramid.

    `known` is 1 where the picture is kept and 0 where it is replaced; between, they blend.
    """
    weight = np.clip(known, 0, 1).astype(np.float32)[..., None]
    return _push_pull(picture.astype(np.float32, copy=False) * weight, weight)


def _push_pull(weighted: Layers, weight: Annotated[NDArray, "H W 1"]) -> LayersFloat:
    height, width = weight.shape[:2]
    if max(height, width) == 1:
        return weighted / np.maximum(weight, 1e-12)
    half = (width + 1) // 2, (height + 1) // 2
    coarse, coarse_weight = (_resize(layer, half, cv2.INTER_AREA) for layer in (weighted, weight))
    boost = 1 / np.maximum(coarse_weight, 0.25)  # one known texel of four settles the coarse one
    guess = _push_pull(coarse * boost, coarse_weight * boost)
    return weighted + (1 - weight) * _resize(guess, (width, height), cv2.INTER_LINEAR)


def _resize(layer: LayersFloat, size: tuple[int, int], method: int) -> LayersFloat:
    return cv2.resize(layer, size, interpolation=method).reshape(size[1], size[0], -1)
