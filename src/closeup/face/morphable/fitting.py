"""Fitting the head model to landmarks, each weighted by its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Points2, Vector
from closeup.face.morphable.model import LinearShape
from closeup.face.morphable.pose import DISTANCE, HeadFit, turn

_POSE = 6  # a turn, the log of the scale, and a shift
_PINNED = 1e9
_PINNING_ROUNDS = 5

System = tuple[Annotated[NDArray[np.float64], "K K"], Annotated[NDArray[np.float64], "K"]]
"""Normal equations: the matrix and the right-hand side."""


@dataclass(frozen=True)
class Observations:
    """Landmarks in one picture, and a first guess whose shape weights are also the prior."""

    points: Points2  # pixels
    deviations: Vector  # pixels
    guess: HeadFit


def fit_head(
    shape: LinearShape,
    views: Sequence[Observations],
    *,
    identity_deviation: float,
    expression_deviation: float,
    sparsity: float = 0.0,
    iterations: int = 3,
) -> list[HeadFit]:
    """One identity for all the views, and a pose and an expression for each.

    Gauss-Newton on a Cauchy loss, with Gaussian priors of these deviations about the guesses.
    `sparsity` is a cost for each unit of expression, so that opposite ones are not set to cancel.
    Each view's own unknowns are eliminated first, so time grows linearly with the views.
    """
    prior = np.mean([view.guess.identity for view in views], axis=0)
    identity, fits = prior, [view.guess for view in views]
    for _ in range(iterations):
        systems = [
            _normal_equations(shape, view, fit, identity, expression_deviation, sparsity)
            for view, fit in zip(views, fits, strict=True)
        ]
        for _ in range(_PINNING_ROUNDS):
            change, steps = _solve(systems, prior - identity, identity_deviation)
            # Clipping alone would leave the other unknowns making up for a move that is not made.
            if not sum(map(_pin_overshoots, systems, fits, steps, strict=True)):
                break
        identity = identity + change
        fits = [_moved(fit, identity, step) for fit, step in zip(fits, steps, strict=True)]
    return fits


def _solve(
    systems: list[System], to_prior: Vector, deviation: float
) -> tuple[Vector, list[Vector]]:
    """The step of the identity, and that of each view's own unknowns."""
    count = len(to_prior)
    matrix, vector = np.eye(count) / deviation**2, to_prior / deviation**2
    eliminated = []
    for normal, slope in systems:
        coupling = normal[count:, :count]
        own = np.linalg.solve(normal[count:, count:], np.column_stack([coupling, slope[count:]]))
        matrix += normal[:count, :count] - coupling.T @ own[:, :-1]
        vector += slope[:count] - coupling.T @ own[:, -1]
        eliminated.append(own)
    change = np.linalg.solve(matrix, vector)
    return change, [own[:, -1] - own[:, :-1] @ change for own in eliminated]


def _pin_overshoots(system: System, fit: HeadFit, step: Vector) -> int:
    """Hold each expression that the step takes past 0 or 1 at that end, and count them."""
    normal, slope = system
    wanted = fit.expression + step[:-_POSE]
    allowed = wanted.clip(0, 1)
    (over,) = np.nonzero(np.abs(wanted - allowed) > 1e-3)
    places = len(slope) - len(step) + over
    normal[places, places] += _PINNED
    slope[places] += _PINNED * (allowed - fit.expression)[over]
    return len(over)


def _normal_equations(
    shape: LinearShape,
    view: Observations,
    fit: HeadFit,
    identity: Vector,
    expression_deviation: float,
    sparsity: float,
) -> System:
    """For the unknowns in the order identity, expression, pose."""
    turned = shape.points(identity, fit.expression) @ fit.view_from_head.T
    gain = (fit.scale / (1 - turned[:, 2:] / DISTANCE)) * [1, -1]  # pixels a metre, (N, 2)
    offsets = gain * turned[:, :2]
    error = view.points - fit.centre - offsets
    weight = 1 / np.sqrt(view.deviations**2 + np.square(error).sum(axis=1) / 6)[:, None]
    across = fit.view_from_head[:2].T.astype(np.float32)
    motions = [  # metres across the view for a unit of each unknown
        shape.identity.reshape(-1, 3) @ across,
        shape.expression.reshape(-1, 3) @ across,
        np.cross(np.eye(3)[:, None], turned)[..., :2],
        turned[:, :2],
        np.eye(2)[:, None] / gain,
    ]
    jacobian = np.concatenate([each.reshape(-1, gain.size) for each in motions])
    jacobian *= (gain * weight).ravel()
    normal, slope = jacobian @ jacobian.T, jacobian @ (error * weight).ravel()
    expressions = np.arange(len(identity), len(slope) - _POSE)
    slope[expressions] += (view.guess.expression - fit.expression) / expression_deviation**2
    slope[expressions] -= sparsity
    # A weight that is pushed against the end of its range stays there for this step.
    pushed = np.where(slope[expressions] < 0, fit.expression <= 0, fit.expression >= 1)
    normal[expressions, expressions] += 1 / expression_deviation**2 + _PINNED * pushed
    return normal, slope


def _moved(fit: HeadFit, identity: Vector, step: Vector) -> HeadFit:
    pose = step[-_POSE:]
    return HeadFit(
        identity,
        np.clip(fit.expression + step[:-_POSE], 0, 1),
        turn(np.clip(pose[:3], -0.6, 0.6)) @ fit.view_from_head,
        fit.scale * float(np.exp(np.clip(pose[3], -0.4, 0.4))),
        fit.centre + pose[4:],
    )
