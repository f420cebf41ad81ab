"""Removing the colour noise that a take's atlases inherit from its cameras."""

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.capture.surface import blur, grey

_REACH = 1.5  # camera pixels; frames store colour at half their size, and compress it hard
_FLAT = 0.01  # Brightness that varies by less than this says nothing about colour.
_NOISE = 0.015  # Where colour would change by more than this, it is a real feature.


def without_colour_speckle(
    atlas: NDArray[np.float32], pixel: float, strength: float = 1.0
) -> NDArray[np.float32]:
    """Faint, fine colour is made to follow brightness, as a guided filter does (He et al. 2010).

    `pixel` is the size of a camera's pixel in texels. Brightness is left as it is.
    """
    sigma = _REACH * pixel
    if sigma < 0.6 or not strength:
        return atlas
    luma = grey(atlas)
    mean = blur(luma, sigma)
    variance = blur(luma * luma, sigma) - mean * mean + np.float32(_FLAT**2)
    changes = []
    for channel in cv2.split(atlas):
        colour = channel - luma
        usual = blur(colour, sigma)
        slope = (blur(luma * colour, sigma) - mean * usual) / variance
        changes.append(blur(slope, sigma) * luma + blur(usual - slope * mean, sigma) - colour)
    change = cv2.merge(changes)
    change /= 1 + blur(grey(change * change), 2 * sigma)[..., None] / np.float32(_NOISE**2)
    return np.asarray(atlas + np.float32(strength) * change, np.float32)
