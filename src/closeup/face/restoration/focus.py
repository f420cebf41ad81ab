"""Telling a face that the lens left out of focus from one that is only small, or in a soft copy."""

import cv2
import numpy as np

from closeup.arrays import Rgb
from closeup.face.crop import Box
from closeup.face.sharpness import face_blur
from closeup.imaging.filters import grey
from closeup.imaging.pictures import to_uint8

_CRISP = 0.45  # pixels; the blur of a picture that was shrunk with care
_PATCH = 40  # pixels
_PATCHES = 32
_DEFOCUS = (1.3, 1.8)  # a face's blur over the picture's least, from in focus to out of it
_LEGIBLE = (30, 45)  # a face's height over its blur, from a blob to one whose features all show


def focused_blur(pixels: Rgb) -> float:
    """The blur, in pixels, of what is in focus: the sharper of the boldest parts of a picture."""
    luma = grey(to_uint8(pixels))
    edges = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    cells = [max(side // _PATCH, 1) for side in luma.shape[::-1]]
    boldness = cv2.resize(np.square(edges, dtype=np.uint16), cells, interpolation=cv2.INTER_AREA)
    places = np.divmod(np.argsort(boldness, axis=None)[-_PATCHES:], cells[0])
    corners = np.column_stack(places[::-1]) * np.divide(luma.shape[::-1], cells)
    blurs = [face_blur(pixels, (x, y, _PATCH, _PATCH)) for x, y in corners]
    return max(float(np.quantile(blurs, 0.25)), _CRISP)


def own_blur(pixels: Rgb, box: Box) -> float:
    """A face's blur. Something sharp beside it, such as a player in front, does not count."""
    return max(face_blur(pixels, box), face_blur(pixels, box, context=0.9))


def in_focus(blur: float, height: float, focused: float) -> float:
    """How much of its restoration a face gets, from 0 to 1. All three are in pixels."""
    sharp = np.interp(blur / focused, _DEFOCUS, (1, 0))
    return float(max(sharp, np.interp(height / blur, _LEGIBLE, (0, 1))))
