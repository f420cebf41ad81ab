"""The faithful estimate of a portrait: the mean of all that its crop could show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Rgb8, RgbFloat
from closeup.face.network_inputs import CROP_PER_FACE, PORTRAIT_SIZE, restorer_guide
from closeup.face.restoration.colour import supported_colour
from closeup.face.restoration.protocol import portrait_size
from closeup.face.sharpness import face_blur
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize
from closeup.networks.runner import load_network
from closeup.options.common import CommonOptions
from closeup.options.face_presets import FACE_PRESETS

_USUAL_BLUR = 1.15  # pixels; the most that the estimator undoes at a crop's own size
_FEWEST_PIXELS = 18


@dataclass(frozen=True)
class Estimate:
    """The estimator's outputs for a crop and, in a self-ensemble, for its mirror image."""

    crop: RgbFloat
    small: RgbFloat  # the crop at its true resolution
    flips: list[int]  # the step along each one's rows: 1 or -1
    outputs: dict[str, Annotated[Floats, "F C H W"]]
    mean: RgbFloat

    def finish(self, portrait: RgbFloat) -> Rgb8:
        """The portrait as a change to the crop, so that whatever finer detail that has is kept."""
        size = portrait_size(len(self.crop))
        enlarged = resize(self.crop, PORTRAIT_SIZE, PORTRAIT_SIZE)
        change = resize(supported_colour(portrait, self.small) - enlarged, size, size)
        return to_uint8(resize(self.crop, size, size) + self.need * change)

    @cached_property
    def need(self) -> float:
        """1, falling to 0 for a large crop in which the estimator finds next to nothing to mend."""
        correction = self.mean - resize(self.crop, PORTRAIT_SIZE, PORTRAIT_SIZE)
        levels = 255 * float(np.sqrt(np.mean(correction**2)))
        return float(np.clip(max((224 - len(self.small)) / 64, (levels - 1.5) / 1.5), 0, 1))


def estimate_portrait(crop: RgbFloat, options: CommonOptions) -> Estimate:
    """Estimate the portrait of an upright, square crop."""
    small = _at_true_resolution(crop)
    enlarged, guide = resize(small, PORTRAIT_SIZE, PORTRAIT_SIZE), restorer_guide(len(small))
    # The face and its mirror image are restored apart, since their errors partly cancel.
    flips = [1, -1] if FACE_PRESETS[options.quality].self_ensemble else [1]
    outputs = load_network("restorer", options)(
        enlarged=np.stack([enlarged[:, ::flip].transpose(2, 0, 1) for flip in flips]),
        guide=np.stack([guide.transpose(2, 0, 1)] * len(flips)),
    )
    mean = np.mean(list(map(unflipped, outputs["mean"], flips, strict=True)), axis=0)
    return Estimate(crop, small, flips, outputs, mean)


def unflipped(planes: Annotated[Floats, "3 H W"], flip: int) -> RgbFloat:
    """A network's output as a picture, the way round that the crop is."""
    picture = cv2.merge(list(planes))
    return picture if flip == 1 else cv2.flip(picture, 1)


def _at_true_resolution(crop: RgbFloat) -> RgbFloat:
    """A defocused face is a smaller sharp one, and its spare pixels hold only noise."""
    side = len(crop)
    face = side / CROP_PER_FACE
    blur = face_blur(crop, ((side - face) / 2, (side - face) / 2, face, face))
    size = max(round(side * _USUAL_BLUR / blur), _FEWEST_PIXELS)
    return crop if size >= side else resize(crop, size, size)
