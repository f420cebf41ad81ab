"""Gaussian blurs, with and without a mask."""

import cv2
import numpy as np

from closeup.arrays import Mask, Pixels, Plane, Rgb


def blur(picture: Pixels, sigma: float) -> Pixels:
    """A Gaussian blur. `sigma` is in pixels."""
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def masked_blur(picture: Pixels, weight: Plane | Mask, sigma: float, shrink: int = 1) -> Pixels:
    """A blur that takes nothing from where the weight is zero: a normalised convolution.

    A wide blur is quicker when it is worked out at `shrink` times less than the picture's size.
    """
    height, width = weight.shape
    shares = np.asarray(weight, np.float32)
    layers = picture * shares.reshape(height, width, *[1] * (picture.ndim - 2)), shares
    if shrink > 1:
        small = max(1, width // shrink), max(1, height // shrink)
        layers = tuple(cv2.resize(p, small, interpolation=cv2.INTER_AREA) for p in layers)
    sums, total = (blur(layer, sigma / shrink) for layer in layers)
    mean = sums / np.maximum(total, 1e-6).reshape(*total.shape, *[1] * (sums.ndim - 2))
    if shrink > 1:
        mean = cv2.resize(mean, (width, height), interpolation=cv2.INTER_LINEAR)
    return mean.reshape(picture.shape)


def grey(picture: Rgb) -> Plane:
    """The luma of a picture, in its own type."""
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
