"""Wrapping the template onto a model of scanned heads, and taking over its identity shapes."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from skimage.transform import SimilarityTransform

from closeup.arrays import Floats, Integers, Matrix3, Points3, Vector3
from closeup.geometry.distance import Surface
from closeup.geometry.mesh import Mesh

_STIFFNESS = (3000, 1000, 300, 100, 50, 20, 10, 5, 2, 1, 0.5, 0.3)


def similarity(source: Points3, target: Points3) -> tuple[Matrix3, Vector3]:
    """The scaled rotation and the shift for which `source @ linear + shift` is nearest `target`."""
    matrix = SimilarityTransform.from_estimate(source, target).params
    return matrix[:3, :3].T, matrix[:3, 3]


def wrap(
    mesh: Mesh, outer: Annotated[NDArray[np.bool_], "V"], target: Mesh, anchors: dict[int, Vector3]
) -> Annotated[Floats, "V 3"]:
    """The vertices after non-rigid ICP. Only `outer` ones seek the target; the rest follow."""
    surface, smoothness = Surface(target), _smoothness(mesh)
    vertices = np.asarray(mesh.vertices, float)
    for step, stiffness in enumerate((3000, *_STIFFNESS)):
        goals, weights = _matches(Mesh(vertices, mesh.triangles), target, surface, reach=0.025)[:2]
        weights = weights * outer * (step > 0)  # the first step heeds the anchors alone
        goals[list(anchors)], weights[list(anchors)] = list(anchors.values()), 1.5 * stiffness
        vertices = mesh.vertices + _spread(smoothness * stiffness, weights, goals - mesh.vertices)
    return vertices


def transfer(
    mesh: Mesh,
    outer: Annotated[NDArray[np.bool_], "V"],
    target: Mesh,
    shapes: Annotated[Floats, "K U 3"],
) -> Annotated[Floats, "K V 3"]:
    """Displacements of the target's vertices, as those of the mesh's."""
    points, weights, triangle = _matches(mesh, target, Surface(target), reach=0.002)
    corners = target.triangles[triangle]
    first, second, third = np.asarray(target.vertices, float)[corners.T]
    sides = np.stack([second - first, third - first], axis=2)
    along = (np.linalg.pinv(sides) @ (points - first)[..., None])[..., 0]
    shares = np.column_stack([1 - along.sum(axis=1), along])
    found = np.einsum("vc,kvcx->vkx", shares, shapes[:, corners]).reshape(len(points), -1)
    smooth = _spread(_smoothness(mesh) * 0.1, weights * outer, found)
    return smooth.reshape(len(points), -1, 3).transpose(1, 0, 2)


def follow(
    vertices: Annotated[Floats, "V 3"],
    leaders: Annotated[Integers, "L"],
    followers: Annotated[Integers, "F"],
) -> Annotated[Floats, "F L"]:
    """Weights that carry loose vertices along with the best affine map of the leaders."""
    homogeneous = np.column_stack([vertices, np.ones(len(vertices))])
    return homogeneous[followers] @ np.linalg.pinv(homogeneous[leaders])


def _matches(
    mesh: Mesh, target: Mesh, surface: Surface, reach: float
) -> tuple[Annotated[Floats, "V 3"], Annotated[Floats, "V"], Annotated[Integers, "V"]]:
    """Each vertex's nearest point, whether it is near and faces the same way, and its triangle."""
    nearest = surface.nearest(mesh.vertices)
    normals = target.normals[target.triangles[nearest.triangle]].mean(axis=1)
    agrees = (np.sum(normals * mesh.normals, axis=1) > 0.5) & (nearest.distance < reach)
    return nearest.point, agrees.astype(float), nearest.triangle


def _smoothness(mesh: Mesh) -> sparse.csc_array:
    """The cost of a displacement field's stretching and bending."""
    count = len(mesh.vertices)
    edges = mesh.triangles.ravel(), np.roll(mesh.triangles, 1, axis=1).ravel()
    lengths = np.linalg.norm(mesh.vertices[edges[0]] - mesh.vertices[edges[1]], axis=1)
    links = sparse.coo_array((0.001 / (lengths + 0.001), edges), shape=(count, count)).tocsr()
    laplacian = sparse.csgraph.laplacian(links + links.T)
    return sparse.csc_array(0.2 * laplacian + laplacian @ laplacian)


def _spread(
    smoothness: sparse.csc_array, weights: Annotated[Floats, "V"], values: Annotated[Floats, "V C"]
) -> Annotated[Floats, "V C"]:
    """The smoothest field that stays near the weighted values."""
    system = smoothness + sparse.diags_array(weights + 1e-9)
    return splu(system.tocsc()).solve(weights[:, None] * values)
