"""How blurred a face is, whatever its size.

Sharp faces share one power spectrum, in cycles a face, up to a factor. Blur multiplies it by a
Gaussian, and noise adds a floor. Fitting all three tells a soft face from a noisy or a dull one,
which the strength of its edges cannot.
"""

from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Integers, Plane, Rgb, Vector
from closeup.imaging.pictures import LUMA_WEIGHTS, to_float

_SLOPE = 2.8  # A sharp face's power falls as frequency to the minus this.
_LOWEST = 2.5  # cycles across the window; below it, light matters more than features
_FLOOR_SLOPES = (0, 1.2, 2.4)  # from a sensor's white noise to the steps between JPEG's blocks
_RINGS_AN_OCTAVE = 3
_SMALLEST = 17  # pixels a side that a box counts as; a smaller one cannot hold a wide blur
_LARGEST = 512  # A larger face is halved until it fits, since its finest pixels hold only noise.
_SHARPEST = 0.3  # pixels; the blur of a pixel's own area


def face_blur(pixels: Rgb, box: tuple[float, float, float, float], context: float = 1.4) -> float:
    """The face's blur, as a Gaussian's deviation in the picture's pixels.

    `box` is x, y, width and height. A crisp photo gives 0.4 to 0.8 at any size of face. Blur
    of over a tenth of the face's height is underrated. The window fades towards its edges, and is
    `context` times the box.
    """
    luma, step = _luma_in(pixels, box, context)
    frequencies, power, counts = _ring_spectrum(luma)
    blurs = np.geomspace(_SHARPEST, max(len(luma) / 8, 2), 48)[:, None, None]
    sharp = (frequencies / frequencies[0]) ** -_SLOPE
    signal = sharp * np.exp(-((2 * np.pi * blurs) ** 2) * (frequencies**2 - frequencies[0] ** 2))
    shapes = (frequencies / frequencies[-2]) ** -np.array(_FLOOR_SLOPES)[:, None, None]
    floors = (np.geomspace(0.03, 2, 12)[:, None] * shapes).reshape(-1, len(power))
    floors *= power[-2] / power[0]
    misfit = np.log(power) - np.log(signal + floors)
    # A ring's log power varies between faces, and more so where it has few coefficients.
    weights = 1 / (0.15 + 6 / counts)
    misfit -= np.average(misfit, -1, weights, keepdims=True)
    cost = (weights * misfit**2).sum(-1) / 2
    # JPEG empties the finest ring, so a sloping floor that is over one level there is the face.
    cost += np.log(floors[:, -1] * power[0]).clip(0) ** 2 * (floors[:, 0] > floors[:, -1])
    belief = np.exp(cost.min() - cost).sum(1)
    return step * float(np.exp(np.average(np.log(blurs.ravel()), weights=belief)))


def _luma_in(pixels: Rgb, box: tuple[float, ...], context: float) -> tuple[Plane, int]:
    """The box, and how many of the picture's pixels each of its own spans."""
    size = np.minimum(
        np.round(np.maximum(box[2:], _SMALLEST) * context), pixels.shape[1::-1]
    ).astype(int)
    corner = np.add(box[:2], np.divide(box[2:], 2)) - size / 2
    left, top = np.clip(np.round(corner), 0, pixels.shape[1::-1] - size).astype(int)
    luma, step = to_float(pixels[top : top + size[1], left : left + size[0]]) @ LUMA_WEIGHTS, 1
    while max(luma.shape) > _LARGEST and min(luma.shape) > 1:
        luma, step = cv2.resize(luma, None, None, 0.5, 0.5, cv2.INTER_AREA), 2 * step
    return np.pad(luma, [(0, max(_SMALLEST - side, 0)) for side in luma.shape], "edge"), step


def _ring_spectrum(luma: Plane) -> tuple[Vector, Vector, Annotated[Integers, "N"]]:
    """For each ring: cycles a pixel, mean power in squared 8-bit levels, and its size."""
    window = np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 1.6 for n in luma.shape))
    power = np.abs(np.fft.rfft2((luma - np.average(luma, weights=window)) * window)) ** 2
    power *= 255**2 / np.sum(window**2)
    radii = np.hypot(np.fft.fftfreq(len(luma))[:, None], np.fft.rfftfreq(luma.shape[1]))
    lowest = min(_LOWEST / len(luma), 0.125)
    used = (radii >= lowest) & (radii <= 0.5)
    rings = (_RINGS_AN_OCTAVE * np.log2(radii[used] / lowest)).astype(int)
    counts = np.bincount(rings)
    sums = [np.bincount(rings, values[used])[counts > 0] for values in (radii, power)]
    counts = counts[counts > 0]
    return sums[0] / counts, sums[1] / counts + 1e-9, counts
