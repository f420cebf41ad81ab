"""Steady motion from per-frame fits. It looks both ways in time, so it does not lag."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from scipy.linalg import solveh_banded

from closeup.arrays import Floats
from closeup.face.morphable.pose import HeadFit, nearest_rotation

_HEAD_RADIUS = 0.08  # metres, to weigh a turn against a shift
# Typical accelerations, in metres a second squared. Greater ones are let through by reweighting.
_POSE_ACCELERATION = 0.25
_EXPRESSION_ACCELERATION = 1.2
_EXPRESSION_REACH = 0.01  # metres that a face moves for a unit of expression
_JITTER = 0.25  # the part of a landmark's deviation that changes from frame to frame


def smooth_fits(
    fits: Sequence[HeadFit], deviations: Annotated[Floats, "F"], times: Annotated[Floats, "F"]
) -> list[HeadFit]:
    """`deviations` are each frame's landmark deviations in pixels; `times` are in seconds."""
    if len(fits) < 3:
        return list(fits)
    scale = float(np.median([fit.scale for fit in fits]))
    noise = _JITTER * deviations / scale
    poses = np.array(
        [
            [
                *fit.centre / scale,
                *(_HEAD_RADIUS * np.append(fit.view_from_head, np.log(fit.scale))),
            ]
            for fit in fits
        ]
    )
    poses = smooth_series(poses, noise, times, _POSE_ACCELERATION)
    turns = map(nearest_rotation, poses[:, 2:11].reshape(-1, 3, 3))
    expressions = _EXPRESSION_REACH * np.array([fit.expression for fit in fits])
    expressions = smooth_series(expressions, noise, times, _EXPRESSION_ACCELERATION)
    expressions = np.clip(expressions / _EXPRESSION_REACH, 0, 1)
    return [
        HeadFit(
            fit.identity, expression, turn, float(np.exp(pose[11] / _HEAD_RADIUS)), scale * pose[:2]
        )
        for fit, expression, turn, pose in zip(fits, expressions, turns, poses, strict=True)
    ]


def smooth_series(
    values: Annotated[Floats, "F C"],
    noise: Annotated[Floats, "F"],
    times: Annotated[Floats, "F"],
    acceleration: float,
) -> Annotated[Floats, "F C"]:
    """The path nearest the values, under a heavy-tailed prior on its acceleration."""
    steps = np.maximum(np.diff(times), 1e-3)
    span = (steps[:-1] + steps[1:]) / 2
    before, after = 1 / (steps[:-1] * span), 1 / (steps[1:] * span)
    stencil = [before, -before - after, after]
    certainty, count = noise**-2.0, len(values)
    allowed = np.full(count - 2, 10 * acceleration)
    for _ in range(4):
        bands = np.zeros((3, count))
        bands[0] = certainty
        for first in range(3):
            for second in range(first, 3):
                term = stencil[first] * stencil[second] / allowed**2
                bands[second - first, first : count - 2 + first] += term
        path = solveh_banded(bands, certainty[:, None] * values, lower=True)
        found = sum(w[:, None] * path[n : count - 2 + n] for n, w in enumerate(stencil))
        allowed = np.sqrt(acceleration**2 + 0.7 * np.square(found).sum(axis=1))
    return path
