"""Exact distances between surfaces, in the meshes' own units."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Indices, Integers, Points3
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import in_bands, kernel

_LEAF = 2  # triangles in each leaf of the tree


@dataclass(frozen=True)
class Nearest:
    """For each of N points, the closest place on a surface."""

    distance: Annotated[NDArray[np.float64], "N"]
    point: Annotated[NDArray[np.float64], "N 3"]
    triangle: Annotated[NDArray[np.int64], "N"]


@dataclass(frozen=True)
class MeshDistance:
    """How far two meshes are apart, from the vertices of each to the surface of the other."""

    hausdorff: float  # the largest distance, either way
    rmshd: float  # the root mean square of `a_to_b`
    a_to_b: Annotated[NDArray[np.float64], "Va"]
    b_to_a: Annotated[NDArray[np.float64], "Vb"]


class Surface:
    """A mesh's triangles in a tree of boxes. Build it once to ask about many sets of points.

    `like` is the surface of a similar mesh with the same triangles, whose sorting is reused.
    """

    def __init__(self, mesh: Mesh, like: Surface | None = None) -> None:
        vertices = np.asarray(mesh.vertices, np.float64)
        self._order: Annotated[NDArray[np.int64], "N"] = (
            like._order if like else _median_order(vertices[mesh.triangles].mean(axis=1))
        )
        self._corners = vertices.take(mesh.triangles[self._order], axis=0)
        self._boxes = _boxes(self._corners)

    def nearest(self, points: Points3) -> Nearest:
        """The closest place on the surface to each point."""
        queries = np.array(points, np.float64, order="C")
        closest, slots = np.full_like(queries, np.nan), np.zeros(len(queries), np.int64)
        arguments = queries, self._boxes, self._corners, closest, slots
        in_bands(_search, len(queries), *arguments, work=20 * len(queries))
        return Nearest(np.linalg.norm(closest - queries, axis=1), closest, self._order[slots])


def surface_distances(points: Points3, mesh: Mesh) -> Annotated[NDArray[np.float64], "N"]:
    """The distance from each point to the mesh's surface."""
    return Surface(mesh).nearest(points).distance


def mesh_distance(a: Mesh, b: Mesh) -> MeshDistance:
    """The Hausdorff distance and its root-mean-square form."""
    a_to_b, b_to_a = surface_distances(a.vertices, b), surface_distances(b.vertices, a)
    # A vertex that no triangle uses is not part of the surface.
    on_a, on_b = a_to_b[np.unique(a.triangles)], b_to_a[np.unique(b.triangles)]
    hausdorff = max(on_a.max(), on_b.max())
    return MeshDistance(float(hausdorff), float(np.sqrt(np.mean(on_a**2))), a_to_b, b_to_a)


def _median_order(centres: Annotated[Floats, "T 3"]) -> Annotated[NDArray[np.int64], "N"]:
    """Triangle numbers, some repeated to fill the tree, halved along the longest side in turn."""
    count = _LEAF << max(0, int(np.ceil(np.log2(len(centres) / _LEAF))))
    order = (np.arange(count) * len(centres) // count)[None]
    while order.shape[1] > _LEAF:
        keys = centres[order, _longest_sides(centres, order)[:, None]]
        half = order.shape[1] // 2
        order = np.take_along_axis(order, keys.argpartition(half, axis=1), 1).reshape(-1, half)
    return order.ravel()


Vector = tuple[float, float, float]


@kernel
def _longest_sides(
    centres: Annotated[Floats, "T 3"], groups: Annotated[Integers, "G M"]
) -> Annotated[Integers, "G"]:
    sides = np.zeros(len(groups), np.int64)
    for group in range(len(groups)):
        longest = 0.0
        for k in range(3):
            low, high = np.inf, -np.inf
            for member in groups[group]:
                low, high = min(low, centres[member, k]), max(high, centres[member, k])
            if high - low > longest:
                longest, sides[group] = high - low, k
    return sides


@kernel
def _boxes(corners: Annotated[Floats, "T 3 3"]) -> Annotated[Floats, "nodes 6"]:
    """A heap: node n has children 2n and 2n + 1. Minima of (p, -p) give both ends of a box."""
    leaves = len(corners) // _LEAF
    boxes = np.full((2 * leaves, 6), np.inf)
    for slot in range(len(corners)):
        leaf = leaves + slot // _LEAF
        for corner in range(3):
            for k in range(3):
                boxes[leaf, k] = min(boxes[leaf, k], corners[slot, corner, k])
                boxes[leaf, 3 + k] = min(boxes[leaf, 3 + k], -corners[slot, corner, k])
    for node in range(leaves - 1, 0, -1):
        for k in range(6):
            boxes[node, k] = min(boxes[2 * node, k], boxes[2 * node + 1, k])
    return boxes


@kernel
def _search(
    first: int,
    end: int,
    points: Points3,
    boxes: Annotated[Floats, "nodes 6"],
    corners: Annotated[Floats, "T 3 3"],
    closest: Points3,
    slots: Indices,
) -> None:
    leaves = len(boxes) // 2
    depth = round(np.log2(leaves))
    stack, near = np.empty(2 * depth + 2, np.int64), 0
    for index in range(first, end):
        p = points[index, 0], points[index, 1], points[index, 2]
        # Points mostly follow their neighbours, so the last answer rules out most of the tree.
        offset = _to_triangle(corners, near, p)
        best, leaf, height = _dot(offset, offset), leaves + near // _LEAF, 0
        # The rest of the tree hangs off the path to that leaf, one branch at each level.
        for level in range(depth - 1, -1, -1):
            stack[height] = (leaf >> level) ^ 1
            height += _box_gap(boxes, stack[height], p) < best
        stack[height] = leaf
        height += 1
        while height:
            height -= 1
            node = stack[height]
            if node < leaves:
                left, right = _box_gap(boxes, 2 * node, p), _box_gap(boxes, 2 * node + 1, p)
                nearer = 2 * node + (right < left)
                stack[height] = nearer ^ 1
                height += max(left, right) < best
                stack[height] = nearer
                height += min(left, right) < best
            elif _box_gap(boxes, node, p) < best:
                for slot in range((node - leaves) * _LEAF, (node - leaves + 1) * _LEAF):
                    other = _to_triangle(corners, slot, p)
                    if _dot(other, other) < best:
                        best, near, offset = _dot(other, other), slot, other
        slots[index] = near
        closest[index, 0], closest[index, 1], closest[index, 2] = _step(p, offset, 1.0)


@kernel
def _box_gap(boxes: Annotated[Floats, "nodes 6"], node: int, p: Vector) -> float:
    squared = 0.0
    for k in range(3):
        gap = max(max(boxes[node, k] - p[k], p[k] + boxes[node, 3 + k]), 0.0)
        squared += gap * gap
    return squared


@kernel
def _to_triangle(corners: Annotated[Floats, "T 3 3"], slot: int, p: Vector) -> Vector:
    """The shortest vector from a point to a triangle, which may be degenerate."""
    a = _step((corners[slot, 0, 0], corners[slot, 0, 1], corners[slot, 0, 2]), p, -1.0)
    b = _step((corners[slot, 1, 0], corners[slot, 1, 1], corners[slot, 1, 2]), p, -1.0)
    c = _step((corners[slot, 2, 0], corners[slot, 2, 1], corners[slot, 2, 2]), p, -1.0)
    ab, ac = _step(b, a, -1.0), _step(c, a, -1.0)
    bb, bc, cc = _dot(ab, ab), _dot(ab, ac), _dot(ac, ac)
    determinant = bb * cc - bc * bc
    if determinant > 1e-14 * bb * cc:
        s = (bc * _dot(a, ac) - cc * _dot(a, ab)) / determinant
        t = (bc * _dot(a, ab) - bb * _dot(a, ac)) / determinant
        if s >= 0 and t >= 0 and s + t <= 1:
            return _step(_step(a, ab, s), ac, t)
    return _shorter(_shorter(_to_edge(a, ab), _to_edge(a, ac)), _to_edge(b, _step(c, b, -1.0)))


@kernel
def _to_edge(start: Vector, edge: Vector) -> Vector:
    share = -_dot(start, edge) / max(_dot(edge, edge), 1e-300)
    return _step(start, edge, min(max(share, 0.0), 1.0))


@kernel
def _shorter(a: Vector, b: Vector) -> Vector:
    return a if _dot(a, a) <= _dot(b, b) else b


@kernel
def _step(origin: Vector, along: Vector, by: float) -> Vector:
    return origin[0] + by * along[0], origin[1] + by * along[1], origin[2] + by * along[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
