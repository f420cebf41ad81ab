"""A colour map fitted to pairs of colours, with a prior on how cameras differ.

The map is the identity plus the terms below. Its bumps die away from the colours that were
seen, so the rest of the cube follows the affine terms.
"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from closeup.arrays import Colours, Floats, Integers, Points3, Vector

_TONE_KNOTS = np.linspace(0, 1, 8)  # in the square root of a value: closer in the shadows
_CUBE_KNOTS = (np.indices((3, 3, 3)).reshape(3, -1).T + 0.5) / 3

# For each term: how many, then its standard deviation shared by the channels and for each alone.
_TERMS = {
    "offset": (1, 0.06, 0.02),
    "gain": (1, 0.25, 0.12),
    "saturation": (1, 0.25, 0.01),
    "crosstalk": (2, 0.01, 0.06),
    "crosstalk by brightness": (2, 0.03, 0.04),
    "tone curve": (len(_TONE_KNOTS), 0.03, 0.005),
    "hue bumps": (len(_CUBE_KNOTS), 0.001, 0.005),
}
_SHARED, _ALONE = np.array([term[1:] for term in _TERMS.values() for _ in range(term[0])]).T
_PRECISION = np.linalg.inv(
    np.kron(np.ones((3, 3)), np.diag(_SHARED**2)) + np.kron(np.eye(3), np.diag(_ALONE**2))
)
_WORTHWHILE = 0.08, 0.16  # shares of the error removed: for none of a richer model, and for all
_LEAST_NOISE = 0.003
_VIVID = 0.08  # the chroma at which a miss may be twice as large


@dataclass(frozen=True)
class Response:
    """A colour map. By default it changes nothing."""

    weights: Annotated[Floats, "3 terms"] = field(
        default_factory=lambda: np.zeros((3, len(_SHARED)))
    )

    def __call__(self, colours: Colours) -> Colours:
        return colours + _combine(_terms(colours), self.weights)


class ResponseFit:
    """Fits maps from one set of colours (N, 3) to any targets.

    Neighbouring samples err together, so all of them count as `evidence` independent ones.
    """

    def __init__(self, source: Colours, evidence: float) -> None:
        self._source, self._terms, self._evidence = source, _terms(source), evidence
        chroma = source - source.mean(axis=1, keepdims=True)
        # A slip in a pair, or in a first guess, shows most in vivid colours.
        self._tolerance = 2.5 * (1 + np.linalg.norm(chroma, axis=1) / _VIVID)
        # A tie or a face is few of the samples, yet all that there is to go on for its colour.
        cells = np.rint(np.c_[5 * source.mean(axis=1), 30 * chroma[:, :2]]) @ (1, 100, 10_000)
        _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        self._rarity = 1 / np.sqrt(counts[cell] + 0.005 * len(source))
        self.response = Response()
        self.mapped = source
        self.inliers = np.ones(len(source))

    def step(self, target: Colours, weight: Vector) -> None:
        """One round of least squares, reweighted by Cauchy's loss so that outliers fade."""
        misses = np.linalg.norm(self.mapped - target, axis=1) / np.sqrt(3)
        typical = np.quantile(misses, 0.5, weights=weight, method="inverted_cdf")
        noise = max(float(typical), _LEAST_NOISE)
        self.inliers = 1 / (1 + (misses / (self._tolerance * noise)) ** 2)
        weight = weight * self._rarity
        shares = weight * self.inliers * (self._evidence / (weight.sum() * noise**2))
        weighted = (self._terms * shares[:, None]).transpose(0, 2, 1)
        normal = block_diag(*(weighted @ self._terms)) + _PRECISION
        right = weighted @ (target - self._source).T[..., None]
        self.response = Response(np.linalg.solve(normal, right.ravel()).reshape(3, -1))
        self.mapped = self._source + _combine(self._terms, self.response.weights)


def fit_response(source: Colours, target: Colours, weight: Vector, evidence: float) -> Response:
    """The map that takes each source colour to its target, ignoring those that disagree."""
    if not weight.any():
        return Response()
    fit = ResponseFit(source, evidence)
    for _ in range(6):
        fit.step(target, weight)
    return fit.response


def fit_gain(source: Points3, target: Points3, weight: Vector) -> Response:
    """The simplest map: a gain a channel."""
    gains = (weight @ target + 1e-9) / (weight @ source + 1e-9)
    weights = np.zeros((3, len(_SHARED)))
    weights[:, list(_TERMS).index("gain")] = gains - 1
    return Response(weights)


def validated(
    rich: Response,
    source: Points3,
    target: Points3,
    weight: Vector,
    folds: Integers,
    evidence: float,
) -> Response:
    """A gain, moved towards `rich` as far as such a fit predicts folds that it was not given."""
    simple, fitted = source - target, source - target
    for fold in np.unique(folds):
        held = folds == fold
        given = source[~held], target[~held], weight[~held]
        simple[held] = fit_gain(*given)(source[held]) - target[held]
        fitted[held] = fit_response(*given, evidence)(source[held]) - target[held]
    share, gain = earned_share(simple, fitted, weight), fit_gain(source, target, weight)
    return Response(gain.weights + share * (rich.weights - gain.weights))


def earned_share(simple: Points3, rich: Points3, weight: Vector) -> float:
    """How much of a richer model to take, from 0 to 1, by both models' held-out misses."""
    before, after = (weight @ np.linalg.norm(m, axis=1).clip(0, 0.15) for m in (simple, rich))
    return float(np.interp(1 - after / (before + 1e-12), _WORTHWHILE, (0, 1)))


def unclipped(colours: Annotated[NDArray, "... 3"]) -> Annotated[NDArray[np.bool_], "..."]:
    """Which colours a sensor measured, rather than cut off at white."""
    return colours.max(axis=-1) < 0.99


def _terms(colours: Colours) -> Annotated[Floats, "3 N terms"]:
    """The value of each term for each channel, (3, N, terms)."""
    own = colours.T[..., None]
    brightness = own.mean(axis=0)
    others = np.concatenate([np.roll(own, 1, axis=0), np.roll(own, 2, axis=0)], axis=2) - own
    tone = np.exp(-0.5 * ((np.sqrt(np.maximum(own, 0)) - _TONE_KNOTS) / 0.16) ** 2)
    bumps = np.exp(-cdist(colours, _CUBE_KNOTS, "sqeuclidean") / (2 * 0.25**2))
    affine = [np.ones_like(own), own, own - brightness, others]
    return np.concatenate([*affine, others * (brightness - 0.4), tone, np.stack([bumps] * 3)], 2)


def _combine(
    terms: Annotated[Floats, "3 N terms"], weights: Annotated[Floats, "3 terms"]
) -> Colours:
    return (terms @ weights[..., None])[..., 0].T
