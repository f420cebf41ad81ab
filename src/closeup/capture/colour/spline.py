"""SRAT's colour transfer, equations 1 to 3: a thin-plate spline that joins two colour mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from closeup.arrays import Colours, Floats, Vector

CLUSTERS = 50
BANDWIDTHS = 0.4 / 2.0 ** np.arange(5)
_CONTROL_POINTS = np.indices((5, 5, 5)).reshape(3, -1).T / 4
_BENDING = 0.2
_AFFINE_PULL = 0.02  # Ours: without it, grey clothes leave the affine part free to ruin any red.
_MOST_PIXELS = 10_000


@dataclass(frozen=True)
class Spline:
    """The colour map phi. It is linear in theta, and theta = 0 is the identity."""

    theta: Annotated[NDArray[np.float64], "125 3"]  # four affine rows, then the bending modes

    def __call__(self, colours: Colours) -> Colours:
        return colours + _basis(colours) @ self.theta


def average_spline(couples: Sequence[tuple[Colours, Colours]]) -> Spline:
    """Equation 1: the mean of the splines fitted to each couple of frame and still colours."""
    return Spline(np.mean([fit_spline(*couple).theta for couple in couples], axis=0))


def fit_spline(source: Colours, target: Colours) -> Spline:
    """The spline that takes one set of colours to another, narrowing the bandwidth."""
    means, target_means = cluster_means(source), cluster_means(target)
    basis = _basis(means)
    penalty = np.where(np.arange(basis.shape[1]) < 4, _AFFINE_PULL, _BENDING)[:, None]

    def energy(flat: Vector, bandwidth: float) -> tuple[float, Vector]:
        theta = flat.reshape(-1, 3)
        value, gradient = l2_divergence(means + basis @ theta, target_means, bandwidth)
        slope = basis.T @ gradient + 2 * penalty * theta
        return float(value + np.sum(penalty * theta**2)), slope.ravel()

    flat = np.zeros(3 * basis.shape[1])
    for bandwidth in BANDWIDTHS:
        limits = {"maxiter": 40}
        flat = minimize(energy, flat, (bandwidth,), "L-BFGS-B", jac=True, options=limits).x
    return Spline(flat.reshape(-1, 3))


def l2_divergence(moved: Colours, target: Colours, bandwidth: float) -> tuple[float, Colours]:
    """Equation 2 minus twice equation 3, and its gradient by the moved means.

    The Gaussian's constant factor is left out, so that one penalty suits every bandwidth.
    """

    def overlap(others: Colours) -> tuple[float, Colours]:
        terms = np.exp(-cdist(moved, others, "sqeuclidean") / (4 * bandwidth**2))
        terms /= terms.size  # equal weights, 1 / K for each cluster
        slope = (terms @ others - terms.sum(axis=1, keepdims=True) * moved) / (2 * bandwidth**2)
        return terms.sum(), slope

    (own, own_slope), (cross, cross_slope) = overlap(moved), overlap(target)
    return own - 2 * cross, 2 * own_slope - 2 * cross_slope


def cluster_means(colours: Colours) -> Annotated[NDArray[np.float64], "K 3"]:
    """The means of the mixture, by K-means with a fixed seed."""
    sample = np.ascontiguousarray(colours[:: 1 + len(colours) // _MOST_PIXELS], np.float32)
    if len(sample) <= CLUSTERS:
        return sample.astype(np.float64)
    cv2.setRNGSeed(1)
    stop = cv2.TERM_CRITERIA_MAX_ITER, 20, 0
    means = cv2.kmeans(sample, CLUSTERS, None, stop, 1, cv2.KMEANS_PP_CENTERS)[2]  # type: ignore
    return means.astype(np.float64)


def _basis(colours: Colours) -> Annotated[Floats, "N 125"]:
    radial = -cdist(colours, _CONTROL_POINTS)  # the thin-plate kernel in three dimensions
    return np.column_stack([np.ones(len(colours)), colours, radial @ _bending_modes()])


@cache
def _bending_modes() -> Annotated[Floats, "125 121"]:
    """Control point weights with no affine part, scaled so that each bends by one unit."""
    free = null_space(np.column_stack([np.ones(len(_CONTROL_POINTS)), _CONTROL_POINTS]).T)
    energies, modes = np.linalg.eigh(free.T @ -cdist(_CONTROL_POINTS, _CONTROL_POINTS) @ free)
    return free @ modes / np.sqrt(energies)
