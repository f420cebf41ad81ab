"""Bringing all cameras to one response, by the surface points that they see in common.

Each camera gets a gain a channel, as in Brown and Lowe's panoramas (2007). Curves and crosstalk are
added only as far as they bring together pairs of views that they were not fitted to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from closeup.arrays import Floats, Integers, Points3, Vector, Vector3
from closeup.capture.colour.observations import Observed
from closeup.capture.colour.response import earned_share
from closeup.imaging.pictures import LUMA_WEIGHTS

EVIDENCE = 400  # Neighbouring points err together: a camera's count as this many independent ones.

# The prior's deviations: gain, black level, gamma, S-curve, and crosstalk from two channels.
_DEVIATIONS = np.array([0.05, 0.02, 0.08, 0.05, 0.04, 0.04])
_LOG_GAIN_DEVIATION = np.array([1.0])
_PAIRS = 30_000
_FOLDS = 3
_ROUNDS = 4
_ODD = 0.25  # a log gain this far from the middle camera's: badly exposed
_LEAST_NOISE = 0.002


@dataclass(frozen=True)
class CameraResponse:
    """A map into the cameras' common response. By default it changes nothing."""

    gain: Vector3 = field(default_factory=lambda: np.ones(3))
    weights: Annotated[Floats, "3 6"] = field(default_factory=lambda: np.zeros((3, 6)))
    monochrome: bool = False

    def __call__(self, colours: Points3) -> Points3:
        gained = colours * self.gain
        return gained + np.einsum("nct,ct->nc", _terms(gained), self.weights)


@dataclass(frozen=True)
class _Pairs:
    """Two cameras' colours of one point, many times over."""

    cameras: Annotated[Integers, "N 2"]
    colours: Annotated[Floats, "N 2 3"]
    weight: Vector

    def __getitem__(self, chosen: Annotated[NDArray[np.bool_], "P"]) -> _Pairs:
        return _Pairs(self.cameras[chosen], self.colours[chosen], self.weight[chosen])


def harmonise(cameras: Sequence[Observed]) -> tuple[list[CameraResponse], Observed]:
    """A map for each camera into the cameras' common response, and the points' colours in it."""
    count, grey = len(cameras), _monochrome(cameras)
    pairs = _draw_pairs(cameras)
    usual = ~grey
    gains: Annotated[Floats, "N 3"] = np.ones((count, 3))
    weights: Annotated[Floats, "N 3 6"] = np.zeros((count, 3, len(_DEVIATIONS)))
    if len(pairs.weight):
        gains, usual = _gains(pairs, grey, cameras)
        gained = _Pairs(pairs.cameras, pairs.colours * gains[pairs.cameras], pairs.weight)
        weights = _validated_curves(gained[usual[pairs.cameras].all(axis=1)], count)
    responses = [CameraResponse(*own) for own in zip(gains, weights, grey.tolist(), strict=True)]
    votes = (
        np.stack([camera.weight for camera in cameras]) * np.where(usual, 1, 0.01 * ~grey)[:, None]
    )
    mapped = np.stack([r(camera.colours) for r, camera in zip(responses, cameras, strict=True)])
    total = votes.sum(axis=0)
    common = np.einsum("cn,cnk->nk", votes, mapped) / np.maximum(total, 1e-9)[:, None]
    return responses, Observed(common, total)


def _monochrome(cameras: Sequence[Observed]) -> Annotated[NDArray[np.bool_], "N"]:
    """Which cameras see no colour where others do."""
    chroma = np.array(
        [np.average(np.ptp(c.colours, axis=1), weights=c.weight + 1e-12) for c in cameras]
    )
    seeing = np.array([camera.weight.any() for camera in cameras])
    return seeing & (chroma < min(0.004, 0.2 * chroma.max()))


def _draw_pairs(cameras: Sequence[Observed]) -> _Pairs:
    """For each point, pairs of the cameras that see it, the better ones more often."""
    weights = np.stack([camera.weight for camera in cameras], axis=1)
    points = np.flatnonzero((weights > 0.005).sum(axis=1) > 1)
    points = np.resize(points, min(_PAIRS, 4 * len(points)))
    # The two largest of these keys are a draw without replacement (Efraimidis and Spirakis 2006).
    keys = np.sqrt(weights[points]) / np.random.default_rng(0).exponential(
        size=weights[points].shape
    )
    chosen = np.sort(np.argsort(-keys, axis=1)[:, [0, min(1, len(cameras) - 1)]], axis=1)
    colours = np.stack([camera.colours for camera in cameras], axis=1)[points[:, None], chosen]
    return _Pairs(chosen, colours.astype(float), weights[points[:, None], chosen].min(axis=1))


def _gains(
    pairs: _Pairs, grey: Annotated[NDArray[np.bool_], "N"], cameras: Sequence[Observed]
) -> tuple[Annotated[Floats, "N 3"], Annotated[NDArray[np.bool_], "N"]]:
    """Each camera's gains, and whether it is a usual one, whose mean exposure all are given."""
    colours, with_grey = np.maximum(pairs.colours, 0.004), grey[pairs.cameras].any(axis=1)
    colours[with_grey] = (colours[with_grey] @ LUMA_WEIGHTS)[..., None]
    ones, logs = np.ones((len(colours), 1)), np.zeros((len(grey), 3))
    for channel, values in enumerate(colours.transpose(2, 0, 1)):
        # Noise in a logarithm goes as one over the value. A grey camera says nothing of balance.
        weight = (
            pairs.weight * np.minimum(values.min(axis=1), 0.4) ** 2 * np.where(with_grey, 0.01, 1)
        )
        gap = np.log(values[:, 0] / values[:, 1])
        logs[:, channel] = _solve(pairs.cameras, ones, gap, weight, _LOG_GAIN_DEVIATION, len(grey))[
            :, 0
        ]
    # Where the count does not settle which cameras are the usual ones, good exposure does.
    paired = np.isin(np.arange(len(grey)), pairs.cameras)
    level = np.array(
        [np.average(c.colours.mean(axis=1), weights=c.weight + 1e-12) for c in cameras]
    )
    votes = paired * ~grey * (1 - 0.1 * abs(level - 0.4)) + 1e-9
    middle = np.quantile(logs, 0.5, axis=0, weights=votes, method="inverted_cdf")
    away = abs(logs - middle).max(axis=1) + 99 * (grey | ~paired)
    usual = (away <= max(_ODD, away.min())) & ~grey
    logs -= logs[usual].mean(axis=0) if usual.any() else 0
    logs[grey] = logs[grey].mean(axis=1, keepdims=True)
    return np.exp(logs * paired[:, None]), usual


def _validated_curves(pairs: _Pairs, count: int) -> Annotated[Floats, "N 3 6"]:
    _, couple = np.unique(pairs.cameras @ (count, 1), return_inverse=True)
    if couple.max(initial=0) + 1 < _FOLDS:
        return np.zeros((count, 3, len(_DEVIATIONS)))
    # Cameras would agree best on a flat grey. With both sides' terms taken at the pair's mean
    # colour, a curve that all share changes nothing, so the fit has no reason to flatten.
    terms, gaps = _terms(pairs.colours.mean(axis=1)), pairs.colours[:, 0] - pairs.colours[:, 1]

    def fit(used: Annotated[NDArray[np.bool_], "P"]) -> Annotated[Floats, "N 3 6"]:
        cameras, weight = pairs.cameras[used], pairs.weight[used]
        solved = [
            _solve(cameras, terms[used, c], gaps[used, c], weight, _DEVIATIONS, count)
            for c in range(3)
        ]
        return np.stack(solved, axis=1)

    folds = np.random.default_rng(0).permutation(couple.max() + 1)[couple] % _FOLDS
    left = gaps.copy()
    for fold in range(_FOLDS):
        held = folds == fold
        moves = np.einsum("nct,nsct->nsc", terms[held], fit(~held)[pairs.cameras[held]])
        left[held] += moves[:, 0] - moves[:, 1]
    share = earned_share(gaps, left, pairs.weight)
    return share * fit(folds >= 0) if share else np.zeros((count, 3, len(_DEVIATIONS)))


def _solve(
    cameras: Annotated[Integers, "N 2"],
    terms: Annotated[Floats, "N T"],
    gap: Vector,
    weight: Vector,
    deviations: Vector,
    count: int,
) -> Annotated[Floats, "C T"]:
    """The weights of each camera's terms that close the gaps, under Cauchy's loss."""
    size = len(deviations)
    columns = cameras[..., None] * size + np.arange(size)
    entries = (
        (terms[:, None] * [[1], [-1]]).ravel(),
        columns.ravel(),
        2 * size * np.arange(len(gap) + 1),
    )
    design = sparse.csr_array(entries, (len(gap), count * size))
    prior = np.diag(np.tile(deviations**-2.0, count))
    solution = np.zeros(count * size)
    for _ in range(_ROUNDS):
        misses = abs(gap + design @ solution)
        typical = np.quantile(misses[::4], 0.5, weights=weight[::4] + 1e-12, method="inverted_cdf")
        noise = max(float(typical), _LEAST_NOISE)
        shares = weight / (1 + (misses / (3 * noise)) ** 2)
        shares *= EVIDENCE * count / (weight.sum() * noise**2 + 1e-30)
        weighted = design.T @ sparse.diags_array(shares)
        solution = np.linalg.solve((weighted @ design).toarray() + prior, -(weighted @ gap))
    return solution.reshape(count, size)


def _terms(colours: Annotated[Floats, "... 3"]) -> Annotated[Floats, "... 3 6"]:
    """All but the gain vanish at white, and all but the black level at black."""
    x = np.clip(colours, 1e-6, 1)
    others = [np.roll(x, shift, axis=-1) - x for shift in (1, 2)]
    curves = [(1 - x) ** 4, x * np.log(x), np.sin(2 * np.pi * x) / (2 * np.pi)]
    return np.stack([x, *curves, *others], axis=-1)
