"""Finding the performer in a picture with a plain backdrop."""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from closeup.arrays import Grey, Mask, Rgb
from closeup.geometry.fill import fill_holes
from closeup.imaging.filters import blur, grey
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import shrink_to_fit

_WORKING_SIZE = 640
_LEAST_STEP = 0.02  # the smallest difference from the backdrop that counts, in sRGB
_SOFT_EDGE = 0.018  # the steepest slope of a shadow, in sRGB a pixel
_BUSY = 0.05  # a backdrop whose border strays this far from its own smooth trend is not plain


def cut_out(rgb: Rgb) -> Mask | None:
    """Where the performer is, or None if the backdrop is busy or nobody stands before it.

    The backdrop may have any colour, a gradient, a floor and a soft shadow.
    """
    picture = blur(to_float(shrink_to_fit(rgb, _WORKING_SIZE)), 0.7)
    if min(picture.shape[:2]) < 16:
        return None
    guess = _backdrop_from_borders(picture)
    difference = _distance(picture, guess)
    noise = float(np.median(_border(difference)))
    if noise > _BUSY / 3:
        return None
    step = max(_LEAST_STEP, 4 * noise)
    steepness = _steepness(blur(picture - guess, 1.2))
    smooth = steepness < max(0.005, 3 * float(np.median(_border(steepness))))
    # The first guess is exact only at the borders; what is smooth and like it improves the guess.
    known = _reachable(smooth & (difference < 4 * step), erode=2)
    backdrop = guess + fill_holes(picture - guess, known)
    difference = _distance(picture, backdrop)
    person = (difference > step) & ~_reachable(
        (steepness < _SOFT_EDGE) & _is_floor_shadow(picture, backdrop)
    )
    person = _tidy(person, difference < step / 2)
    if not 0.005 < person.mean() < 0.85 or _border(person).mean() > 0.3:
        return None
    # The blur above carries the outline about a pixel into the backdrop.
    soft = cv2.erode(person.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return cv2.resize(soft, rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 0.5


def _border(layer: Grey) -> Annotated[NDArray, "N"]:
    """The top and the sides; a closer picture has the performer on its lower edge."""
    return np.concatenate([layer[0], layer[:, 0], layer[:, -1]])


def _distance(a: Rgb, b: Rgb) -> Grey:
    return np.abs(a - b).max(axis=2)


def _steepness(picture: Rgb) -> Grey:
    return np.hypot(*np.gradient(picture, axis=(0, 1))).max(axis=2)


def _backdrop_from_borders(picture: Rgb) -> Rgb:
    """Each row runs from its left end to its right end, bowed as the top row is."""
    height, width = picture.shape[:2]

    def trend(strip: Rgb, span: int) -> Annotated[NDArray, "H 3"]:
        return ndimage.median_filter(np.median(strip, axis=1), (span | 1, 1), mode="nearest")

    left, right = trend(picture[:, :3], height // 6), trend(picture[:, -3:], height // 6)
    across = np.linspace(0, 1, width, dtype=np.float32)[:, None]
    rows = left[:, None] * (1 - across) + right[:, None] * across
    return rows + trend(picture[:3].transpose(1, 0, 2), width // 3) - rows[0]


def _is_floor_shadow(picture: Rgb, backdrop: Rgb) -> Mask:
    dimming = grey(picture) / np.maximum(grey(backdrop), 1e-3)
    low = np.arange(len(picture))[:, None] > 0.75 * len(picture)
    same_hue = _distance(picture, backdrop * dimming[..., None]) < _LEAST_STEP
    return low & same_hue & (dimming > 0.5) & (dimming < 1.02)


def _reachable(region: Mask, erode: int = 1) -> Mask:
    """The parts of a region that join the picture's border, other than by a thin leak."""
    labels = ndimage.label(ndimage.binary_erosion(region, iterations=erode, border_value=1))[0]
    border = _border(labels)
    return np.isin(labels, border[border > 0])


def _tidy(person: Mask, like_backdrop: Mask) -> Mask:
    """Fill holes, but for true gaps such as that under an arm, and drop stray pieces."""
    solid = ndimage.binary_fill_holes(ndimage.binary_closing(person, iterations=2) | person)
    holes, count = ndimage.label(solid & ~person)
    numbers = np.arange(count + 1)
    large = np.bincount(holes.ravel()) > 20
    gap = large & (np.nan_to_num(ndimage.mean(like_backdrop, holes, numbers)) > 0.7) & (numbers > 0)
    pieces = ndimage.label(ndimage.binary_opening(solid & ~gap[holes]))[0]
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return (sizes > 0.1 * sizes.max())[pieces]
