"""The faces that a crop could show, drawn from the appearance model and rendered in its pose."""

from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, RgbFloat
from closeup.face.appearance.inference import Appearance, infer_appearance
from closeup.face.appearance.parsing import Region
from closeup.face.appearance.prior import load_appearance_model
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.pose import HeadFit
from closeup.face.network_inputs import render_strength
from closeup.face.restoration.estimate import Estimate
from closeup.face.restoration.protocol import FaceCrop
from closeup.imaging.filters import blur, grey
from closeup.options.common import CommonOptions
from closeup.options.face import PortraitOptions

type Render = Annotated[Floats, "2 H W"]
"""A face in grey, and how far it covers each pixel."""

_CELLS_A_PIXEL, _MOST_CELLS = 2.0, 64
_NOISE = 0.05
_CLEAR_UNCERTAINTY = 0.012  # the landmarks' usual one on a clean face
_FEWEST_PIXELS = 6
_TRUNCATION = 0.4  # Draws are pulled this near to the mean, since a Gaussian's tails are no faces.
_SHARPENING, _SOFTNESS = 0.45, 1.6  # A basis of imperfectly aligned faces is so many texels soft.


def legible_resolution(crop: FaceCrop, resolution: int) -> int:
    """How many pixels across tell of the face. Where the encoder cannot place the features, the
    estimator has sharpened noise, and the prior must win over more of it."""
    share = min(1, _CLEAR_UNCERTAINTY / crop.prediction.uncertainty) ** 1.3
    return max(round(share * resolution), _FEWEST_PIXELS)


def draw_renders(
    crop: FaceCrop, estimate: Estimate, count: int, options: PortraitOptions
) -> list[Render]:
    """So many faces. A lone one is the posterior mean, which is steady from frame to frame."""
    (fit,) = Reconstructor(options).fit([crop.prediction_at(len(estimate.mean))])
    appearance = appearance_in(estimate.mean, crop, fit, len(estimate.small), options)
    codes = mean = appearance.expected()[None]
    if count > 1:
        draws = [appearance.draw(np.random.default_rng([options.seed, n, 1])) for n in range(count)]
        codes = mean + _TRUNCATION * (np.array(draws) - mean)
    cover = appearance.cover * render_strength(len(estimate.small))
    maps = (
        each + _SHARPENING * (each - blur(each, _SOFTNESS))
        for each in map(grey, appearance.maps(codes))
    )
    return [np.stack([appearance.render(each), cover]) for each in maps]


def appearance_in(
    portrait: RgbFloat, crop: FaceCrop, fit: HeadFit, resolution: int, options: CommonOptions
) -> Appearance:
    """The posterior, given a portrait of the crop that is true to `resolution` pixels across."""
    # The parser is unsure of every pixel of a blurred face, so only a clear verdict hides one.
    hidden = crop.parsing.covered + crop.parsing.of(Region.BACKGROUND) / 2
    layers = np.clip(1.9 - 2.5 * hidden, 0, 1), crop.inside.astype(np.float32)
    visible = np.multiply(*(cv2.resize(layer, portrait.shape[:2]) for layer in layers))
    cells = min(round(_CELLS_A_PIXEL * legible_resolution(crop, resolution)), _MOST_CELLS)
    model, head = load_appearance_model(options.models), Reconstructor(options).model
    return infer_appearance(model, head, portrait, fit, visible, cells, _NOISE)
