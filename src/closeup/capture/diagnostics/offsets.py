"""How far pictures lie from where the cameras put them: at the outline, and between two views.

The mesh is wrong too. That moves an outline along its normal, and a match along its epipolar line,
so offsets are measured in those directions and across them, and `adjust` tells the two apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np

from closeup.arrays import Floats, Points3, Vector
from closeup.capture.diagnostics.correction import PARTS, jacobian
from closeup.capture.diagnostics.matches import REACH, Sample, find_matches, look_up, neighbours
from closeup.geometry.bake import View
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import ahead
from closeup.imaging.filters import blur

_OUTLINE_SIZE = 384  # Any larger, and a mesh that is a little off would lie beyond the search.
_OUTLINE_POINTS = 200
_MOST_FACING = 0.6  # At the outline: where more of the surface shows, the mesh merely stops.
_FEWEST_OUTLINE_POINTS = 20
_FEWEST_MATCHES = 8
_FAINT_EDGE = 0.015  # of white, a pixel

type Kind = Literal["outline", "along", "across"]


@dataclass(frozen=True)
class Offsets:
    """Distances in pixels, each along a direction of its own in one view."""

    kind: Kind
    jacobians: dict[str, Annotated[Floats, "N 9"]]  # by the cameras that they depend on
    pixels: Vector
    deviations: Vector  # of the measurement alone
    levers: Vector  # pixels for each unit that the true surface lies outside the mesh
    points: Points3


def measure_offsets(mesh: Mesh, views: Sequence[View], size: int) -> list[Offsets]:
    """Those of each view's outline, and of each view against its neighbours, at `size` pixels."""

    def prepare(view: View) -> tuple[Sample, list[Offsets]]:
        sample = small = Sample(mesh, view, size, len(views))
        if max(sample.picture.shape[:2]) > _OUTLINE_SIZE:
            small = Sample(mesh, view, _OUTLINE_SIZE)
        return sample, list(_outline_offsets(small))

    samples, outlines = zip(*ahead(prepare, views), strict=True)
    pairs = neighbours([view.camera for view in views], mesh)
    matches = ahead(lambda pair: list(_match_offsets(samples[pair[0]], samples[pair[1]])), pairs)
    return [group for groups in (*outlines, *matches) for group in groups]


def _outline_offsets(sample: Sample) -> Iterator[Offsets]:
    """From the mesh's outline, outwards, to the mask's edge or else the picture's clearest."""
    covered = sample.visibility.raster.covered.view(np.uint8)
    rim = covered - cv2.erode(covered, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    y, x = np.nonzero(rim)
    turning = sample.at(sample.visibility.facing[:, None], x, y)[:, 0] < _MOST_FACING
    y, x = y[turning], x[turning]
    chosen = np.random.default_rng(0).permutation(len(x))[: min(_OUTLINE_POINTS, len(x) // 3)]
    y, x = y[chosen], x[chosen]
    if not len(x):
        return
    down, across = np.gradient(blur(covered.astype(np.float32), 1.5))
    outward = -np.stack([across[y, x], down[y, x]], axis=1)
    slope = np.linalg.norm(outward, axis=1, keepdims=True)
    outward /= np.maximum(slope, 1e-6)
    steps = np.arange(-REACH - 1, REACH + 2) + 0.5  # The outline is half a pixel beyond its rim.
    places = np.stack([x, y], axis=1)[:, None] + steps[:, None] * outward[:, None]
    source = blur(sample.picture if sample.mask is None else sample.mask, 0.8)
    profiles = np.atleast_3d(look_up(source, places))
    changes = (profiles[:, :-2] - profiles[:, 2:]) / 2
    strength = np.linalg.norm(changes, axis=2) if sample.mask is None else changes[..., 0]
    nearness = np.exp(-0.5 * np.square(np.arange(-REACH, REACH + 1) / REACH))
    best = (strength * nearness).argmax(axis=1)
    rows, inner = np.arange(len(best)), best.clip(1, 2 * REACH - 1)
    before, top, after = (strength[rows, inner + step] for step in (-1, 0, 1))
    found = best - REACH + ((after - before) / np.maximum(4 * top - 2 * (before + after), 1e-6))
    good = (best == inner) & (top > _FAINT_EDGE) & (top > 2 * np.median(strength, axis=1))
    good &= (slope[:, 0] > 0.15) & (top >= np.maximum(before, after))
    if good.sum() >= _FEWEST_OUTLINE_POINTS:
        points = sample.at(sample.mesh.vertices, x[good], y[good])
        camera = sample.camera
        moves = np.einsum("ni,nik->nk", outward[good], jacobian(camera, points))
        levers = camera.focal / camera.project_with_depth(points)[:, 2]
        deviations = np.full(len(points), 0.4)
        yield Offsets("outline", {camera.name: moves}, found[good], deviations, levers, points)


def _match_offsets(own: Sample, other: Sample) -> Iterator[Offsets]:
    """Those along the epipolar lines in this view, and then those across them."""
    matches, mesh = find_matches(own, other), own.mesh
    if len(matches.places) < _FEWEST_MATCHES:
        return
    x, y = matches.places.T
    points, normals = own.at(mesh.vertices, x, y), own.at(mesh.normals, x, y)
    ours, theirs = jacobian(own.camera, points), jacobian(other.camera, points)
    # Moving a camera is moving the points, so those columns are the projection's own derivative.
    to_ours = ours[..., PARTS["position"]] @ own.camera.R
    to_theirs = theirs[..., PARTS["position"]] @ other.camera.R
    # What a step in the other view (two columns), or off the surface (the third), is in this one.
    transfer = to_ours @ np.linalg.pinv(np.concatenate([to_theirs, normals[:, None]], axis=1))
    levers = np.linalg.norm(transfer[..., 2], axis=1)
    angles = np.arctan2(transfer[:, 1, 2], transfer[:, 0, 2])
    moves = {own.camera.name: ours, other.camera.name: -transfer[..., :2] @ theirs}
    turns: dict[Kind, float] = {"along": 0, "across": np.pi / 2}
    for kind, turn in turns.items():
        way = np.stack([np.cos(angles + turn), np.sin(angles + turn)], axis=1)
        yield Offsets(
            kind,
            {name: np.einsum("ni,nik->nk", way, each) for name, each in moves.items()},
            np.sum(way * matches.shifts, axis=1),
            np.sqrt(np.einsum("ni,nij,nj->n", way, matches.covariances, way)),
            levers * (kind == "along"),
            points,
        )
