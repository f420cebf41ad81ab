"""Reading PLY, with textures as MeshLab, Metashape and Blender write them."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Indices
from closeup.errors import CloseupError
from closeup.formats.links import find_linked
from closeup.formats.mesh_file import (
    MAX_MESH_BYTES,
    MeshFile,
    checked_mesh,
    fan,
    number_pages,
    require_size,
)
from closeup.imaging.files import require_file

TEXTURE_COMMENT = re.compile(rb"(?im)^(comment[ \t]+TextureFile[ \t]+)([^\r\n]+)")
_VERTEX_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def read_ply(path: Path) -> MeshFile:
    """The mesh in the file's own order, with polygons cut into fans."""
    content = require_file(path, MAX_MESH_BYTES).read_bytes()
    header = content[: header_length(content)]
    stated = {kind: int(count) for kind, count in re.findall(rb"element\s+(\w+)\s+(\d+)", header)}
    require_size(path, stated.get(b"vertex", 0), stated.get(b"face", 0))
    if header and not stated.get(b"face"):
        raise CloseupError(f"{path}: a point cloud, with no faces; export it as a mesh.")
    try:
        with np.errstate(invalid="raise"):
            vertices, triangles, uvs, uv_triangles, choice = _arrays(content, stated)
    except MemoryError:
        raise
    except Exception as error:  # trimesh's errors share no narrower base.
        raise CloseupError(
            f"{path}: not a whole PLY mesh; export it again, as triangles only."
        ) from error
    links = [] if uvs is None else [link for _, link in TEXTURE_COMMENT.findall(header)]
    textures = [linked_texture(path, link) for link in links]
    atlases, pages = number_pages(textures, np.where(choice < len(links), choice.clip(-1), -1))
    return MeshFile(
        path, checked_mesh(path, vertices, triangles, uvs, uv_triangles, pages), atlases
    )


def header_length(content: bytes) -> int:
    """How many of a PLY file's bytes are header."""
    return max(content.find(b"end_header"), 0)


def linked_texture(path: Path, link: bytes) -> Path:
    """The picture that a `TextureFile` comment names."""
    return find_linked(path.parent, os.fsdecode(link).replace("<this>", path.stem))


def _arrays(content: bytes, stated: dict[bytes, int]) -> tuple[Any, ...]:
    from trimesh.exchange.ply import load_ply

    loaded = load_ply(io.BytesIO(content), fix_texture=False, skip_materials=True)
    points, faces = (
        _columns(loaded["metadata"]["_ply_raw"][k]["data"]) for k in ("vertex", "face")
    )
    vertices = _table(points, "xyz")
    corners, counts = _flatten(faces.get("vertex_indices", faces.get("vertex_index")))
    if (len(vertices), len(counts)) != (stated[b"vertex"], stated[b"face"]):
        raise ValueError("the file is cut short")
    places, polygon = fan(counts)
    triangles = corners.astype(np.int64)[places]
    choice = np.ravel(faces.get("texnumber", np.zeros(len(counts)))).astype(np.int64)[polygon]
    if "texcoord" in faces:
        return vertices, triangles, _flatten(faces["texcoord"])[0].reshape(-1, 2), places, choice
    for u, v in _VERTEX_UV_NAMES:
        if u in points:
            return vertices, triangles, _table(points, [u, v]), triangles, choice
    return vertices, triangles, None, None, choice


def _table(columns: dict[str, Any], names: Sequence[str]) -> Annotated[NDArray[np.float64], "N C"]:
    """Rows that are short or blank come from trimesh as objects, and fail here."""
    return np.column_stack([columns[name] for name in names]).astype(np.float64, casting="safe")


def _columns(data: Any) -> dict[str, Any]:
    """trimesh gives a record array for a binary file, and a dictionary for a text one."""
    return data if isinstance(data, dict) else {name: data[name] for name in data.dtype.names}


def _flatten(lists: Any) -> tuple[Annotated[NDArray, "M"], Indices]:
    """A list property's values in one row, and each list's length."""
    if lists.dtype == object:
        return np.concatenate(lists), np.array([len(one) for one in lists])
    if lists.dtype.names:
        lengths, lists = (lists[name] for name in lists.dtype.names)
        if (lengths != lists.shape[1]).any():
            raise ValueError("binary lists of several lengths")
    return lists.ravel(), np.full(len(lists), lists.shape[1])
