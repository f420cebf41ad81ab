"""Keeping a portrait's colours to those that its input supports."""

import cv2
import numpy as np

from closeup.arrays import Plane, RgbFloat
from closeup.imaging.filters import grey
from closeup.imaging.pictures import LUMA_WEIGHTS

_BLACK = np.float32(0.05)  # added before dividing, so that noise in the dark has no hue
_NEIGHBOURS = np.ones((3, 3), np.uint8)
# How far past the range of the input's nearby hues a pixel may go, as a multiple of that range.
# Lips, teeth and eye whites are purer than any blurred pixel. An iris is too small and dark to
# leave a trace, and a grey one among warm skin looks blue.
_REACH, _COLD_REACH_IN_THE_DARK = 1.0, 0.0


def supported_colour(portrait: RgbFloat, small: RgbFloat) -> RgbFloat:
    """The portrait at its own brightness, with each hue near to those of the input around it.

    So a monochrome or toned print stays one, and brown eyes do not turn blue.
    """
    size = len(portrait)
    brightness = np.maximum(grey(portrait), 0) + _BLACK
    given = np.maximum(grey(small), 0) + _BLACK
    lighter = np.clip(4 * (brightness / cv2.resize(given, (size, size)) - 0.8), 0, 1)
    cold = _COLD_REACH_IN_THE_DARK + (_REACH - _COLD_REACH_IN_THE_DARK) * lighter

    def limited(channel: int, below: Plane | float, above: Plane | float) -> Plane:
        hues = (small[..., channel] + _BLACK) / given
        low, high = (
            cv2.resize(extreme(hues, _NEIGHBOURS), (size, size))
            for extreme in (cv2.erode, cv2.dilate)
        )
        span = high - low
        hue = (portrait[..., channel] + _BLACK) / brightness
        return np.minimum(np.maximum(hue, low - below * span), high + above * span) * brightness

    red, blue = limited(0, cold, _REACH), limited(2, _REACH, cold)
    green = (brightness - LUMA_WEIGHTS[0] * red - LUMA_WEIGHTS[2] * blue) / LUMA_WEIGHTS[1]
    return cv2.merge([red, green, blue]) - _BLACK
