"""What the face networks are given. Training shares this, so it needs NumPy alone."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

CROP_PER_FACE = 1.75
"""The side of a portrait, over the longer side of its face's box."""
PORTRAIT_SIZE = 256
GUIDE_SIZE = 64
_TOO_FEW_PIXELS, _ENOUGH_PIXELS = 56, 96

VERIFIER_SIZE = 48
VERIFIER_PER_FACE = 2.0

ENCODER_SIZE = 112
ENCODER_PER_FACE = 1.5
ENCODER_OUTPUTS = (
    "landmarks", "deviations", "identity", "expression", "rotation", "scale", "centre", "light",
    "skin", "person",
)  # fmt: skip
DISTANCE = 2.5
"""Metres from the camera to the head. A small face cannot tell, and beyond 2 m it hardly shows."""


def render_strength(size: int) -> float:
    """How much of a face comes from the appearance model, in a crop of that true resolution."""
    return min(max((_ENOUGH_PIXELS - size) / (_ENOUGH_PIXELS - _TOO_FEW_PIXELS), 0), 1)


def restorer_guide(size: int) -> Annotated[NDArray[np.float32], "64 64 5"]:
    """Where each cell lies in the portrait and in the crop's pixel grid, and the crop's size."""
    place = (np.arange(GUIDE_SIZE) + 0.5) / GUIDE_SIZE
    # From 64 px up the grid is finer than the guide, and its phase would only alias.
    phase = np.cos(2 * np.pi * place * size) * np.clip((GUIDE_SIZE - size) / 24, 0, 1)
    guide = np.empty((GUIDE_SIZE, GUIDE_SIZE, 5), np.float32)
    guide[..., 0], guide[..., 1] = 2 * place - 1, 2 * place[:, None] - 1
    guide[..., 2], guide[..., 3] = phase, phase[:, None]
    guide[..., 4] = np.log2(min(size, PORTRAIT_SIZE) / 48)
    return guide
