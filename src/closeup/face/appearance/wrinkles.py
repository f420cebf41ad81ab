"""Wrinkles as a displacement map, read from the fine shading that is left in the albedo."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Integers, Plane, RgbFloat, Triangles
from closeup.face.appearance.atlas import atlas_layout, blurred, ramp, resized
from closeup.face.morphable.model import HeadModel
from closeup.geometry.mesh import Mesh

_SIZE = 512
_METRES_A_SHADE = 0.004  # a crease that is a tenth darker than its surroundings is 0.4 mm deep
_DEEPEST = 0.001  # metres
_TEXEL = 0.0007  # metres across one texel of the face, at that size


@dataclass(frozen=True)
class Detail:
    """Fine relief, on the head's atlas and as geometry."""

    displacement: Plane  # metres along the normal
    normal_map: RgbFloat  # tangent space, from 0 to 1, green up
    mesh: Mesh  # the head with four times the triangles, displaced

    @property
    def displacement_levels(self) -> Annotated[NDArray[np.uint16], "H W"]:
        """The displacement for a 16-bit picture: 0 is 1 mm in, and 65535 is 1 mm out."""
        return (
            np.round(32767.5 * (1 + self.displacement / _DEEPEST)).clip(0, 65535).astype(np.uint16)
        )


def add_detail(model: HeadModel, mesh: Mesh, albedo: RgbFloat) -> Detail:
    """Darker than its surroundings is taken as deeper, on bare facial skin only."""
    grey = cv2.cvtColor(
        cv2.resize(albedo, (_SIZE, _SIZE), None, 0, 0, cv2.INTER_AREA), cv2.COLOR_RGB2GRAY
    )
    shade = np.log(np.maximum(grey, 0) + 0.08)
    crease = cv2.GaussianBlur(shade, (0, 0), 1.0) - cv2.GaussianBlur(shade, (0, 0), 5)
    depth = _DEEPEST * np.tanh(crease * (_METRES_A_SHADE / _DEEPEST)) * _bare_skin(model)
    down, across = np.gradient(depth / _TEXEL)
    normals = cv2.merge([-across, down, np.ones_like(depth)])
    normals /= np.sqrt(1 + across**2 + down**2)[..., None]

    fine, uvs = _subdivided(mesh)
    column, row = (uvs * (_SIZE, -_SIZE) + (0, _SIZE)).astype(int).clip(0, _SIZE - 1).T
    raised = fine.vertices + fine.normals * depth[row, column][:, None]
    return Detail(
        depth, normals / 2 + 0.5, Mesh(raised, fine.triangles, fine.uvs, fine.uv_triangles)
    )


@lru_cache(maxsize=2)
def _bare_skin(model: HeadModel) -> Plane:
    """Brows, lids and lips are dark by their colour, and not by their depth."""
    layout = atlas_layout(model)
    coloured = np.maximum.reduce([layout.brows, layout.lips, layout.modelled(0.002), layout.scalp])
    return resized(ramp(blurred(layout.face * layout.skin * (1 - coloured), 2), 0.4, 1), _SIZE)


def _subdivided(mesh: Mesh) -> tuple[Mesh, Annotated[Floats, "V 2"]]:
    """Each triangle in four, with the new vertices on the curve; and a UV for each vertex."""
    assert mesh.uvs is not None
    assert mesh.uv_triangles is not None
    edges, triangles = _split(mesh.triangles, len(mesh.vertices))
    uv_edges, uv_triangles = _split(mesh.uv_triangles, len(mesh.uvs))
    ends, normals = mesh.vertices[edges], mesh.normals[edges]
    # The midpoint of the cubic that leaves each end at right angles to its normal.
    sag = np.sum((ends[:, ::-1] - ends) * normals, axis=2, keepdims=True) * normals
    vertices = np.concatenate([mesh.vertices, ends.mean(axis=1) - sag.sum(axis=1) / 8])
    uvs = np.concatenate([mesh.uvs, mesh.uvs[uv_edges].mean(axis=1)])
    at_vertices = np.zeros((len(vertices), 2))
    at_vertices[triangles] = uvs[uv_triangles]
    return Mesh(vertices, triangles, uvs, uv_triangles), at_vertices


def _split(triangles: Triangles, count: int) -> tuple[Annotated[Integers, "E 2"], Triangles]:
    """The distinct edges, whose midpoints are numbered on from `count`, and the new triangles."""
    after = np.roll(triangles, -1, axis=1)
    keys = np.minimum(triangles, after).astype(np.int64) * count + np.maximum(triangles, after)
    edges, middles = np.unique(keys, return_inverse=True)
    corners = np.hstack([triangles, count + middles.reshape(-1, 3)])
    quarters = corners[:, [0, 3, 5, 3, 1, 4, 5, 4, 2, 3, 4, 5]].reshape(-1, 3)
    return np.column_stack(np.divmod(edges, count)), quarters.astype(np.int32)
