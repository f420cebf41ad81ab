"""Pair selection: the candidate whose portrait and shape agree best with the others'."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from closeup.arrays import Rgb8, Vector
from closeup.geometry.distance import Surface
from closeup.geometry.mesh import Mesh
from closeup.imaging.measure import psnr

EQUAL_PSNR = 100.0
"""Stands in for the infinite PSNR of equal pictures, and for that of a candidate with no rival."""
_EQUAL_MM = 1e-6  # shapes this close are the same shape


@dataclass(frozen=True)
class Score:
    """How well one candidate agrees with the rest."""

    psnr: float
    rmshd_mm: float
    score: float


def score_candidates(
    portraits: Sequence[Rgb8], meshes: Sequence[Mesh], alpha: float, beta: float
) -> list[Score]:
    """A score for each pair of a portrait and a mesh in metres."""
    psnrs, distances = mean_psnrs(portraits), 1000 * mean_rmshds(meshes)
    rows = np.column_stack([psnrs, distances, pair_scores(psnrs, distances, alpha, beta)])
    return [Score(*row) for row in rows.tolist()]


def mean_psnrs(portraits: Sequence[Rgb8]) -> Vector:
    """Each portrait's mean PSNR against the others (equations 3.12 to 3.15)."""
    count = len(portraits)
    if count == 1:
        return np.array([EQUAL_PSNR])
    table = np.zeros((count, count))
    for a, b in combinations(range(count), 2):
        table[a, b] = table[b, a] = min(psnr(portraits[a], portraits[b]), EQUAL_PSNR)
    return table.sum(axis=1) / (count - 1)


def mean_rmshds(meshes: Sequence[Mesh]) -> Vector:
    """The mean RMS distance from each mesh's vertices to the others' surfaces (3.17 and 3.18)."""
    count = len(meshes)
    table = np.zeros((count, count))
    vertices = np.stack([mesh.vertices for mesh in meshes], axis=1)  # neighbours are asked in turn
    surface = None
    for target, mesh in enumerate(meshes):
        others = [n for n in range(count) if not np.array_equal(meshes[n].vertices, mesh.vertices)]
        if others:
            surface = Surface(mesh, like=surface)
            gaps = surface.nearest(vertices[:, others].reshape(-1, 3)).distance
            table[others, target] = np.sqrt(np.mean(gaps.reshape(-1, len(others)) ** 2, axis=0))
    return table.sum(axis=1) / max(count - 1, 1)


def pair_scores(
    psnrs: ArrayLike, distances: ArrayLike, alpha: float = 0.5, beta: float = 0.5
) -> Vector:
    """Equation 3.19."""
    decibels = np.maximum(np.asarray(psnrs, float), np.finfo(float).tiny)
    gaps = np.maximum(np.asarray(distances, float), _EQUAL_MM)
    return alpha * decibels / decibels.max() + beta * gaps.min() / gaps


def best_of(scores: Sequence[Score]) -> int:
    """Equation 3.20. Of equal scores the first wins."""
    return int(np.argmax([each.score for each in scores]))
