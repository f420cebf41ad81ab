"""Hair and headwear, painted on the scalp."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Plane, Vector3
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
_BROAD = 64  # texels across the maps that are continued round the back of the head


@dataclass(frozen=True)
class Scalp:
    """What covers the head, on the coarse atlas."""

    colour: LogColour
    cover: Plane
    hair: Plane
    """The share of the cover that is hair, and not headwear."""
    seen: Plane


def paint_scalp(shown: Unwrapped, colour: LogColour, correction: Vector3, layout: Layout) -> Scalp:
    """Continue what is seen over the whole scalp. `correction` takes the scene's light out."""
    # Long hair and a cap's peak hang in front of the face, ears and neck, and are not on them.
    near = ramp(blurred(layout.scalp, 12), 0.03, 0.15) * (1 - layout.ears) * (1 - layout.brows)
    near *= ramp(layout.feature_distance, 1.1, 1.4) * np.maximum(1 - layout.neck, layout.scalp)
    hair, headwear = shown.hair * near, shown.headwear * layout.scalp
    covered, total = hair + headwear, hair + headwear + shown.skin

    # A scalp is bald only if its top is seen to be. A high forehead reaches into `scalp` too.
    top = ramp(blurred(layout.scalp, 6), 0.8, 1)
    bald = ramp(float((shown.skin * top).sum() / ((total * top).sum() + 30)), 0.45, 0.75)
    guess = blurred(layout.scalp, 1.5) * np.float32(1 - bald)
    cover = _seen_or_mirrored(
        guess, covered / np.maximum(total, 1e-3), ramp(blurred(total, 2), 0.15, 0.55)
    )
    # The fewer pixels show the hairline, the softer it is drawn.
    softness = 2 + 1.9 * float(ramp(shown.resolution, 0.6, 0.15))
    cover = ramp(blurred(cover * np.maximum(near, layout.scalp), softness), 0.08, 0.9) * (
        1 - layout.ears
    )

    seen = ramp(covered, 0.1, 0.4) * ramp(covered / np.maximum(total, 1e-3), 0.6, 0.9)
    colour = colour + correction
    chosen = colour[::2, ::2][seen[::2, ::2] > 0.5]
    typical = _under_sheen(chosen) if len(chosen) > 10 else to_log(_DARK_HAIR)
    broad = _continued(colour - typical, seen)
    # Hair's broad changes of brightness are mostly its sheen and shadow.
    detail = np.tanh(2 * (colour - typical - broad)) * np.float32([0.45, 0.15, 0.15])
    detail = _seen_or_mirrored(np.zeros_like(detail), detail, seen)
    painted = typical + broad * np.float32([0.5, 0.8, 0.8]) + detail
    worn = _continued(cv2.merge([headwear / np.maximum(covered, 1e-3)] * 3), seen)[..., 0]
    return Scalp(painted, cover, ramp(worn, 0.6, 0.2), seen * cover)


def _under_sheen(colours: NDArray) -> Vector3:
    """The darker half's colour, since hair shines and lets the backdrop through."""
    ranked = colours[np.argsort(colours[:, 0])]
    return np.median(ranked[len(ranked) // 10 : 7 * len(ranked) // 10], axis=0)


def _seen_or_mirrored(guess: NDArray, values: NDArray, seen: Plane) -> NDArray:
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
