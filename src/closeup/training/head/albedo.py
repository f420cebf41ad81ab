"""The albedo prior: the mean and main modes of evenly lit heads, and of simulated light."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Plane, Vector3
from closeup.face.appearance.albedo_prior import MODE_SIZE, AlbedoPrior, LogColour, to_log
from closeup.face.appearance.atlas import (
    COARSE,
    Layout,
    atlas_layout,
    blurred,
    mirrored,
    ramp,
    resized,
    scaled,
)
from closeup.face.appearance.delight import lit_tone
from closeup.face.appearance.views import HeadView, unwrap_views
from closeup.face.morphable.model import HeadModel
from closeup.geometry.fill import fill_holes
from closeup.training.head.shadows import simulate_light

_MODES = 16
_PEOPLE_A_MODE = 5  # at least; with few modes for many people, no one's face can be rebuilt


def build_albedo_prior(model: HeadModel, people: Iterable[Sequence[HeadView]]) -> AlbedoPrior:
    """The prior from each person's views, which are evenly lit and at the same exposure."""
    layout = atlas_layout(model)
    sitters = [_sitter(model, views, layout) for views in people]
    light_modes, occlusion = simulate_light(model)
    colours, weights, tones = (np.array(column) for column in zip(*sitters, strict=True))
    usual = tones.mean(axis=0)
    levels = (tones[:, 0] - usual[0])[:, None, None]

    # At each texel, a weighted straight line through everyone's colours against their tones.
    count = weights.sum(axis=0)
    known = ramp(count, 0.03 * len(tones), 0.15 * len(tones))
    # Elsewhere, an average of many poses shows little but collars, hair and the chin's shadow.
    common = blurred(ramp(count, 0.3 * len(tones), 0.7 * len(tones)), 3) * ramp(
        blurred(layout.neck, 5), 0.3, 0
    )
    common = np.maximum.reduce(
        [common * layout.face, ramp(layout.feature_distance, 1.1, 0.9), 0.6 * layout.ears]
    )
    shares = weights / np.maximum(count, 1e-6)
    centre = (shares * levels).sum(axis=0)
    lever = shares * (levels - centre)
    spread = (lever * (levels - centre)).sum(axis=0) + 0.1 * levels.var() + 1e-6
    slope = np.einsum("phw,phwc->hwc", lever / spread, colours).astype(np.float32)
    mean = np.einsum("phw,phwc->hwc", shares, colours) - scaled(slope, centre)
    modes = _modes(colours - mean - levels[..., None] * slope, weights, common, layout)

    mean, slope = (
        scaled(_without_light(fill_holes(one, known), layout), common) for one in (mean, slope)
    )
    mean, slope = (
        _finished(mean, occlusion, layout),
        blurred(slope, 1.5) * np.array([0.7, 0.6, 0.6], np.float32),
    )
    line = np.polynomial.polynomial.polyfit(tones[:, 0], tones, 2)
    ends = np.array([tones[:, 0].min() - 0.1, usual[0], tones[:, 0].max() + 0.02])
    locus = np.polynomial.polynomial.polyval(ends, line).T
    return AlbedoPrior(mean, slope, modes, light_modes, occlusion, locus.astype(np.float32))


def _sitter(
    model: HeadModel, views: Sequence[HeadView], layout: Layout
) -> tuple[LogColour, Plane, Vector3]:
    """One person's skin against their tone, with both sides averaged; its weight; and the tone."""
    sums, weight, tones = np.zeros((COARSE, COARSE, 3), np.float32), np.zeros_like(layout.face), []
    usable = (1 - layout.modelled(0)) * (1 - layout.scalp)
    for view in sorted(views, key=lambda view: -view.fit.view_from_head[2, 2]):
        shown = unwrap_views(model, [view], COARSE)
        colour = to_log(shown.colour)
        # Slanted skin is shaded, and a slip of the fit puts the backdrop there.
        share = usable * ramp(blurred(shown.skin, 2), 0.35, 0.9) ** 2 * ramp(shown.skin, 0.1, 0.4)
        share *= ramp(blurred(shown.hair + shown.headwear, 2), 0.2, 0.05)
        # The fits agree on the features only from near the front.
        share *= 1 - ramp(layout.feature_distance, 1.5, 1.1) * ramp(
            view.fit.view_from_head[2, 2], 0.97, 0.6
        )
        tones.append(
            lit_tone(colour, shown.skin * layout.bare * layout.face, np.zeros(3, np.float32))
        )
        sums, weight = sums + scaled(colour - tones[-1], share), weight + share
    sums, weight = sums + mirrored(sums), weight + mirrored(weight)
    return scaled(sums, 1 / np.maximum(weight, 1e-6)), np.minimum(3 * weight, 1), tones[0]


def _without_light(colour: LogColour, layout: Layout) -> LogColour:
    """Even a studio shades the sides of a head and its neck. Plain skin is made level."""
    plain = (1 - layout.brows) * (1 - layout.lips) * ramp(layout.lid_distance, 0.008, 0.016)
    broad = blurred(fill_holes(colour, plain), 6)
    return colour - broad * np.array([0.8, 0.4, 0.4], np.float32)


def _finished(mean: LogColour, occlusion: Plane, layout: Layout) -> LogColour:
    """With the colour that no picture gives cleanly: that of thin skin, and of deep hollows."""
    hollow = ramp(occlusion, 0.6, 0.1) * (1 - layout.modelled(0.001)) * (1 - layout.lips)
    crease = (
        4 * layout.upper_lids * (1 - layout.upper_lids) * ramp(layout.lid_distance, 0.005, 0.009)
    )
    layers = (
        (hollow, (-0.6, 0.2, 0.03)),
        (layout.ears, (-0.05, 0.01, 0)),
        (layout.lips * ramp(mean[..., 0], -0.35, -0.05), (-0.13, -0.02, 0.01)),
        (blurred(crease, 0.7), (-0.2, 0.04, 0.02)),
    )
    return mean + sum(cover[..., None] * np.array(change, np.float32) for cover, change in layers)


def _modes(
    rest: Annotated[Floats, "P H W 3"],
    weights: Annotated[Floats, "P H W"],
    common: Plane,
    layout: Layout,
) -> Annotated[Floats, "K H W/2 3"]:
    """Principal components of the face's own colours: brows, lids, lips and beards."""
    rows = []
    plain = layout.bare * layout.face
    for colour, weight in zip(rest, weights, strict=True):
        # Broad changes in plain skin are the sitter's place under the lamps.
        colour = colour - 0.8 * blurred(fill_holes(colour, weight * plain), 10)
        filled = scaled(fill_holes(colour, weight), common)
        rows.append(resized(filled, MODE_SIZE)[:, : MODE_SIZE // 2])
    emphasis = np.array([1, 2, 2], np.float32)
    _, strengths, modes = np.linalg.svd(
        (np.array(rows) * emphasis).reshape(len(rows), -1), full_matrices=False
    )
    count = min(_MODES, len(rows) // _PEOPLE_A_MODE)
    modes = modes[:count] * strengths[:count, None] / len(rows) ** 0.5
    return modes.reshape(count, *rows[0].shape) / emphasis
