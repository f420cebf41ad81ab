"""Dense optical flow, by dense inverse search (DIS; Kroeger et al. 2016)."""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Pixels, Plane
from closeup.imaging.pictures import to_uint8

type Flow = Annotated[NDArray[np.float32], "H W 2"]

_LEAST_SIDE = 32  # OpenCV's DIS needs a few patches across at each of its levels.


def dense_flow(fixed: Plane, moving: Plane, *, finest: int = 0, quick: bool = False) -> Flow:
    """The shifts u with fixed(x) = moving(x + u), for two grey pictures.

    The search stops after `finest` halvings of the size. `quick` takes fewer patches and rounds.
    """
    height, width = fixed.shape
    least = _LEAST_SIDE << finest
    padding = (0, max(0, least - height)), (0, max(0, least - width))
    pair = [np.pad(to_uint8(picture), padding, "edge") for picture in (fixed, moving)]
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    solver.setFinestScale(finest)
    if quick:
        solver.setPatchStride(4)
        solver.setVariationalRefinementIterations(2)
    return solver.calc(pair[0], pair[1], None)[:height, :width]


def warp(picture: Pixels, flow: Flow, method: int = cv2.INTER_CUBIC) -> Pixels:
    """The picture at x + flow(x)."""
    method |= cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, method, borderMode=cv2.BORDER_REPLICATE)
