"""What each pixel of a face's crop shows: skin, hair, glasses, headwear, a hand, or background."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from closeup.arrays import Mask, Plane, Rgb
from closeup.face.regions import PARSER_SIZE, Region
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize
from closeup.networks.runner import load_network
from closeup.options.common import CommonOptions

__all__ = ["Parsing", "Region", "parse_face"]

PARSING_SIZE = 128


@dataclass(frozen=True)
class Parsing:
    """The probability of each `Region`, over the whole of a square crop."""

    probabilities: Annotated[NDArray[np.float32], "9 128 128"]

    @property
    def visible(self) -> Plane:
        """The probability that the face's own surface shows, bare or through clear glasses."""
        return self.of(Region.SKIN, Region.GLASSES)

    @property
    def covered(self) -> Plane:
        """The probability of something that can stand before a face."""
        return 1 - self.of(Region.SKIN, Region.GLASSES, Region.NECK, Region.BACKGROUND)

    def of(self, *regions: Region, size: int = PARSING_SIZE) -> Plane:
        """The probability of any of these regions, in the crop resized to `size`."""
        total = self.probabilities[list(regions)].sum(axis=0)
        return resize(total, size, size).clip(0, 1)

    def within(self, inside: Mask) -> Parsing:
        """With the padding beyond the photo's edge, where `inside` is False, as background."""
        share = resize(inside.astype(np.float32), PARSING_SIZE, PARSING_SIZE).clip(0, 1)
        probabilities = self.probabilities * share
        probabilities[Region.BACKGROUND] += 1 - share
        return Parsing(probabilities)


def parse_face(crop: Rgb, options: CommonOptions, roll: float = 0.0) -> Parsing:
    """Parse the pixels of a `Window`, at any size. The crop and its mirror image both vote.

    `roll` is the face's, in degrees anticlockwise. The nearest quarter turn is enough.
    """
    turns = round(roll / 90)
    picture = resize(to_float(crop), PARSER_SIZE, PARSER_SIZE).clip(0, 1)
    upright = np.rot90(picture, -turns).transpose(2, 0, 1)
    network = load_network("parser", options)
    straight, mirrored = network(pictures=np.stack([upright, upright[..., ::-1]]))["regions"]
    logits = np.rot90(straight + mirrored[..., ::-1], turns, axes=(1, 2)) / 2
    # Training weighs eyewear up, which tints dark and blurred eyes; halve its odds again.
    logits[[Region.GLASSES, Region.SUNGLASSES]] -= np.log(2)
    return Parsing(softmax([cv2.resize(x, (PARSING_SIZE,) * 2) for x in logits], axis=0))
