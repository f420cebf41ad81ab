"""What the enlarging network is tuned on: the stills, softened until they look like this take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from closeup.arrays import Mask, Rgb
from closeup.capture.matching.shots import box_of
from closeup.imaging.filters import blur, grey
from closeup.imaging.pictures import to_depth, to_float
from closeup.imaging.resample import resize
from closeup.superres.tune import Example, halved

Masked = tuple[Rgb, Mask]  # a picture, and where the performer is in it

_BLURS = (0.9, 1.2, 1.5, 1.8, 2.2, 2.7)  # sigmas, in texels of the enlarged atlas
# A still's outlines and slant make it look sharper than a true atlas, by about this much blur;
# and a network that undoes too much blur does far more harm than one that undoes too little.
_CAUTION = 0.6
_NOISE = 0.8 / 255  # So that the network does not learn to sharpen an atlas's own noise.


def at_height(still: Masked, pixels: float) -> Masked:
    """The performer alone, that many pixels tall, or as tall as the still has them."""
    rgb, mask = (layer[box_of(still[1])] for layer in still)
    factor = min(1.0, pixels / len(mask))
    size = max(2, round(mask.shape[1] * factor)), max(2, round(len(mask) * factor))
    inside = cv2.erode(resize(mask.view(np.uint8), *size), np.ones((7, 7), np.uint8))
    return resize(np.ascontiguousarray(rgb), *size), inside.view(bool)


def matching_blur(stills: Sequence[Masked], atlases: Sequence[Masked]) -> float:
    """A blur that leaves the halved stills no softer than the atlases."""
    wanted, found = _sharpness(atlases), 0.0
    for sigma in _BLURS:
        examples = (halved(rgb, mask, sigma) for rgb, mask in stills[:3])
        if not _sharpness([(one.small, one.counts[::2, ::2]) for one in examples]) >= wanted:
            break
        found = round(sigma - _CAUTION, 2)
    return found


def still_examples(stills: Sequence[Masked], sigma: float) -> Iterator[Example]:
    """Each still beside what this take's cameras would have made of it."""
    random = np.random.default_rng(0)
    for rgb, mask in stills:
        example = halved(rgb, mask, sigma)
        noise = random.standard_normal((*example.small.shape[:2], 1), np.float32)
        small = to_float(example.small) + (_NOISE * noise if sigma else 0)
        yield replace(example, small=to_depth(small, np.uint16))


def _sharpness(pictures: Sequence[Masked]) -> float:
    """Fine contrast over coarse contrast, well inside the performer."""
    fine = coarse = 1e-9
    for rgb, mask in pictures:
        inside = cv2.erode(mask.astype(np.uint8), np.ones((13, 13), np.uint8)).view(bool)
        luma = grey(to_float(rgb))
        soft = blur(luma, 1.0)
        fine += float(np.sum((luma - soft)[inside] ** 2))
        coarse += float(np.sum((soft - blur(luma, 2.5))[inside] ** 2))
    return fine / coarse
