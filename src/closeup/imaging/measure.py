"""How far apart two pictures are. Pixels are of any type; a mask (H, W) picks those that count."""

import math
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Elementwise, Floats, Grey, Pixels, Plane, Rgb
from closeup.imaging.pictures import LUMA_WEIGHTS, to_float, to_uint8

HISTOGRAM_BINS = 64  # SRAT, section 3
_CHUNK = 1 << 18  # CIEDE2000 makes some thirty temporaries of its input's size.


def psnr(a: Rgb, b: Rgb, mask: Grey | None = None) -> float:
    """Peak signal-to-noise ratio in dB on 8-bit RGB. Infinite for equal pictures."""
    return _decibels(to_uint8(a).astype(np.float32) - to_uint8(b), mask)


def luma(rgb: Rgb) -> Plane:
    """Y of YCbCr, from 16 to 235, as super-resolution papers measure it."""
    return 16 + to_float(rgb) @ (219 * LUMA_WEIGHTS)


def psnr_y(a: Rgb, b: Rgb, mask: Grey | None = None) -> float:
    """PSNR in dB on Y. Infinite for equal pictures."""
    return _decibels(luma(a) - luma(b), mask)


def ssim_y(a: Rgb, b: Rgb, mask: Grey | None = None) -> float:
    """Mean SSIM on Y. Without a mask, windows that cross the border are left out."""
    scores = ssim_map(luma(a), luma(b))
    if mask is None and min(scores.shape) > 10:
        scores = scores[5:-5, 5:-5]
    return float(_select(scores, mask).mean(dtype=np.float64))


def ssim_map(
    a: Pixels, b: Pixels, peak: float = 255.0
) -> Annotated[NDArray[np.float32], "H W ..."]:
    """SSIM at each pixel of two float arrays (Wang et al. 2004: 11 px window, sigma 1.5)."""

    def local(values: Pixels) -> Pixels:
        return cv2.GaussianBlur(values, (11, 11), 1.5)

    mean_a, mean_b = local(a), local(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = local(a * b) - product, local(a * a + b * b) - squares
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    return (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))


def ciede2000(
    a: Annotated[NDArray, "... 3"],
    b: Annotated[NDArray, "... 3"],
    mask: Annotated[NDArray, "..."] | None = None,
) -> float:
    """Mean CIEDE2000 between sRGB colours."""
    return float(ciede2000_map(_select(a, mask), _select(b, mask)).mean(dtype=np.float64))


def ciede2000_map(
    a: Annotated[NDArray, "... 3"], b: Annotated[NDArray, "... 3"]
) -> Annotated[NDArray[np.float32], "..."]:
    """CIEDE2000 for each pair of sRGB colours."""
    from skimage.color import deltaE_ciede2000, rgb2lab

    colours_a, colours_b = a.reshape(-1, 3), b.reshape(-1, 3)
    differences = np.empty(len(colours_a), np.float32)
    for start in range(0, len(differences), _CHUNK):
        part = slice(start, start + _CHUNK)
        differences[part] = deltaE_ciede2000(
            rgb2lab(to_float(colours_a[part])), rgb2lab(to_float(colours_b[part]))
        )
    return differences.reshape(a.shape[:-1])


def colour_histograms(rgb: Rgb, mask: Grey | None = None) -> Annotated[NDArray[np.float64], "3 64"]:
    """One histogram a channel, each summing to 1."""
    bins = _select(to_uint8(rgb), mask).reshape(-1, 3) // (256 // HISTOGRAM_BINS)
    counts = np.stack([np.bincount(channel, minlength=HISTOGRAM_BINS) for channel in bins.T])
    return counts / max(len(bins), 1)


def jensen_shannon(
    histograms_a: Annotated[Floats, "3 64"], histograms_b: Annotated[Floats, "3 64"]
) -> float:
    """SRAT's equation 4 with the usual half, in nats (0 to ln 2), averaged over the channels."""
    both = np.stack([histograms_a, histograms_b])
    ratio = np.divide(both, both.mean(axis=0), out=np.ones_like(both), where=both > 0)
    return float((both * np.log(ratio)).sum(axis=-1).mean())


def chi_squared(
    histograms_a: Annotated[Floats, "3 64"], histograms_b: Annotated[Floats, "3 64"]
) -> float:
    """SRAT's equation 5 (0 to 4), averaged over the channels."""
    total = histograms_a + histograms_b
    terms = 2 * (histograms_a - histograms_b) ** 2 / np.where(total > 0, total, 1)
    return float(terms.sum(axis=-1).mean())


def heat_map(errors: Elementwise, highest: float) -> Annotated[NDArray[np.uint8], "... 3"]:
    """RGB for errors of any shape: blue at 0, through green, to red at `highest` and over."""
    levels = np.arange(256, dtype=np.uint8)[None]
    palette: Annotated[NDArray[np.uint8], "256 3"] = cv2.applyColorMap(levels, cv2.COLORMAP_JET)[
        0, :, ::-1
    ]
    return palette[to_uint8(np.asarray(errors, np.float32) / max(highest, 1e-12))]


def _select(values: Pixels, mask: Grey | None) -> Annotated[NDArray, "..."]:
    return values if mask is None else values[mask.astype(bool, copy=False)]


def _decibels(differences: Pixels, mask: Grey | None) -> float:
    mean_square = float(np.square(_select(differences, mask)).mean(dtype=np.float64))
    return 10 * math.log10(255**2 / mean_square) if mean_square else math.inf
