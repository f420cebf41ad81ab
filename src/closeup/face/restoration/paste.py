"""Putting restored portraits back into the enlarged picture."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.crop import Window
from closeup.imaging.pictures import to_depth, to_float
from closeup.imaging.resample import bicubic, resize

_FEATHER = 0.12  # of a portrait's width


def feathered(size: int) -> NDArray[np.float32]:
    """A square that is 1 inside and fades to 0 at its edges."""
    ramp = _ramp(size, True, True)
    return np.outer(ramp, ramp)


def paste_portraits(
    canvas: NDArray, photo: NDArray, portraits: Sequence[tuple[Window, NDArray[np.uint8]]]
) -> None:
    """Blend portraits into `canvas`, the enlarged `photo`, in place and the first one on top."""
    zoom = np.divide(canvas.shape[1::-1], photo.shape[1::-1])
    for window, portrait in reversed(portraits):
        corner = np.array([window.left, window.top])
        start, end = (np.round(zoom * edge).astype(int) for edge in (corner, corner + window.side))
        width, height = (end - start).tolist()
        face = bicubic(to_float(portrait), width, height)
        if window.side > len(portrait):
            face += _finer_than(window.crop(photo), len(portrait), width, height)
        low, high = np.maximum(start, 0), np.minimum(end, canvas.shape[1::-1])
        # Where the window reaches the picture's edge there is nothing to fade into.
        across, down = (
            _ramp(length, start[axis] > 0, end[axis] < canvas.shape[1 - axis])
            for axis, length in enumerate((width, height))
        )
        shown = np.s_[
            low[1] - start[1] : high[1] - start[1], low[0] - start[0] : high[0] - start[0]
        ]
        cover = np.ascontiguousarray(np.outer(down, across)[shown])
        under = canvas[low[1] : high[1], low[0] : high[0]]
        under[:] = to_depth(
            cv2.blendLinear(face[shown], to_float(under), cover, 1 - cover), canvas.dtype
        )


def _finer_than(crop: NDArray, size: int, width: int, height: int) -> NDArray[np.float32]:
    """The detail of a very large crop that a portrait of `size` cannot hold."""
    whole = to_float(crop)
    return bicubic(whole, width, height) - bicubic(resize(whole, size, size), width, height)


def _ramp(length: int, fade_in: bool, fade_out: bool) -> NDArray[np.float32]:
    place = (np.arange(length, dtype=np.float32) + 0.5) / length
    rise = np.minimum(place if fade_in else 1, 1 - place if fade_out else np.ones_like(place))
    rise = np.minimum(rise / _FEATHER, 1)
    return rise * rise * (3 - 2 * rise)
