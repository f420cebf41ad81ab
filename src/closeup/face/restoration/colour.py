"""Keeping a portrait's colours to those that its input supports."""

import cv2
import numpy as np

from closeup.arrays import Plane, Points2, RgbFloat
from closeup.imaging.pictures import LUMA_WEIGHTS

_BLACK = np.float32(0.05)  # added before dividing, so that noise in the dark has no hue
_NEIGHBOURS = np.ones((3, 3), np.uint8)
# How far past the range of the input's nearby hues a pixel may go, as a multiple of that range.
# Lips, teeth and eye whites are purer than any blurred pixel. An iris is too small and dark to
# leave a trace, and a grey one among warm skin looks blue, so dark pixels may not go colder.
_REACH = 1.0
_IRIS_RADIUS = 5.8  # millimetres
_TELLING_IRIS = 3, 5  # pixels across, between which an iris begins to show its own colour


def supported_colour(portrait: RgbFloat, small: RgbFloat) -> RgbFloat:
    """The portrait at its own brightness, with each hue near to those of the input around it.

    So a monochrome or toned print stays one, and brown eyes do not turn blue.
    """
    size, luma, given = len(portrait), _luma(portrait), _luma(small)
    brightness, lit = np.maximum(luma, 0) + _BLACK, np.maximum(given, 0) + _BLACK
    lighter = np.clip(4 * (brightness / cv2.resize(lit, (size, size)) - 0.8), 0, 1)
    cold = _REACH * lighter

    def limited(channel: int, below: Plane | float, above: Plane | float) -> Plane:
        """The channel less the luma."""
        hues = (small[..., channel] - given) / lit
        low, high = (
            cv2.resize(f(hues, _NEIGHBOURS), (size, size)) for f in (cv2.erode, cv2.dilate)
        )
        hue, span = (portrait[..., channel] - luma) / brightness, high - low
        return np.minimum(np.maximum(hue, low - below * span), high + above * span) * brightness

    red, blue = limited(0, cold, _REACH), limited(2, _REACH, cold)
    green = -(LUMA_WEIGHTS[0] * red + LUMA_WEIGHTS[2] * blue) / LUMA_WEIGHTS[1]
    return cv2.merge([luma + red, luma + green, luma + blue])


def supported_irises(
    portrait: RgbFloat, pupils: Points2, millimetre: float, resolution: int
) -> RgbFloat:
    """Irises that were too small to show a colour take the hue of the skin around them.

    What a few pixels show there is mostly the eye's white and its glint, which are bluish.
    `millimetre` is in the portrait's pixels, and `resolution` is the input's width.
    """
    radius = _IRIS_RADIUS * millimetre
    share = np.interp(2 * radius * resolution / len(portrait), _TELLING_IRIS, (1, 0))
    result = portrait.copy()
    for pupil in pupils if share else []:
        low, high = (np.round(pupil + reach * radius).astype(int).clip(0) for reach in (-3, 3))
        patch = result[low[1] : high[1], low[0] : high[0]]
        if patch.size:
            luma = _luma(patch)[..., None]
            brightness = np.maximum(luma, 0) + _BLACK
            hue = (patch - luma).sum(axis=(0, 1)) / brightness.sum()
            y, x = np.indices(patch.shape[:2]) + (low - pupil)[::-1, None, None]
            disc = share * np.clip(3.5 - 2.5 * np.hypot(x, y) / radius, 0, 1)[..., None]
            patch += disc * (luma + hue * brightness - patch) * (luma < luma.mean())
    return result


def _luma(picture: RgbFloat) -> Plane:
    """A grey pixel gives its own level to the last bit, and so has no hue at all."""
    red, green, blue = cv2.split(picture)
    return green + LUMA_WEIGHTS[0] * (red - green) + LUMA_WEIGHTS[2] * (blue - green)
