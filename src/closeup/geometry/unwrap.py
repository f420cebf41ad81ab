"""UVs for a mesh that has none."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from closeup.errors import CloseupError
from closeup.geometry.mesh import Mesh


def require_unwrapper() -> None:
    """Raise, with the remedy, if meshes without UVs cannot be given any."""
    if find_spec("xatlas") is None:
        raise CloseupError(
            "has no UVs, and making them needs xatlas; install Closeup's `unwrap` extra."
        )


def unwrap(mesh: Mesh) -> Mesh:
    """The mesh with UVs from xatlas, on one page. Its vertices and triangles stay as they are."""
    require_unwrapper()
    import xatlas

    # xatlas takes faces under a fixed area for degenerate, so it gets one size whatever the units.
    centred = mesh.vertices - mesh.vertices.mean(axis=0)
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    atlas.add_mesh(
        (centred * (1000 / np.abs(centred).max())).astype(np.float32),
        mesh.triangles.astype(np.uint32),
    )
    packing.padding = 3  # texels of an atlas of about 1024
    atlas.generate(pack_options=packing)
    _, uv_triangles, uvs = atlas[0]
    return replace(
        mesh, uvs=uvs.astype(np.float64), uv_triangles=uv_triangles.astype(np.int32), pages=None
    )
