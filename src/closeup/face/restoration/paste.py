"""Putting restored portraits into the enlarged picture, so that no join shows.

A portrait goes in as a change to that picture, which keeps its depth and any finer detail.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from closeup.arrays import Floats, Plane, Rgb, Rgb8, RgbFloat
from closeup.face.crop import Transform, chained, cut, inverse, moved
from closeup.face.detection.locate import Target
from closeup.imaging.filters import blur, grey
from closeup.imaging.pictures import Picture, to_depth, to_float
from closeup.imaging.resample import bicubic

_FEATHER = 0.12  # of a portrait's width
_OVAL = (1.15, 1.75)  # in half widths of the face: where its portrait starts to fade, and is gone
_FINEST = (0.75, 0.25)  # a portrait's least blur over the face's own: out of focus, and in it
_BACK = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
_BAND = 256  # rows that are changed at a time


@dataclass(frozen=True)
class Insert:
    """A portrait, and how it goes into its picture."""

    target: Target
    portrait: Rgb8
    blur: float  # the face's own, in the photo's pixels
    strength: float  # 0 would leave the picture as it is


def feathered(height: int, width: int | None = None) -> Plane:
    """A rectangle, or else a square, that is 1 inside and fades to 0 at its edges."""
    return np.outer(_ramp(height, True, True), _ramp(width or height, True, True))


def paste_portrait(canvas: Picture, photo: Rgb, insert: Insert, whole: bool = False) -> None:
    """Blend a portrait into `canvas`, the enlarged `photo`, in place.

    With `whole`, the picture is a crop of this face, so there is nothing around it to match.
    """
    window = insert.target.window
    zoom = np.divide(canvas.rgb.shape[1::-1], photo.shape[1::-1])
    size = min(len(insert.portrait), round(zoom.max() * window.side))
    photo_from_canvas = np.column_stack([np.diag(1 / zoom), 0.5 / zoom - 0.5])
    from_canvas = chained(window.from_photo(size), photo_from_canvas)
    face, pixel = bicubic(to_float(insert.portrait), size, size), size / window.side
    under = to_float(cut(canvas.rgb, from_canvas, size))
    if whole:
        change = face - under
    else:
        # A face much sharper than all around it looks stuck on. Any pixel blurs by about 0.5.
        least = insert.blur * pixel * np.interp(insert.strength, (0, 1), _FINEST)
        face = blur(face, np.sqrt(least**2 - 0.25)) if least > 0.5 else face
        change = _above_the_grain(face - under, _noise(window.crop(photo)), pixel)
        change *= (insert.strength * _cover(insert.target, photo.shape, size))[..., None]
    if canvas.alpha is not None:  # The portrait was drawn over grey.
        change *= to_float(cut(canvas.alpha, from_canvas, size))[..., None] ** 4
    _add(canvas.rgb, change, from_canvas)


def _noise(crop: Rgb) -> float:
    """The deviation of a picture's noise, from 0 to 1: Immerkaer's (1996) filter, by its median."""
    second = np.array([1, -2, 1], np.float32)
    response = cv2.sepFilter2D(grey(to_float(crop)), -1, second, second)
    return float(np.median(np.abs(response))) / (6 * 0.6745)


def _above_the_grain(change: RgbFloat, noise: float, pixel: float) -> RgbFloat:
    """The change without fine parts as faint as noise, so skin has the grain of all around it."""
    fine = change - blur(change, pixel)
    power = blur(np.square(fine).mean(axis=2), 1.5 * pixel)
    return change - fine / (1 + (power / (1.5 * noise**2 + 1e-9)) ** 2)[..., None]


def _cover(target: Target, shape: tuple[int, ...], size: int) -> Plane:
    """An oval around the head, inside its window. A neighbour's face is its own portrait's."""
    window, (x, y, width, height) = target.window, target.box
    longer = max(width, height)
    steps = (np.arange(size, dtype=np.float32) + 0.5) * window.side / size
    right = (steps + (window.left - x - width / 2)) / (0.3 * width + 0.2 * longer)
    down = (steps + (window.top - y - 0.45 * height)) / (0.3 * height + 0.2 * longer)
    oval = _smooth((_OVAL[1] - np.hypot(right, down[:, None])) / (_OVAL[1] - _OVAL[0]))
    # Where the window reaches the picture's edge there is nothing to fade into.
    rows, columns = (
        _ramp(size, start > 0, start + window.side < length)
        for start, length in zip((window.top, window.left), shape, strict=False)
    )
    return oval * np.outer(rows, columns)


def _add(pixels: Rgb, change: RgbFloat, from_pixels: Transform) -> None:
    corners = moved(np.array([[-0.5] * 2, [len(change) - 0.5] * 2]), inverse(from_pixels))
    (left, first), (right, last) = np.ceil(corners).clip(0, pixels.shape[1::-1]).astype(int)
    for top in range(first, last if left < right else first, _BAND):
        band = pixels[top : min(top + _BAND, last), left:right]
        from_band = chained(from_pixels, np.array([[1, 0, left], [0, 1, top]]))
        part = cv2.warpAffine(change, from_band, band.shape[1::-1], None, _BACK, cv2.BORDER_REFLECT)
        band[:] = to_depth(to_float(band) + part, pixels.dtype)


def _ramp(length: int, fade_in: bool, fade_out: bool) -> Plane:
    place = (np.arange(length, dtype=np.float32) + 0.5) / length
    rise = np.minimum(place if fade_in else 1, 1 - place if fade_out else np.ones_like(place))
    return _smooth(rise / _FEATHER)


def _smooth(values: Floats) -> Plane:
    rise = values.clip(0, 1).astype(np.float32)
    return rise * rise * (3 - 2 * rise)
