"""Hair and headwear, painted on the scalp."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from closeup.arrays import Colours, Pixels, Plane, Vector3
from closeup.face.appearance.albedo_prior import LogColour, to_log
from closeup.face.appearance.atlas import (
    COARSE,
    Layout,
    blurred,
    mirrored,
    mixed,
    ramp,
    resized,
)
from closeup.face.appearance.views import Unwrapped
from closeup.geometry.fill import fill_holes
from closeup.imaging.filters import masked_blur

_DARK_HAIR = np.array([0.13, 0.105, 0.09])
_COLOUR_WEIGHTS = np.array(
    [10, 40, 40], np.float32
)  # one over the variance within skin, or within hair
_BROAD = 64  # texels across the maps that are continued round the back of the head


@dataclass(frozen=True)
class Scalp:
    """What covers the head, on the coarse atlas."""

    colour: LogColour
    cover: Plane
    hair: Plane
    """The share of the cover that is hair, and not headwear."""
    seen: Plane


def refine_hairline(shown: Unwrapped, colour: LogColour, layout: Layout) -> Unwrapped:
    """The parser's hairline is soft. Colour places it, as far as skin and hair differ in that."""
    # In the middle of the face, hair is a beard, which is part of the skin's pattern.
    beard = shown.hair * layout.beard * ramp(layout.feature_distance, 1.3, 1.1)
    skin, hair = shown.skin + beard, shown.hair - beard
    covered = hair + shown.headwear
    means = [
        np.tensordot(weight, colour, 2) / (weight.sum() + 1e-6)
        for weight in (
            skin * layout.face * layout.bare * (1 - _near_scalp(layout)),
            covered**2 * layout.scalp,
        )
    ]
    apart = (means[1] - means[0]) * _COLOUR_WEIGHTS
    along = cv2.transform(colour, apart[None]) - apart @ (means[0] + means[1]) / 2
    odds = np.log((covered + 0.01) / (skin + 0.01)) + _near_scalp(layout) * (
        3 * np.tanh(along / 3) + 1.5 * layout.scalp
    )
    share = (1 + np.tanh(odds / 2)) / 2 * (skin + covered)
    worn = (shown.headwear + 1e-4) / (covered + 2e-4)
    return replace(
        shown, skin=skin + covered - share, hair=share * (1 - worn), headwear=share * worn
    )


@lru_cache(maxsize=2)
def _near_scalp(layout: Layout) -> Plane:
    """Long hair and a cap's peak hang in front of the face, ears and neck, and are not on them."""
    near = ramp(blurred(layout.scalp, 12), 0.03, 0.15) * (1 - layout.ears) * (1 - layout.brows)
    return (
        near * ramp(layout.feature_distance, 1.1, 1.4) * np.maximum(1 - layout.neck, layout.scalp)
    )


def paint_scalp(shown: Unwrapped, colour: LogColour, correction: Vector3, layout: Layout) -> Scalp:
    """Continue what is seen over the whole scalp. `correction` takes the scene's light out."""
    near = _near_scalp(layout)
    hair, headwear = shown.hair * near, shown.headwear * near
    covered, total = hair + headwear, hair + headwear + shown.skin

    # A scalp is bald only if its top is seen to be. A high forehead reaches into `scalp` too.
    top = ramp(blurred(layout.scalp, 6), 0.8, 1)
    bald = ramp(float((shown.skin * top).sum() / ((total * top).sum() + 30)), 0.6, 0.85)
    guess = blurred(layout.scalp, 1.5) * np.float32(1 - bald)
    cover = _seen_or_mirrored(
        guess, covered / np.maximum(total, 1e-3), ramp(blurred(total, 2), 0.15, 0.55)
    )
    # The fewer pixels show the hairline, the softer it is drawn.
    softness = 2 + 1.9 * float(ramp(shown.resolution, 0.6, 0.15))
    cover = ramp(blurred(cover * np.maximum(near, layout.scalp), softness), 0.1, 0.8) * (
        1 - layout.ears
    )

    seen = ramp(covered, 0.1, 0.4) * ramp(covered / np.maximum(total, 1e-3), 0.6, 0.9)
    colour = np.add(colour, correction, dtype=np.float32)
    chosen = colour[::2, ::2][seen[::2, ::2] > 0.5]
    typical = _under_sheen(chosen) if len(chosen) > 10 else to_log(_DARK_HAIR)
    broad = _continued(colour - typical, seen)
    # Hair's broad changes of brightness are mostly its sheen and shadow.
    detail = np.tanh(2 * (colour - typical - broad)) * np.array([0.45, 0.15, 0.15], np.float32)
    detail = _seen_or_mirrored(np.zeros_like(detail), detail, seen)
    painted = typical + broad * np.array([0.5, 0.8, 0.8], np.float32) + detail
    worn = _continued(cv2.merge([headwear / np.maximum(covered, 1e-3)] * 3), seen)[..., 0]
    hair = ramp(worn, 0.75, 0.45)
    cover += (1 - hair) * (ramp(cover, 0.4, 0.6) - cover)  # A cap has a hem.
    return Scalp(painted, cover, hair, seen * cover)


def _under_sheen(colours: Colours) -> Vector3:
    """The darker half's colour, since hair shines and lets the backdrop through."""
    ranked = colours[np.argsort(colours[:, 0])]
    return np.median(ranked[len(ranked) // 10 : 7 * len(ranked) // 10], axis=0)


def _seen_or_mirrored(guess: Pixels, values: Pixels, seen: Plane) -> Pixels:
    return mixed(mixed(guess, mirrored(values), mirrored(seen)), values, seen)


def _continued(values: LogColour, seen: Plane) -> LogColour:
    """The broad part of what is seen, carried on smoothly over both sides of the head."""
    means, weight = (
        resized(masked_blur(values, seen, 6, 4), _BROAD),
        blurred(resized(seen, _BROAD), 1.5),
    )
    means = _seen_or_mirrored(means, means, ramp(weight, 0, 0.1))
    filled = fill_holes(means, ramp(weight + mirrored(weight), 0.02, 0.4))
    # The atlas's left and right edges meet down the back of the head.
    behind = ramp(np.abs(np.linspace(-1, 1, _BROAD, dtype=np.float32)), 0.5, 0.95)[:, None] / 2
    return resized(filled + behind * (mirrored(filled) - filled), COARSE)
