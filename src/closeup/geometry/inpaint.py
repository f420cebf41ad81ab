"""Colour for the parts of a surface that no camera saw, from their neighbours on that surface."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from closeup.arrays import Floats, Indices, Integers, Plane, RgbFloat
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import kernel
from closeup.geometry.texels import Texels

_STIFFNESS = 2.0  # Neighbouring vertices pull this much harder than a vertex's own texels.
_SETTLED = 0.999  # A vertex this well known, among others like it, needs no solving.
_DRIFT = 1e-6  # towards the mean colour, for pieces of the mesh that no camera saw at all


def inpaint_surface(
    mesh: Mesh, layouts: Sequence[Texels], pages: Sequence[RgbFloat], known: Sequence[Plane]
) -> None:
    """Change the pages where `known` is under 1, by harmonic interpolation along the mesh.

    That crosses the seams of the UVs, and does not jump from a hand to the hip beside it.
    """
    triangles = mesh.welded_triangles
    sums = np.zeros((triangles.max() + 1, 5))  # RGB, how much is known, and of how many texels
    arguments = [
        (triangles, t.starts, t.places, t.barycentric, page.reshape(-1, 3), share.reshape(-1))
        for t, page, share in zip(layouts, pages, known, strict=True)
    ]
    for one in arguments:
        _to_vertices(*one, sums)
    colours = _harmonic(triangles, sums)
    for one in arguments:
        _to_texels(*one, colours)


def _harmonic(
    triangles: Annotated[Integers, "T 3"], sums: Annotated[Floats, "V 5"]
) -> Annotated[Floats, "V 3"]:
    if not sums[:, 3].any():
        return np.full((len(sums), 3), 0.5)
    mean = sums[:, :3].sum(axis=0) / sums[:, 3].sum()
    colours = sums[:, :3] / np.maximum(sums[:, 3:4], 1e-12)
    known = sums[:, 3] / np.maximum(sums[:, 4], 1e-12)
    ends = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    edges = sparse.csr_array((np.full(triangles.size, _STIFFNESS / 2), ends), (len(sums),) * 2)
    edges = edges + edges.T
    free = np.flatnonzero(known < _SETTLED)
    if len(free):
        own, rows = known[free] ** 2, edges[free]
        system = sparse.diags_array(rows.sum(axis=1) + own + _DRIFT) - rows[:, free]
        pull = own[:, None] * colours[free] + _DRIFT * mean
        colours[free] = 0
        colours[free] = splu(system.tocsc(), "MMD_AT_PLUS_A", 0).solve(pull + rows @ colours)
    return colours


@kernel
def _to_vertices(
    triangles: Annotated[Integers, "T 3"],
    starts: Annotated[Integers, "T+1"],
    places: Indices,
    barycentric: Annotated[Floats, "N 2"],
    page: Annotated[Floats, "H*W 3"],
    known: Annotated[Floats, "H*W"],
    sums: Annotated[Floats, "V 5"],
) -> None:
    for index in range(len(triangles)):
        # A few dozen texels tell a triangle's colour.
        step = 1 + (starts[index + 1] - starts[index]) // 32
        for texel in range(starts[index], starts[index + 1], step):
            place, b, c = places[texel], barycentric[texel, 0], barycentric[texel, 1]
            for corner, share in enumerate((np.float32(1) - b - c, b, c)):
                vertex = triangles[index, corner]
                for k in range(3):
                    sums[vertex, k] += share * known[place] * page[place, k]
                sums[vertex, 3] += share * known[place]
                sums[vertex, 4] += share


@kernel
def _to_texels(
    triangles: Annotated[Integers, "T 3"],
    starts: Annotated[Integers, "T+1"],
    places: Indices,
    barycentric: Annotated[Floats, "N 2"],
    page: Annotated[Floats, "H*W 3"],
    known: Annotated[Floats, "H*W"],
    colours: Annotated[Floats, "V 3"],
) -> None:
    for index in range(len(triangles)):
        first, second, third = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        for texel in range(starts[index], starts[index + 1]):
            place, b, c = places[texel], barycentric[texel, 0], barycentric[texel, 1]
            if known[place] < 1:
                for k in range(3):
                    fill = (1 - b - c) * colours[first, k] + b * colours[second, k]
                    fill += c * colours[third, k]
                    page[place, k] += (1 - known[place]) * (fill - page[place, k])
