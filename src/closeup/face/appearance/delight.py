"""Taking the light out of unwrapped skin.

In log colour, the picture is the skin's tone, plus its pattern, plus the light. First the modes of
pattern and light are fitted together, so that their priors settle whether a dark jaw is a beard or
a shadow. What is then left and broad is light too; what is left and fine is the person's own.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from closeup.arrays import Elementwise, Plane, Vector3
from closeup.face.appearance.albedo_prior import MODE_SIZE, AlbedoPrior, LogColour
from closeup.face.appearance.atlas import (
    COARSE,
    Layout,
    blurred,
    mirrored,
    mixed,
    ramp,
    resized,
    scaled,
)
from closeup.geometry.fill import fill_holes
from closeup.imaging.filters import masked_blur

# A texel's misfit in each channel. It is far above the noise, since neighbours err together.
_MISFIT = np.array([0.4, 0.25, 0.25], np.float32)
_OUTLIER = np.array([0.45, 0.2, 0.2], np.float32)
_ROUNDS = 3
_DEEPEST_SHADOW = 0.6  # in log brightness, two stops
_HARD_AND_SOFT = 0.2, 0.13  # the mean deviation of log light over the face
_MARKING_SIGMA = 8  # coarse texels
_SHEEN = 0.15  # how far the highlights on dark skin lie above its tone
_BEARD_DARKNESS = 0.12, 0.3  # the most that a shaven jaw is left with, and the least that is sure
_BROW_TO_FOREHEAD = 10  # coarse texels
_SHADOW_WIDTH = 9  # coarse texels, 11 mm: whatever is broader, on plain skin, is taken for light
# How far real skin's tint strays from the usual for its brightness: paler, richer, and in hue.
_PALER, _RICHER, _OTHER_HUE = 0.02, 0.16, 0.04


@dataclass(frozen=True)
class Separated:
    """Skin's log colour as `tone + pattern + light + detail`, on the coarse atlas."""

    tone: Vector3
    """Plain skin where it is well lit, still in the scene's exposure and colour of light."""
    pattern: LogColour
    light: LogColour
    detail: LogColour
    markings: LogColour
    """The part of `light` that may be the skin's after all: alike on both sides, and not broad."""
    evenness: Plane
    """1 where the light is even enough for `detail` to be the skin's; 0 at a shadow's edge."""


def separate(
    colour: LogColour, weight: Plane, aligned: Plane, layout: Layout, prior: AlbedoPrior
) -> Separated:
    """Explain the skin that `weight` marks. Pattern and light go on over all the rest."""
    plain = weight * layout.bare * layout.face * ramp(layout.feature_distance, 1.4, 1.2)
    tone = lit_tone(colour - prior.mean, plain, prior.tones[1])
    level = plausible_tone(tone, prior)[0] - prior.usual_tone
    pattern = prior.mean + level * prior.by_tone
    beard = _full_beard(colour - pattern - tone, weight, layout, prior)
    own, shading = _fit_modes(colour - pattern - beard - tone, weight * aligned, prior, _ROUNDS)
    pattern += beard + own
    tone = lit_tone(colour - pattern, plain, tone)
    light = cv2.merge([shading, *np.zeros((2, *shading.shape), np.float32)])
    rest = colour - pattern - light - tone
    broad = _broad_part(rest, weight * (1 - layout.brows) * (1 - layout.lips))
    brows = _more_brows(colour, pattern, weight * aligned, layout, prior)
    light += broad
    level, where = light[..., 0], weight * layout.bare * layout.face + 1e-9
    contrast = np.average(np.abs(level - np.average(level, weights=where)), weights=where)
    softness = float(ramp(contrast, *_HARD_AND_SOFT))
    markings = softness * _markings(light, weight, layout)
    detail = rest - broad - brows
    return Separated(tone, pattern + brows, light, detail, markings, _evenness(light, softness))


def lit_tone(colour: LogColour, weight: Plane, otherwise: Vector3) -> Vector3:
    """The colour of the better-lit skin, short of its highlights."""
    well_seen = weight > 0.25 * weight.max()
    if well_seen[::4, ::4].sum() < 5:
        return otherwise
    chosen = colour[::2, ::2][well_seen[::2, ::2]]
    ranked = chosen[np.argsort(chosen[:, 0])]
    tone = np.median(ranked[int(0.4 * len(ranked)) : int(0.8 * len(ranked))], axis=0)
    # Where the sun reaches only part of the face, the rest is darker than the skin is.
    broad = masked_blur(colour[::4, ::4, 0], weight[::4, ::4], 1.5)
    lit = np.quantile(broad[well_seen[::4, ::4]], 0.9)
    tone[0] += 0.8 * np.clip(lit - tone[0] - _SHEEN, 0, _DEEPEST_SHADOW)
    return tone


def plausible_tone(tone: Vector3, prior: AlbedoPrior) -> Vector3:
    """The nearest tone that skin has in white light: exposure and coloured light are taken out.

    One photo cannot tell dark skin from dim light, so any brightness that skin has is kept.
    """
    levels, *tints = prior.tones.T
    level = np.clip(tone[0], levels[0], levels[-1])
    usual = np.array([np.interp(level, levels, tint) for tint in tints])
    richer = prior.tones[1, 1:] / np.linalg.norm(prior.tones[1, 1:])
    usual = usual @ richer * richer
    sideways = richer[::-1] * (-1, 1)
    along, across = (tone[1:] - usual) @ richer, (tone[1:] - usual) @ sideways
    tint = (
        usual
        + soft_clip(along, _PALER, _RICHER) * richer
        + soft_clip(across, _OTHER_HUE, _OTHER_HUE) * sideways
    )
    return np.array([level, *tint], np.float32)


def soft_clip(values: Elementwise, below: float, above: float) -> Elementwise:
    """Nearly the same for small values, and never beyond `-below` or `above`."""
    limit = np.where(values < 0, np.float32(below), np.float32(above))
    return limit * np.tanh(values / limit)


def _fit_modes(
    rest: LogColour, weight: Plane, prior: AlbedoPrior, rounds: int
) -> tuple[LogColour, Plane]:
    """The posterior mean of the pattern's and the light's modes, with Cauchy weights."""
    small = resized(weight, MODE_SIZE)
    rows, columns = np.nonzero(small > 0.05)
    every_other = (rows + columns) % 2 == 0
    rows, columns = rows[every_other], columns[every_other]
    shares = small[rows, columns, None]
    seen = resized(scaled(rest, weight), MODE_SIZE)[rows, columns] / shares
    patterns, lights = len(prior.half_modes), len(prior.light_modes)
    design = np.zeros((patterns + lights + 3, len(rows), 3), np.float32)
    design[:patterns] = prior.half_modes[:, rows, np.minimum(columns, MODE_SIZE - 1 - columns)]
    design[patterns:-3, :, 0] = prior.light_modes[:, rows, columns]
    design[-3:] = 3 * np.eye(3)[:, None]  # the tone is all but free
    flat, misfit = design.reshape(len(design), -1), seen * (0, 1, 1)
    for _ in range(rounds):
        inlier = 1 / (1 + np.square(misfit / _OUTLIER).sum(axis=1, keepdims=True))
        weighted = flat * (shares * inlier / _MISFIT**2).ravel().astype(np.float32)
        solved = np.linalg.solve(weighted @ flat.T + np.eye(len(design)), weighted @ seen.ravel())
        weights = solved.astype(np.float32)
        misfit = seen - (weights @ flat).reshape(-1, 3)
    half = np.tensordot(weights[:patterns], prior.half_modes, 1)
    shading = np.tensordot(weights[patterns:-3], prior.light_modes, 1)
    return resized(np.hstack([half, half[:, ::-1]]), COARSE), resized(shading, COARSE)


def _broad_part(rest: LogColour, weight: Plane) -> LogColour:
    """By a median, which follows the sharp edge of a cap's shadow where a blur leaves a halo."""
    filled = fill_holes(rest, ramp(weight, 0.02, 0.2))
    levels = cv2.convertScaleAbs(np.maximum(filled[..., 0] + 2, 0), alpha=64)
    broad = blurred(filled, 4)
    broad[..., 0] = blurred(cv2.medianBlur(levels, _SHADOW_WIDTH) / np.float32(64) - 2, 1.5)
    return broad


def _full_beard(rest: LogColour, weight: Plane, layout: Layout, prior: AlbedoPrior) -> LogColour:
    """A beard that is darker than the modes reach: what the light on the bare skin leaves dark."""
    level = rest[..., 0] - _fit_modes(rest, weight * (1 - layout.beard), prior, 1)[1]
    dark = np.average(level, weights=weight * layout.bare * layout.face + 1e-9) - level
    seen = weight * layout.beard * (1 - layout.neck)
    found = ramp(float((dark * seen).sum() / (seen.sum() + 50)), *_BEARD_DARKNESS)
    if not found:
        return np.zeros_like(rest)
    known = ramp(weight, 0.05, 0.4) * (1 - layout.lips)
    sides = masked_blur(dark, known, 2), ramp(blurred(known, 2), 0.1, 0.5)
    dark, known = (mixed(mirrored(one), one, sides[1]) for one in sides)
    # A shadow falls on one side, and a beard grows on both.
    dark = np.clip(0.75 * np.minimum(dark, mirrored(dark)) + 0.25 * dark, 0, 1.5)
    darker = fill_holes(dark[..., None], known)[..., 0] * layout.beard * np.float32(found)
    return cv2.merge([-darker, -0.08 * darker, -0.04 * darker])


def _more_brows(
    colour: LogColour, pattern: LogColour, weight: Plane, layout: Layout, prior: AlbedoPrior
) -> LogColour:
    """What gives the brows the contrast with the forehead that the picture shows.

    Brows lie on the edge of the sockets' shadow, and the fit is apt to take them for part of it.
    """
    mean = -prior.mean[..., 0] * layout.brows * ramp(layout.lid_distance, 0.012, 0.018)
    # A brow's tail is faint in the mean only because no two people's lie in one place.
    darkest = mean.max(axis=0)
    shape = ramp(mean / np.maximum(darkest, 1e-3), 0.45, 0.95) * ramp(darkest, 0.08, 0.35)
    forehead = np.roll(shape, -_BROW_TO_FOREHEAD, axis=0)

    def contrast(level: Plane, where: Plane) -> float:
        return float(
            (
                level
                * where
                * (forehead / (forehead * where).sum() - shape / (shape * where).sum())
            ).sum()
        )

    usual, fitted = (contrast(one[..., 0], np.ones_like(weight)) for one in (prior.mean, pattern))
    sure = min((shape * weight).sum(), (forehead * weight).sum()) / shape.sum()
    shown = contrast(colour[..., 0], weight + 1e-6)
    wanted = usual + ramp(sure, 0.15, 0.4) * (np.clip(shown, 0.55 * usual, 2.5 * usual) - usual)
    darker = shape * np.float32(max(wanted - fitted, 0) * shape.sum() / np.square(shape).sum())
    return cv2.merge([-darker, 0 * darker, 0.03 * darker])


def _markings(light: LogColour, weight: Plane, layout: Layout) -> LogColour:
    """Dark rings, blush and stubble. In hard light they cannot be told from shadows."""
    known = ramp(blurred(weight + layout.modelled(0.003) * blurred(weight, 6), 2), 0.05, 0.3)
    band = scaled(light - masked_blur(light, known + 1e-3, _MARKING_SIGMA, 4), known)
    other = mirrored(band)
    shared = np.clip(band, np.minimum(other, 0), np.maximum(other, 0))
    return 0.3 * shared + 0.35 * (band + other)


def _evenness(light: LogColour, softness: float) -> Plane:
    level = np.ascontiguousarray(light[..., 0])
    square = np.ones((7, 7), np.uint8)
    step = cv2.dilate(level, square) - cv2.erode(level, square)
    return blurred(ramp(step - 0.2 * softness, 0.45, 0.17) * ramp(level, -1.3, -0.5), 2)
