"""Moving a frame onto the render of its mesh."""

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.imaging.filters import blur, grey
from closeup.imaging.flow import dense_flow, warp
from closeup.imaging.resample import resize, shrink_to_fit

_ALIGN_SIZE = 640
_FARTHEST = 0.015  # of the performer's size: about 25 mm


def align(frame: NDArray, model: NDArray, view_weight: NDArray) -> NDArray:
    """The frame, moved a little to lie on the mesh's render; unmoved if that is no better."""
    moving, fixed = (shrink_to_fit(grey(picture), _ALIGN_SIZE) for picture in (frame, model))
    weight = resize(view_weight, *fixed.shape[::-1])
    # The square root gives dark cloth its share of the eight bits.
    roots = (np.sqrt(np.maximum(picture, 0)) for picture in (fixed, moving))
    flow = _steady(dense_flow(*roots, quick=True), fixed, weight)

    def misfit(picture: NDArray) -> float:
        difference = picture - fixed
        return float(np.sum(weight * (difference - blur(difference, 3)) ** 2))

    if not misfit(warp(moving, resize(flow, *fixed.shape[::-1]))) < 0.9 * misfit(moving):
        return frame
    flow *= len(frame) / len(fixed)
    return warp(frame, cv2.resize(flow, frame.shape[1::-1], interpolation=cv2.INTER_LINEAR))


def _steady(flow: NDArray, fixed: NDArray, weight: NDArray) -> NDArray[np.float32]:
    """A smooth flow at a quarter of the size, which believes each shift only across an edge."""
    size = max(fixed.shape)
    weight = weight * (np.linalg.norm(flow, axis=2) < max(2, _FARTHEST * size))
    gy, gx = np.gradient(blur(fixed, 0.8))
    weight = weight / (gx * gx + gy * gy + 0.02**2)  # or one strong edge would rule its whole area
    across = gx * flow[..., 0] + gy * flow[..., 1]
    small = max(1, fixed.shape[1] // 4), max(1, fixed.shape[0] // 4)
    products = [gx * gx, gx * gy, gx * gy, gy * gy, gx * across, gy * across]
    sums = np.dstack([blur(resize(p * weight, *small), max(1.5, size / 250)) for p in products])
    tensor, pull = sums[..., :4].reshape(*sums.shape[:2], 2, 2), sums[..., 4:, None]
    prior = 0.002 * np.eye(2)
    # Where there is no edge, follow the whole picture's shift, which is the calibration's error.
    overall = np.linalg.solve(tensor.mean((0, 1)) + prior / 100, pull.mean((0, 1)))
    return np.linalg.solve(tensor + prior, pull + prior @ overall)[..., 0].astype(np.float32)
