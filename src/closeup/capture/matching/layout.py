"""Partial maps of the body: pictures of any pose and size in one layout, where SSIM compares them.

Our layout needs no network. Its rows run from head to foot, and each spreads the performer's
pixels evenly from left to right, so limbs close up against the trunk wherever they are held.
"""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Colours, Floats, Mask
from closeup.capture.matching.shots import Shot
from closeup.capture.surface import sample
from closeup.imaging.filters import blur, masked_blur
from closeup.imaging.measure import ssim_map

ROWS, COLUMNS = 96, 32
_PARTS, _PART_SIZE = 24, 24  # DensePose's atlas: four rows of six parts
_OPPONENT = np.array([[1, 1, 1], [1.5, -1.5, 0], [0.75, 0.75, -1.5]], np.float32) / 3


def layout_pixels(mask: Mask) -> Annotated[NDArray[np.float64], "ROWS COLUMNS 2"]:
    """The pixel (x, y) behind each cell of the layout."""
    widths = mask.sum(axis=1)
    # Rows with only a raised hand count for little, and outstretched arms for no more than a trunk.
    progress = np.cumsum(np.minimum(widths, 0.6 * np.median(widths[widths > 0])))
    rows = np.searchsorted(progress, (np.arange(ROWS) + 0.5) / ROWS * progress[-1])
    shares = (np.arange(COLUMNS) + 0.5) / COLUMNS
    columns = [np.flatnonzero(mask[row])[(shares * widths[row]).astype(int)] for row in rows]
    return np.dstack([columns, np.broadcast_to(rows[:, None], (ROWS, COLUMNS))]).astype(np.float64)


def partial_map(shot: Shot) -> Annotated[NDArray[np.float32], "ROWS COLUMNS 4"]:
    """Brightness, two hues and the outline's bend, in our layout."""
    pixels = layout_pixels(shot.mask)
    soft = masked_blur(shot.rgb, shot.core, max(0.5, len(shot.mask) / ROWS / 2))
    colours = _standardise(sample(soft, pixels.reshape(-1, 2))).reshape(ROWS, COLUMNS, 3)
    # A nose, a chest and toes tell a left profile from a right one, whatever the lean.
    across = pixels[..., 0].astype(np.float32) / len(shot.mask)
    bend = across - cv2.blur(across.mean(axis=1, keepdims=True), (1, ROWS // 5))
    return np.dstack([colours, 0.5 + 2 * np.clip(bend, -0.15, 0.15)]).astype(np.float32)


def densepose_map(shot: Shot) -> Annotated[NDArray[np.float32], "H W 4"]:
    """Brightness, two hues and what is seen, in DensePose's layout: the paper's partial map."""
    assert shot.iuv is not None
    inside = shot.mask & (shot.iuv[..., 0] > 0) & (shot.iuv[..., 0] <= _PARTS)
    part, u, v = shot.iuv[inside].astype(int).T
    row = (part - 1) // 6 * _PART_SIZE + u * _PART_SIZE // 256
    column = (part - 1) % 6 * _PART_SIZE + v * _PART_SIZE // 256
    sums = np.zeros((4 * _PART_SIZE, 6 * _PART_SIZE, 4), np.float32)
    if inside.any():
        values = np.column_stack([_standardise(shot.rgb[inside]), np.ones(len(part))])
        np.add.at(sums, (row, column), values)
    sums = blur(sums, 0.7)
    return (sums / np.maximum(sums[..., 3:], 0.05)).astype(np.float32)


def similarity(a: Annotated[Floats, "H W 4"], b: Annotated[Floats, "H W 4"]) -> float:
    """The mean SSIM of two partial maps, over the cells that either fills."""
    filled = (a[..., 3] > 0) | (b[..., 3] > 0)
    return float(ssim_map(a, b, peak=1.0)[filled].mean()) if filled.any() else 0.0


def _standardise(colours: Colours) -> Colours:
    """Opponent colours with the camera's exposure, white balance and saturation taken out."""
    logarithm = np.log(np.maximum(colours, 0) + 0.08) @ _OPPONENT.T
    centred = logarithm - logarithm.mean(axis=0)
    brightness = centred[:, :1] / (centred[:, 0].std() + 0.02)
    hue = centred[:, 1:] - brightness * (brightness * centred[:, 1:]).mean(axis=0)
    return 0.5 + 0.15 * np.column_stack([brightness, hue / (hue.std() + 0.01)])
