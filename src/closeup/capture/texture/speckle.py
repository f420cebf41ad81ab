"""Removing the colour noise that a take's atlases inherit from its cameras."""

import cv2
import numpy as np

from closeup.arrays import Grey, RgbFloat
from closeup.geometry.parallel import ahead
from closeup.imaging.filters import blur, grey
from closeup.imaging.pictures import LUMA_WEIGHTS

_REACH = 1.5  # camera pixels; frames store colour at half their size, and compress it hard
_FLAT = 0.01  # Brightness that varies by less than this says nothing about colour.
_NOISE = 0.015  # Where colour would change by more than this, it is a real feature.


def without_colour_speckle(atlas: RgbFloat, pixel: float, strength: float = 1.0) -> RgbFloat:
    """Faint, fine colour is made to follow brightness, as a guided filter does (He et al. 2010).

    `pixel` is the size of a camera's pixel in texels. Brightness is left as it is.
    """
    sigma = _REACH * pixel
    if sigma < 0.6 or not strength:
        return atlas
    luma = grey(atlas)
    mean = blur(luma, sigma)
    variance = blur(luma * luma, sigma) - mean * mean + np.float32(_FLAT**2)

    def change_of(channel: int) -> Grey:
        colour = atlas[..., channel] - luma
        usual = blur(colour, sigma)
        slope = (blur(luma * colour, sigma) - mean * usual) / variance
        return blur(slope, sigma) * luma + blur(usual - slope * mean, sigma) - colour

    red, blue = ahead(change_of, (0, 2))
    # Green's change is what keeps the brightness.
    of_red, _, of_blue = (-LUMA_WEIGHTS / LUMA_WEIGHTS[1]).tolist()
    change = cv2.merge([red, cv2.addWeighted(red, of_red, blue, of_blue, 0), blue])
    share = strength / (1 + blur(grey(change * change), 2 * sigma) / np.float32(_NOISE**2))
    return cv2.add(atlas, cv2.multiply(change, cv2.merge([share] * 3)))
