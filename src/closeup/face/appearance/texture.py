"""A whole head's albedo, roughness and lit colour, from portraits that show only part of it.

The light is taken out of the skin that is seen, and the prior supplies the rest. The portraits'
own detail is kept as far as they have the pixels for it. Eyes, lids and mouth are modelled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from closeup.arrays import Grey, Plane, RgbFloat, Vector3
from closeup.face.appearance.albedo_prior import AlbedoPrior, LogColour, as_gain, from_log, to_log
from closeup.face.appearance.atlas import (
    COARSE,
    Layout,
    atlas_layout,
    blurred,
    mirrored,
    mixed,
    ramp,
    resized,
    scaled,
)
from closeup.face.appearance.delight import Separated, plausible_tone, separate, soft_clip
from closeup.face.appearance.eyes import iris_colour
from closeup.face.appearance.fine_paint import fine_paint
from closeup.face.appearance.scalp import Scalp, paint_scalp, refine_hairline
from closeup.face.appearance.views import (
    HeadView,
    Unwrapped,
    is_monochrome,
    underexposure,
    unwrap_views,
)
from closeup.face.morphable.model import HeadModel
from closeup.geometry.fill import fill_holes
from closeup.imaging.filters import masked_blur

_BAKED_SIZE, _BAKED_RESOLUTION = 512, 1.4  # that many texels hold that many pixels a millimetre
_INFERRED_SHARE = 0.6  # more would bring back the shadows of a small face
_SKIN_DETAIL = 0.05  # the mean size of the detail of clean, plain skin, in log brightness
# In log brightness. Skin has dark marks, but bright ones are glints.
_DARKEST_DETAIL, _BRIGHTEST_DETAIL = 0.9, 0.2


@dataclass(frozen=True)
class HeadTexture:
    """Square atlases from 0 to 1. Those of one channel may be smaller than the others."""

    colour: RgbFloat
    """As the portraits show it, light and all."""
    albedo: RgbFloat
    """With the light and its shadows taken out."""
    seen: Plane
    """1 where a portrait shows the texel, 0 where it is guessed or modelled."""
    roughness: Plane
    occlusion: Plane
    """The share of ambient light that reaches the texel."""


def texture_head(
    model: HeadModel,
    prior: AlbedoPrior,
    views: Sequence[HeadView],
    size: int,
    inferred: tuple[RgbFloat, Plane] | None = None,
) -> HeadTexture:
    """The atlases of the head that all these views show, `size` texels across.

    `inferred` is the appearance model's face on the coarse atlas, and where it lies.
    """
    layout, paint = atlas_layout(model), fine_paint(model, size)
    sharp = max(view.resolution for view in views) > _BAKED_RESOLUTION
    shown = unwrap_views(model, views, size if sharp else min(size, _BAKED_SIZE))
    colour = to_log(shown.colour)
    shown = refine_hairline(shown, colour, layout)
    slip = 0.0004 / max(shown.resolution, 0.15)  # metres by which lids and lips may miss
    weight: Grey = shown.skin * (1 - layout.modelled(slip)) * _occlusion_mask(shown, layout)
    exposure = underexposure(views)
    parts = separate(
        np.add(colour, exposure, dtype=np.float32), weight, shown.aligned, layout, prior
    )
    tone = plausible_tone(parts.tone, prior)
    correction = tone - parts.tone + exposure

    seen = ramp(weight, 0.15, 0.45)
    kept = _detail_weight(parts, weight, shown.resolution, layout) * shown.aligned
    detail, known = _own_detail(parts.detail, kept, seen)
    legible = shown.aligned * np.float32(ramp(shown.resolution, 0.03, 0.12))
    if inferred:
        detail += scaled(
            _inferred_detail(*inferred, parts.pattern, layout),
            _INFERRED_SHARE * (1 - known) * legible,
        )
    detail += scaled(parts.markings, legible * (1 - layout.neck))
    skin = tone + parts.pattern + detail
    skin += _lip_tint(parts.detail, kept, layout)
    scalp = paint_scalp(shown, colour, correction, layout)
    coarse = mixed(from_log(skin), from_log(scalp.colour), scalp.cover)
    kept = np.maximum(kept * (1 - scalp.cover), 0.8 * scalp.seen)
    seen = np.maximum(seen * (1 - scalp.cover), scalp.seen)

    albedo = cv2.multiply(resized(_sharpened(coarse, shown, kept), size), paint.skin)
    strands = _strand_depth(skin - tone - prior.mean, scalp, layout) * (
        1 - 0.6 * kept * min(shown.resolution, 1)
    )
    albedo = scaled(albedo, 1 + paint.strands * resized(strands, size))
    paleness = float(ramp(tone[0], *prior.tones[[0, -1], 0]))
    strip = paint.strip(iris_colour(model, views, correction, paleness))
    albedo[-len(strip) :] = strip
    light = _light(colour - to_log(coarse), parts, correction, seen, layout)
    if is_monochrome(views):
        albedo = cv2.cvtColor(cv2.cvtColor(albedo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        light[..., 1:] = to_log(views[0].picture.mean(axis=(0, 1)))[1:]
    lit = cv2.multiply(albedo, resized(as_gain(light), size))
    roughness = _roughness(scalp, strands, layout)
    return HeadTexture(lit, albedo, resized(seen, size), roughness, prior.occlusion)


def _occlusion_mask(shown: Unwrapped, layout: Layout) -> Plane:
    """0 near hair and things, whose edges the parser cannot place to a millimetre."""
    total = shown.skin + shown.hair + shown.headwear
    other = np.where(total > 0, 1 - shown.skin / np.maximum(total, 1e-6), 0)
    # A neck turns and bends under the head, which the fit does not follow.
    return ramp(blurred(other, 2), 0.4, 0.1) * (1 - layout.neck * (1 - layout.beard))


def _detail_weight(parts: Separated, weight: Plane, resolution: float, layout: Layout) -> Plane:
    """How far the portraits' detail is the person's, and no smear, shadow or restorer's guess."""
    sharp = float(np.interp(resolution, (0.05, 0.15, 0.6), (0.1, 0.45, 1)))
    tint = np.abs(parts.detail[..., 1]) + np.abs(parts.detail[..., 2])
    skin_coloured = ramp(blurred(tint, 1.5) - 0.2 * layout.lips, 0.4, 0.2)
    square_on = ramp(blurred(weight, 1.5), 0.15, 0.5) * ramp(weight, 0.02, 0.2)
    # Plain skin is smooth. Where it is not, the picture is noisy, wet or oversharpened.
    plain = (1 - layout.brows) * (1 - layout.lips) * ramp(layout.feature_distance, 0.6, 1)
    spread = np.average(np.abs(parts.detail[..., 0]), weights=weight * plain * layout.bare + 1e-9)
    quiet = 1 - plain * np.float32(1 - _SKIN_DETAIL / max(spread, _SKIN_DETAIL))
    return (
        sharp
        * quiet
        * square_on
        * skin_coloured
        * parts.evenness
        * (1 - 0.7 * layout.ears)
        * (1 - layout.neck)
    )


def _own_detail(detail: LogColour, kept: Plane, seen: Plane) -> tuple[LogColour, Plane]:
    """The detail that is kept, or else its mirror image; and how much of either there is."""
    level = soft_clip(detail[..., 0], _DARKEST_DETAIL, _BRIGHTEST_DETAIL)
    # A camera's colour is far noisier than its brightness.
    detail = scaled(cv2.merge([level, 0.6 * blurred(detail[..., 1:], 1)]), kept)
    unseen = (1 - blurred(seen, 2)) * (1 - seen)
    return detail + scaled(mirrored(detail), unseen), kept + mirrored(kept) * unseen


def _inferred_detail(face: RgbFloat, cover: Plane, pattern: LogColour, layout: Layout) -> LogColour:
    """What the inferred face adds to the pattern. Light is in its broad and its one-sided parts."""
    rest = to_log(face) - pattern
    rest = (rest + mirrored(rest)) / 2
    cover = cover * layout.skin * (1 - layout.modelled(0.001))
    plain: Grey = cover * (1 - 0.9 * np.maximum(layout.brows, layout.lips))
    detail = rest - masked_blur(rest, plain, 6, 2)
    detail[..., 0] = soft_clip(detail[..., 0], _DARKEST_DETAIL, _BRIGHTEST_DETAIL)
    return scaled(detail, cover)


def _lip_tint(detail: LogColour, kept: Plane, layout: Layout) -> LogColour:
    """The rest of the lips' own colour, which goes on to their inner edges."""
    share = kept * layout.lips**2
    mean = np.tensordot(share, detail, 2) / (share.sum() + 0.1 * layout.lips.sum())
    return cv2.merge([layout.lips * (1 - 0.6 * kept) * value for value in mean])


def _sharpened(coarse: RgbFloat, shown: Unwrapped, kept: Plane) -> RgbFloat:
    """The coarse albedo, with what the portraits hold that is finer than its texels."""
    size = len(shown.fine)
    fine, broad = (
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) + 0.03 for rgb in (shown.fine, shown.colour)
    )
    finer = np.clip(fine / np.maximum(resized(broad, size), 0.03) - 1, -0.25, 0.15) * shown.covered
    inside = cv2.erode(kept, np.ones((3, 3), np.uint8))
    return scaled(resized(coarse, size), 1 + finer * resized(inside, size))


def _strand_depth(own: LogColour, scalp: Scalp, layout: Layout) -> Plane:
    """How strongly single hairs show: most where they thin out over skin."""
    beard = layout.beard * np.clip(-0.5 * own[..., 0] - 0.06, 0, 0.17)
    brows = layout.brows * np.clip(-0.4 * own[..., 0] + 0.03, 0, 0.15)
    hairline = 0.4 * scalp.cover * (1 - scalp.cover)
    return (beard + brows) * (1 - scalp.cover) + scalp.hair * (0.13 * scalp.cover + hairline)


def _light(
    removed: LogColour, parts: Separated, correction: Vector3, seen: Plane, layout: Layout
) -> LogColour:
    """All that was taken out of what is seen, levelled across the seam into what is not."""
    beyond = fill_holes(
        resized(scaled(removed, seen), 64) / (resized(seen, 64)[..., None] + 1e-4),
        resized(seen, 64),
    )
    far = ramp(blurred(np.maximum(seen, mirrored(seen)), 12), 0.25, 0)
    level = (
        np.float32(cv2.mean(removed, (seen > 0.5).view(np.uint8))[:3])
        if seen.max() > 0.5
        else -correction
    )
    beyond = mixed(resized(beyond, COARSE), np.broadcast_to(level, removed.shape).copy(), far)
    light = mixed(beyond, removed, seen)
    by_eyes = beyond[layout.lid_distance < 0.003].mean(axis=0)
    light[round(layout.strip * COARSE) :] = np.minimum(by_eyes, (0.1, 1, 1))
    return light


def _roughness(scalp: Scalp, strands: Plane, layout: Layout) -> Plane:
    """Usual values: oily down the middle of the face, moist on lips and lids, dull under hair."""
    oily = ramp(layout.feature_distance, 1.2, 0.3)
    wet = np.maximum(ramp(layout.lid_distance, 0, -0.001), ramp(layout.lip_distance, 0.001, -0.002))
    roughness = 0.6 - 0.12 * oily - 0.08 * layout.lips - 0.18 * wet + 1.2 * strands
    roughness += scalp.cover * (0.8 - 0.12 * scalp.hair - roughness)
    roughness[round(layout.strip * COARSE) :] = 0.4
    return roughness
