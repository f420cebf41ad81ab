"""Bundle adjustment that expects most cameras to be right, and the mesh to be a little wrong.

The offsets are linear in each camera's correction and in a smooth error of the mesh along its
normals. The mesh's error is integrated out, so what it could explain is no evidence against a
camera. `faults` then decides what is wrong with each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from closeup.arrays import Floats, Integers, Points3, Vector
from closeup.capture.diagnostics.correction import PARTS, UNKNOWNS, Correction
from closeup.capture.diagnostics.faults import LARGE, choose_faults
from closeup.capture.diagnostics.matches import REACH
from closeup.capture.diagnostics.offsets import Offsets

# Deviations, as shares of the performer's size.
_SMOOTH_ERRORS = {"along": (0.001, 0.01), "outline": (0.004, 0.005)}  # usually from, and to
_LEAST_OUTLINE_PIXELS = 0.8
_SLIP = 0.6  # of an outline's smooth error
_CAUCHY = 2.4  # deviations
_NEAREST_KNOTS = 4
_OUTLINE_KNOTS = 24

type Rows = Annotated[NDArray[np.bool_], "N"]


@dataclass(frozen=True)
class Estimate:
    """What the pictures say of one camera; by default, nothing."""

    correction: Correction = field(default_factory=Correction)
    faults: tuple[str, ...] = ()  # the parts of the correction that are not negligible
    repair: Correction = field(default_factory=Correction)  # of those, if all else stays as it is
    uncertainty: float = LARGE  # of its aim, roll or zoom, as a share of the performer's size
    evidence: frozenset[str] = frozenset()  # the kinds of offset that agreed on it


@dataclass(frozen=True)
class Measured:
    """One frame's offsets."""

    offsets: list[Offsets]
    knots: Points3  # spread over the mesh, to carry its error
    size: float  # of the performer, in the mesh's units


def adjust(
    frames: Sequence[Measured],
    start: dict[str, Correction],
    units: dict[str, Vector],
    sizes: dict[str, float],
) -> dict[str, Estimate]:
    """Whole corrections, from offsets that were measured with `start` applied.

    `sizes` are the performer's in each camera's own pixels, and `units` the values of its
    correction that move the performer that far.
    """
    if not any(frame.offsets for frame in frames):
        return dict.fromkeys(start, Estimate())
    scales = np.array([units[name] for name in start])
    current = np.array([each.values for each in start.values()]) / scales
    information, pull, evidence = _Problem(frames, list(start), scales).solve(current.ravel())
    found = choose_faults(information, pull, np.array([sizes[name] for name in start]))
    return {
        name: Estimate(
            Correction(found.likeliest[n] * scales[n]),
            found.parts[n],
            Correction(found.repairs[n] * scales[n]),
            float(found.deviations[n]),
            evidence[name],
        )
        for n, name in enumerate(start)
    }


class _Problem:
    """Offsets as rows: of the cameras' corrections, and of the smooth errors that mimic them."""

    def __init__(self, frames: Sequence[Measured], names: list[str], scales: Floats) -> None:
        self._names = names
        groups = self._groups = [group for frame in frames for group in frame.offsets]
        self._lengths = [len(group.pixels) for group in groups]
        self._pixels = np.concatenate([group.pixels for group in groups])
        self._deviations = np.concatenate([group.deviations for group in groups])
        self._kinds = np.repeat([group.kind for group in groups], self._lengths)
        self._levers = np.concatenate([f.size * g.levers for f in frames for g in f.offsets])
        cameras = []
        for group in groups:
            indices = [names.index(name) for name in group.jacobians]
            columns = (UNKNOWNS * np.array(indices)[:, None] + np.arange(UNKNOWNS)).ravel()
            values = np.hstack(list(group.jacobians.values())) * scales[indices].ravel()
            cameras.append(_rows(values, columns, scales.size))
        self._cameras = sparse.vstack(cameras, format="csr")
        self._errors = _smooth_errors(frames)

    def solve(self, current: Vector) -> tuple[Floats, Vector, dict[str, frozenset[str]]]:
        """The cameras' normal equations under robust weights, and what evidence each has."""
        cameras, wanted = self._cameras, self._pixels + self._cameras @ current
        left = after_cameras = self._pixels
        valid, agreed = np.ones(len(wanted), bool), []
        for step in range(6):
            weights = valid / (self._variances(left, valid) + (step > 0) * (left / _CAUCHY) ** 2)
            smooth = self._smooth_deviations(wanted, after_cameras, valid)
            # A run of wrong edges, such as a sleeve's, is smooth too, but lies far out.
            far = (step > 1) * (self._kinds == "outline") * after_cameras / (3 * smooth + 1e-9)
            weights *= np.maximum(1 - far**2, 0) ** 2
            errors = self._errors * smooth[:, None]
            weighted = cameras * weights[:, None]
            # The Schur complement. Its matrix is block diagonal, and so quick to factor.
            factor = splu(
                (errors.T @ (errors * weights[:, None]) + sparse.eye_array(errors.shape[1])).tocsc()
            )
            coupling = (errors.T @ weighted).toarray()
            mimicked = factor.solve(coupling)
            information = (cameras.T @ weighted).toarray() - coupling.T @ mimicked
            pull = weighted.T @ wanted - mimicked.T @ (errors.T @ (weights * wanted))
            free = np.linalg.solve(information + np.eye(len(pull)) / LARGE**2, pull)
            after_cameras = wanted - cameras @ free
            left = after_cameras - errors @ factor.solve(errors.T @ (weights * after_cameras))
            if step == 3:
                agreed = self._agreed(after_cameras)
                valid = np.repeat(agreed, self._lengths)
        groups = list(compress(self._groups, agreed))
        evidence: dict[str, frozenset[str]] = {
            name: frozenset(group.kind for group in groups if name in group.jacobians)
            for name in self._names
        }
        return information, pull, evidence

    def _smooth_deviations(self, stated: Vector, free: Vector, valid: Rows) -> Vector:
        """The pixels by which the smooth errors may move each offset.

        Free cameras explain away a mesh that is off as a whole, so the offsets under the stated
        or the present cameras count too, whichever are smaller.
        """
        deviations = np.zeros(len(free))
        for kind, (least, most) in _SMOOTH_ERRORS.items():
            rows = valid & (self._kinds == kind) & (self._levers > 0)
            *fixed, left = (
                _spread(o[rows] / self._levers[rows]) for o in (stated, self._pixels, free)
            )
            deviations[rows] = max(min(*fixed, most), left, least) * self._levers[rows]
        return np.maximum(deviations, _LEAST_OUTLINE_PIXELS * (self._kinds == "outline"))

    def _variances(self, left: Vector, valid: Rows) -> Vector:
        """Each kind of offset scatters by as much as what is left of it says."""
        variances = self._deviations**2
        for kind in set(self._kinds):
            rows = self._kinds == kind
            scale = np.ones(len(left)) if kind == "across" else np.maximum(self._levers, 1e-3)
            variances[rows] += (_spread((left / scale)[rows & valid]) * scale[rows]) ** 2
        return variances

    def _agreed(self, left: Vector) -> list[bool]:
        """Whether each group is more than chance, which scatters evenly over the search."""
        agreed: list[bool] = []
        parts = np.split(np.abs(left), np.cumsum(self._lengths)[:-1])
        for number, (group, part) in enumerate(zip(self._groups, parts, strict=True)):
            if group.kind == "outline":
                agreed.append(float(np.mean(part < REACH / 5)) > 0.45)
            else:  # A pair of views is judged across the epipolar lines, which come second.
                across = parts[number + (group.kind == "along")]
                agreed.append(float(np.mean(across < REACH / 8)) > 0.35)
        return agreed


def _rows(values: Floats, columns: Integers, width: int) -> sparse.csr_array:
    """A sparse matrix with the same number of entries in each row."""
    starts = np.arange(len(values) + 1) * values.shape[1]
    places = np.broadcast_to(columns, values.shape).ravel()
    return sparse.csr_array((values.ravel(), places, starts), (len(values), width))


def _smooth_errors(frames: Sequence[Measured]) -> sparse.csr_array:
    """How each offset depends on independent errors of unit deviation, which are not the cameras'.

    A frame's matches share the mesh's error. Each outline has its own, since hair, a rough mask or
    a rim of light differ from view to view; and it may slip as a whole, as when a sitter sways.
    """
    shares, columns, count = [], [], 0
    for frame in frames:
        meshes, count = count, count + len(frame.knots) + 3
        for group in frame.offsets:
            first, knots, slips = meshes, frame.knots, np.zeros((len(group.points), 2))
            if group.kind == "outline":
                first, knots = count, group.points[:_OUTLINE_KNOTS]
                count += len(knots) + 3
                (moves,) = (each[:, PARTS["principal_point"]] for each in group.jacobians.values())
                slips = _SLIP * moves / np.linalg.norm(moves, axis=1, keepdims=True)
            share, nearest = _smooth_basis(group.points, knots)
            shares.append(np.hstack([share, slips]))
            columns.append(first + np.hstack([nearest, nearest[:, -1:] + np.array([1, 2])]))
    return _rows(np.vstack(shares), np.vstack(columns), count)


def _smooth_basis(points: Points3, knots: Points3) -> tuple[Floats, Integers]:
    """The nearest knots' shares of each point, and their numbers. One more is common to all."""
    distances, nearest = KDTree(knots).query(points, _NEAREST_KNOTS + 1)
    shares = distances[:, -1:] - distances + 1e-12
    shares /= np.linalg.norm(shares, axis=1, keepdims=True)
    shares[:, -1], nearest[:, -1] = 1, len(knots)
    return shares, nearest


def _spread(values: Vector) -> float:
    """A deviation that ignores outliers."""
    return 1.48 * float(np.median(np.abs(values))) if len(values) else 0.0
