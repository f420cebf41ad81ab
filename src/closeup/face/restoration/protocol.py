"""The one contract between a restorer and everything that uses one: photos, video and takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from closeup.arrays import Mask, Rgb, Rgb8, RgbFloat
from closeup.face.appearance.parsing import Parsing, parse_face
from closeup.face.crop import Box, Window, framing, resizing
from closeup.face.morphable.encoder import Prediction, Reconstructor
from closeup.face.network_inputs import PORTRAIT_SIZE
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize
from closeup.options.common import CommonOptions
from closeup.options.face_presets import FACE_PRESETS


@dataclass(frozen=True)
class FaceCrop:
    """A square of a photo's own pixels, and the face in it."""

    pixels: RgbFloat
    prediction: Prediction  # landmarks, pose and shape, in the pixels of `pixels`
    inside: Mask  # False on the padding beyond the photo's edge
    options: CommonOptions = CommonOptions()  # noqa: RUF009 - frozen; whose parser to use

    @classmethod
    def around(
        cls,
        pixels: Rgb,
        window: Window,
        box: Box,
        photo_size: tuple[int, int],
        options: CommonOptions,
        roll: float = 0.0,
    ) -> FaceCrop:
        """Find the landmarks near a box of the photo. `pixels` are those of its `window`."""
        small, side = to_float(pixels), window.side
        size = portrait_size(side)
        zoom = size / side
        x, y, width, height = box
        box = (
            zoom * (x - window.left + 0.5) - 0.5,
            zoom * (y - window.top + 0.5) - 0.5,
            zoom * width,
            zoom * height,
        )
        passes = FACE_PRESETS[options.quality].encoder_passes
        prediction = Reconstructor(options).find(
            resize(small, size, size).clip(0, 1), box, passes, roll
        )
        inside = window.inside(photo_size)
        return cls(small, prediction.transformed(resizing(1 / zoom)), inside, options)

    @property
    def side(self) -> int:
        """Pixels across."""
        return len(self.pixels)

    def turned(self, turns: int) -> FaceCrop:
        """The crop after so many quarter turns anticlockwise."""
        if turns % 4 == 0:
            return self
        middle = [(self.side - 1) / 2] * 2
        pixels, inside = np.rot90(self.pixels, turns).copy(), np.rot90(self.inside, turns).copy()
        prediction = self.prediction.transformed(framing(middle, 1, 90 * turns, self.side))
        return replace(self, pixels=pixels, prediction=prediction, inside=inside)

    def prediction_at(self, size: int) -> Prediction:
        """The prediction in the pixels of a portrait of that size."""
        return self.prediction.transformed(resizing(size / self.side))

    @cached_property
    def parsing(self) -> Parsing:
        """What each part of the crop shows."""
        roll = self.prediction.guess.angles[2]
        return parse_face(self.pixels, self.options, roll).within(self.inside)

    @cached_property
    def enlarged(self) -> RgbFloat:
        """The crop at its portrait's size, by interpolation alone."""
        size = portrait_size(self.side)
        return resize(self.pixels, size, size).clip(0, 1)


class Restorer(Protocol):
    """Anything that turns a small face into sharp portraits of the same square."""

    def __call__(self, crop: FaceCrop, count: int) -> list[Rgb8]:
        """Up to `count` candidates of one size. A restorer with nothing random gives one."""


LARGEST_PORTRAIT = 1024


def portrait_size(side: int) -> int:
    """The size of a crop's portrait. A crop that is larger than the networks' keeps its detail."""
    return min(max(side, PORTRAIT_SIZE), LARGEST_PORTRAIT)
