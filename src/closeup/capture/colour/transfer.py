"""One colour map from the take to the stills, fitted over all couples at once."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from closeup.arrays import Colours, Floats, Indices, Vector
from closeup.capture.colour.response import (
    Response,
    ResponseFit,
    fit_response,
    unclipped,
    validated,
)
from closeup.capture.colour.table import ColourMap
from closeup.capture.matching.couples import Couple
from closeup.imaging.filters import blur, grey, masked_blur

SURE_AGREEMENT = 0.45  # Pictures of two different people reach 0.4.

_MOST_MISS = 0.12
_EVIDENCE = 60  # independent patches in a couple whose flow holds everywhere
_SIGMA = 2.5  # pixels of a shot: wider than the cameras' blur, so both sides are equally soft
_ROUNDS = 10
# A light that fades downwards passes for a tone curve when the clothes are darker below.
_LIGHT_STIFFNESS = np.diag([0.01, 0.01, 0.1, 0.05])


def trustworthy(couples: Sequence[Couple]) -> list[Couple]:
    """The couples that show the performer: none, if no camera could turn the take into them."""
    best = max((couple.agreement for couple in couples), default=0.0)
    kept = [couple for couple in couples if couple.agreement > max(0.6 * best, 0)]
    if not kept or best >= SURE_AGREEMENT:
        return kept
    # Other creases leave little to correlate, so the colours themselves have to bear it out.
    colour_map = fit_to_stills(kept)
    source, target = (
        np.concatenate(side) for side in list(zip(*map(_pairs, kept), strict=True))[:2]
    )
    misses = np.linalg.norm(colour_map(source) - target, axis=1)
    fits = len(misses) and np.quantile(misses, 0.7) < _MOST_MISS
    return kept if fits and is_natural(colour_map) else []


def is_natural(colour_map: ColourMap) -> bool:
    """Whether greys keep their order, and about their hue, as in any camera."""
    greys = colour_map(np.linspace(0.1, 0.7, 7)[:, None].repeat(3, axis=1))
    return bool((np.diff(greys, axis=0) > 0.02).all() and np.ptp(greys, axis=1).max() < 0.3)


def fit_to_stills(couples: Sequence[Couple]) -> Response:
    """Start from the colours' distributions, and refine by the pixels that the flow has paired."""
    start = match_distributions([(c.shot.colours, c.still.colours) for c in couples])
    pairs = [pair for pair in map(_pairs, couples) if pair[2].sum() > 5]
    if not pairs:
        return start
    source, target, weight, places = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
    owner = np.arange(len(pairs)).repeat([len(pair[0]) for pair in pairs])
    evidence = _EVIDENCE * sum(max(c.agreement, 0.1) for c in couples)
    fit = ResponseFit(source, evidence)
    fit.mapped = start(source)
    light: Vector = np.ones(len(source))
    for turn in range(_ROUNDS):
        fit.step(target / light[:, None], weight)
        if turn > 1:  # The map has the first claim on whatever both could explain.
            light = _lighting(fit.mapped, target, weight * fit.inliers, places, owner)
    # Alternate stills judge each other; a single one's left side judges its right.
    folds = owner % 2 if len(pairs) > 1 else (places[:, 1] > 0).astype(int)
    few = np.s_[:: 1 + len(source) // 4000]
    judged = source[few], (target / light[:, None])[few], (weight * fit.inliers)[few], folds[few]
    return validated(fit.response, *judged, evidence)


def match_distributions(couples: Sequence[tuple[Colours, Colours]]) -> Response:
    """The map that best joins the quantiles of each couple's two sets of colours.

    Pitié, Kokaram and Dahyot's iterative distribution transfer (2005) matches quantiles along
    random axes of the colour cube in turn, which moves each source colour to a target. The map is
    a smooth fit to those moves.
    """
    random = np.random.default_rng(0)
    sources, targets = [], []
    for source, target in couples:
        source, target = (random.choice(colours, 2000) for colours in (source, target))
        moved = source.astype(np.float64)
        for turn in range(12):
            axes = np.linalg.qr(random.normal(size=(3, 3)))[0] if turn else np.eye(3)
            ours = moved @ axes
            np.put_along_axis(ours, ours.argsort(axis=0), np.sort(target @ axes, axis=0), axis=0)
            moved = ours @ axes.T
        sources.append(source)
        targets.append(moved)
    source, target = np.concatenate(sources), np.concatenate(targets)
    return fit_response(source, target, np.ones(len(source)), evidence=20 * len(couples))


def _pairs(couple: Couple) -> tuple[Colours, Colours, Vector, Annotated[Floats, "N 4"]]:
    """Source and target colours, their weights, and where they lie on the body."""
    source, target = (
        masked_blur(p, couple.inside, _SIGMA) for p in (couple.shot.rgb, couple.overlay)
    )
    variance = sum(blur((grey(p) - blur(grey(p), 3)) ** 2, 2) for p in (source, target))
    # Plain cloth shows no correlation, yet any part of it gives a fair pair.
    weight = (0.05 + np.clip(couple.match, 0, 1) ** 4) / (1 + variance / 0.02**2)
    chosen = couple.inside & unclipped(source) & unclipped(target)
    across = np.cumsum(couple.shot.mask, axis=1) / np.maximum(couple.shot.mask.sum(1), 1)[:, None]
    rows, columns = (index[::7] for index in np.nonzero(chosen))
    x, y = 2 * across[rows, columns] - 1, 2 * rows / len(chosen) - 1
    places = np.column_stack([np.ones(len(x)), x, y, x * x - 1 / 3])
    return source[rows, columns], target[rows, columns], weight[rows, columns], places


def _lighting(
    mapped: Colours,
    target: Colours,
    weight: Vector,
    places: Annotated[Floats, "N 4"],
    owner: Indices,
) -> Vector:
    """Each still's own exposure and side light, as a smooth gain that is 1 on average."""
    ours = mapped.mean(axis=1) + 0.02
    excess, weight = (target.mean(axis=1) + 0.02) / ours - 1, weight * ours
    slopes = np.zeros((owner.max() + 1, places.shape[1]))
    for still in range(len(slopes)):
        own = owner == still
        weighted = places[own].T * (weight[own] / weight[own].sum())
        normal = weighted @ places[own] + _LIGHT_STIFFNESS
        slopes[still] = np.linalg.solve(normal, weighted @ excess[own])
    slopes[:, 0] -= np.median(slopes[:, 0])
    return np.clip(1 + np.sum(places * slopes[owner], axis=1), 0.5, 2)
