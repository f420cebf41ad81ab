"""Turning MediaPipe's face points into fits of the head model.

Only the eyes, the nose and the parting of the lips have exact places on both. Where every other
point lies on the head is solved from the photos, since a guessed place would bias each fit.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Annotated

import numpy as np
from scipy.spatial import KDTree

from closeup.arrays import Floats, Points3
from closeup.face.morphable.fitting import Observations, fit_head
from closeup.face.morphable.model import HeadModel, LinearShape, Part
from closeup.face.morphable.pose import DISTANCE, HeadFit
from closeup.jobs.progress import progress
from closeup.training.head.register import similarity

# Our landmark, and MediaPipe's point.
_AGREED = dict(
    zip(
        [30, 33, *range(36, 70)],
        [4, 2, 33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380, 61, 39, 37, 0, 267, 269,
         291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87, 468, 473],
        strict=True,
    )
)  # fmt: skip
_EXACT = [30, 33, *range(36, 49), 54, *range(60, 70)]  # nose, lids, the lips' parting, pupils
# In metres. Lips vary in thickness, and the parting must win, or teeth are painted on them.
_AGREED_DEVIATIONS = [
    0.0004 if 60 <= n < 68 else 0.0018 if 48 < n < 60 and n != 54 else 0.0007 for n in _AGREED
]
_FREE_DEVIATION = 0.003  # metres; these points are many and err together
_SPACING = 0.009  # metres between the free points that are used
_CALIBRATION_PHOTOS = 400
_UP = np.array([1, -1, -1])  # MediaPipe's axes to the view's


def fit_points(
    model: HeadModel, points: Annotated[Floats, "P 478 3"], people: list[str]
) -> list[HeadFit]:
    """A fit for each photo's points. Photos of one person share an identity."""
    agreed = model.landmark_vertices[list(_AGREED)]
    in_view = points * _UP
    in_head = []
    for each in in_view:
        linear, shift = similarity(each[list(_AGREED.values())], model.mean[agreed])
        in_head.append(each @ linear + shift)
    typical = np.median(in_head, axis=0)
    free = _spread_out(typical)
    skin = np.unique(model.triangles[model.parts == Part.SKIN])
    carriers = skin[KDTree(model.mean[skin]).query(typical[free])[1]]
    shape = model.subset(np.concatenate([agreed, carriers]))
    shape = replace(shape, mean=np.concatenate([model.mean[agreed], typical[free]], dtype="f4"))
    in_view = in_view[:, [*_AGREED.values(), *free]]

    sample = in_view[:: max(1, len(in_view) // _CALIBRATION_PHOTOS)]
    for _ in range(3):
        shape = _triangulate(shape, sample, [_fit(shape, [each])[0] for each in sample])
    fits: dict[int, HeadFit] = {}
    photos_of = defaultdict(list)
    for number, person in enumerate(people):
        photos_of[person].append(number)
    for numbers in progress(photos_of.values(), "Fitting heads"):
        fits |= zip(numbers, _fit(shape, list(in_view[numbers])), strict=True)
    return [fits[number] for number in range(len(people))]


def _spread_out(typical: Annotated[Floats, "478 3"]) -> list[int]:
    """Points that keep their distance from the agreed ones and from each other."""
    chosen = list(_AGREED.values())
    while (gaps := KDTree(typical[chosen]).query(typical)[0]).max() > _SPACING:
        chosen.append(int(gaps.argmax()))
    return chosen[len(_AGREED) :]


def _fit(shape: LinearShape, views: list[Points3]) -> list[HeadFit]:
    observations = []
    for points in views:
        linear, shift = similarity(shape.mean, points)
        scale = float(np.cbrt(np.linalg.det(linear)))
        rest = np.zeros(len(shape.identity)), np.zeros(len(shape.expression))
        guess = HeadFit(*rest, linear.T / scale, 0.96 * scale, shift[:2] * _UP[:2])
        # Points that are turned away are only MediaPipe's guess, and all are poorer in profile.
        turned = guess.view_from_head[2, 0]
        hidden = np.maximum(0, -turned * shape.mean[:, 0] / 0.05)
        metres = np.full(len(points), _FREE_DEVIATION)
        metres[: len(_AGREED)] = _AGREED_DEVIATIONS
        deviations = scale * metres * (1 + 2 * turned**2 + 2 * hidden)
        observations.append(Observations(points[:, :2] * _UP[:2], deviations, guess))
    return fit_head(
        shape,
        observations,
        identity_deviation=0.8,
        expression_deviation=0.4,
        sparsity=5,
        iterations=7,
    )


def _triangulate(
    shape: LinearShape, views: Annotated[Floats, "P N 3"], fits: list[HeadFit]
) -> LinearShape:
    """Move each inexact point to where it agrees best with all the fits."""
    matrix, vector = 0.02 * len(fits) * np.eye(3), np.zeros(shape.mean.shape)
    for points, fit in zip(views, fits, strict=True):
        head = shape.points(fit.identity, fit.expression)
        nearness = 1 - head @ fit.view_from_head[2] / DISTANCE
        error = (points[:, :2] - fit.project(head) * _UP[:2]) * nearness[:, None] / fit.scale
        matrix += fit.view_from_head[:2].T @ fit.view_from_head[:2]
        vector += error @ fit.view_from_head[:2]
    change = np.linalg.solve(matrix, vector.T).T
    change[np.flatnonzero(np.isin(list(_AGREED), _EXACT))] = 0
    return replace(shape, mean=(shape.mean + change).astype(np.float32))
