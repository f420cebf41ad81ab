"""Changing a picture's size."""

import cv2
import numpy as np
from PIL import Image

from closeup.arrays import Pixels
from closeup.imaging.pictures import to_depth, to_float


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Quick, for any type: averaging when it shrinks, cubic when it enlarges."""
    shrinks = width * height < pixels.shape[0] * pixels.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


def shrink_to_fit(pixels: Pixels, longest_side: int) -> Pixels:
    """The picture at no more than that size, in proportion."""
    height, width = pixels.shape[:2]
    factor = longest_side / max(height, width)
    if factor >= 1:
        return pixels
    return resize(pixels, max(round(width * factor), 1), max(round(height * factor), 1))


def bicubic(pixels: Pixels, width: int, height: int) -> Pixels:
    """Pillow's antialiased bicubic, which is the baseline and the degradation of the literature."""
    size, method = (width, height), Image.Resampling.BICUBIC
    if pixels.dtype == np.uint8:
        return np.array(Image.fromarray(pixels).resize(size, method))
    planes = np.atleast_3d(to_float(pixels)).transpose(2, 0, 1)
    resized = np.dstack([np.asarray(Image.fromarray(p).resize(size, method)) for p in planes])
    resized = resized.reshape(height, width, *pixels.shape[2:])
    return to_depth(resized, np.uint16) if pixels.dtype == np.uint16 else resized
