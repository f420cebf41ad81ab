"""Writing Wavefront OBJ with its MTL and textures."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from closeup.errors import writing
from closeup.formats.mesh_file import Texture, encode_texture, texture_pages
from closeup.geometry.mesh import Mesh
from closeup.options.checks import checked

Map = Texture | str  # A string names a picture that the caller puts beside the OBJ.


@checked
def write_obj(
    path: Path | str, mesh: Mesh, texture: Map | list | None = None, normal_map: Map | None = None
) -> list[Path]:
    """Write an OBJ with its MTL and textures beside it, and return their paths."""
    path = Path(path)
    files = encode_obj(path.name, mesh, texture, normal_map)
    for name, content in files.items():
        with writing(path.parent / name):
            (path.parent / name).write_bytes(content)
    return [path.parent / name for name in files]


def encode_obj(
    name: str, mesh: Mesh, texture: Map | list | None = None, normal_map: Map | None = None
) -> dict[str, bytes]:
    """By file name: `<stem>.png`, `<stem>-normal.png`, `<stem>.mtl` and, last, the OBJ.

    A list has a texture for each page. Without a texture, the OBJ is bare: no normals, no MTL.
    """
    stem = re.sub(r"[\x00-\x1f#\\]", "_", Path(name).stem)
    files: dict[str, bytes] = {}

    def link(picture: Map, label: str) -> str:
        if isinstance(picture, str):
            return picture
        content, suffix = encode_texture(picture)
        files[label + suffix] = content
        return label + suffix

    pages = texture_pages(texture)  # type: ignore[arg-type]
    library = ""
    for page, picture in enumerate(pages):
        library += f"newmtl page{page}\nKa 0 0 0\nKd 1 1 1\nKs 0 0 0\nNs 10\nillum 1\n"
        library += f"map_Kd {link(picture, stem + (f'-{page}' if page else ''))}\n"
        if normal_map is not None and page == 0:
            # Blender reads a normal map from the first keyword; most others, from the second.
            normal = link(normal_map, f"{stem}-normal")
            library += f"map_Bump -bm 1 {normal}\nnorm {normal}\n"
    if library:
        files[f"{stem}.mtl"] = library.encode(errors="surrogateescape")
    text = (f"mtllib {stem}.mtl\n" if library else "") + _geometry(mesh, textured=bool(library))
    return files | {name: text.encode(errors="surrogateescape")}


def _geometry(mesh: Mesh, textured: bool) -> str:
    parts = [_rows("v %.9g %.9g %.9g\n", mesh.vertices)]  # Nine digits give back any float32.
    if mesh.uvs is None or mesh.uv_triangles is None:
        return parts[0] + _rows("f %d %d %d\n", mesh.triangles + 1)
    parts.append(_rows("vt %.7g %.7g\n", mesh.uvs))
    if not textured:
        corners = np.dstack([mesh.triangles, mesh.uv_triangles]) + 1
        return "".join(parts) + _rows("f %d/%d %d/%d %d/%d\n", corners)
    parts.append(_rows("vn %.4f %.4f %.4f\n", mesh.normals))
    corners = np.dstack([mesh.triangles, mesh.uv_triangles, mesh.triangles]) + 1
    pages = np.zeros(len(corners), int) if mesh.pages is None else mesh.pages
    starts = np.flatnonzero(np.diff(pages, prepend=pages[0] - 1))
    for page, run in zip(pages[starts], np.split(corners, starts[1:]), strict=True):
        parts += [f"usemtl page{page}\n", _rows("f %d/%d/%d %d/%d/%d %d/%d/%d\n", run)]
    return "".join(parts)


def _rows(pattern: str, values: NDArray) -> str:
    """One format call for the whole array, which is ten times as quick as `np.savetxt`."""
    return (pattern * len(values)) % tuple(values.ravel().tolist())
