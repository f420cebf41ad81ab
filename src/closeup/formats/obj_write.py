"""Writing Wavefront OBJ with its MTL and textures."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.errors import writing
from closeup.formats.mesh_file import MeshFile, Part, Texture, encode_texture, texture_pages
from closeup.formats.mtl import new_material, plain_name
from closeup.geometry.mesh import Mesh
from closeup.options.checks import checked

_MOST_REMEMBERED = 500_000  # numbers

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
    name: str,
    mesh: Mesh,
    texture: Map | list | None = None,
    normal_map: Map | None = None,
    named_as: MeshFile | None = None,
) -> dict[str, bytes]:
    """By file name: `<stem>.png`, `<stem>-normal.png`, `<stem>.mtl` and, last, the OBJ.

    A list has a texture for each page. Without a texture, the OBJ is bare: no normals, no MTL.
    `named_as` has the same triangles, and lends them its objects', groups' and materials' names.
    """
    stem = plain_name(Path(name).stem)
    files: dict[str, bytes] = {}

    def link(picture: Map, label: str) -> str:
        if isinstance(picture, str):
            return picture
        content, suffix = encode_texture(picture)
        files[label + suffix] = content
        return label + suffix

    pages = texture_pages(texture)  # type: ignore[arg-type]
    links = [link(one, stem + (f"-{page}" if page else "")) for page, one in enumerate(pages)]
    runs, library = _runs(mesh, named_as) if pages else [], ""
    for material, page in {part.material: page for _, part, page in runs if page >= 0}.items():
        library += new_material(material, links[page])
        if normal_map is not None and page == 0:
            # Blender reads a normal map from the first keyword; most others, from the second.
            normal = link(normal_map, f"{stem}-normal")
            library += f"map_Bump -bm 1 {normal}\nnorm {normal}\n"
    if library:
        files[f"{stem}.mtl"] = library.encode(errors="surrogateescape")
    text = (f"mtllib {stem}.mtl\n" if library else "") + _geometry(mesh, runs)
    return files | {name: text.encode(errors="surrogateescape")}


def _runs(mesh: Mesh, named_as: MeshFile | None) -> list[tuple[int, Part, int]]:
    """Each run of triangles that go together: where it starts, its names and its page."""
    pages = np.zeros(len(mesh.triangles), int) if mesh.pages is None else mesh.pages
    parts, part_of = [Part("", "", "", 0)], np.zeros_like(pages)
    if named_as and named_as.part_of is not None:
        parts, part_of = named_as.parts, named_as.part_of
    runs = []
    for start in [0, *(np.flatnonzero(np.diff(pages) | np.diff(part_of)) + 1)]:
        part, page = parts[part_of[start]], int(pages[start])
        material = _one_line(part.material) or f"page{page}"
        runs.append((int(start), replace(part, material=material), page))
    return runs


def _one_line(name: str) -> str:
    return " ".join(name.split()).rstrip("\\")


def _geometry(mesh: Mesh, runs: list[tuple[int, Part, int]]) -> str:
    parts = [_rows("v %.9g %.9g %.9g\n", mesh.vertices)]  # Nine digits give back any float32.
    if mesh.uvs is None or mesh.uv_triangles is None:
        return parts[0] + _rows("f %d %d %d\n", mesh.triangles + 1)
    parts.append(_recurring_rows("vt %.7g %.7g\n", mesh.uvs))
    if not runs:
        corners = np.dstack([mesh.triangles, mesh.uv_triangles]) + 1
        return "".join(parts) + _rows("f %d/%d %d/%d %d/%d\n", corners)
    parts.append(_rows("vn %.4f %.4f %.4f\n", mesh.normals))
    corners = np.dstack([mesh.triangles, mesh.uv_triangles, mesh.triangles]) + 1
    pieces, last = np.split(corners, [run[0] for run in runs[1:]]), Part("", "", "", 0)
    for (_, part, _), run in zip(runs, pieces, strict=True):
        parts += [f"o {_one_line(part.object)}\n"] * (part.object != last.object)
        parts += [f"g {_one_line(part.group)}\n"] * (part.group != last.group)
        parts += [
            f"usemtl {part.material}\n",
            _recurring_rows("f %d/%d/%d %d/%d/%d %d/%d/%d\n", run),
        ]
        last = part
    return "".join(parts)


def _recurring_rows(pattern: str, values: Annotated[NDArray, "N C"]) -> str:
    """All heads share their UVs and triangles, as do a tracked take's frames."""
    if values.size > _MOST_REMEMBERED:
        return _rows(pattern, values)
    return _remembered_rows(pattern, values.tobytes(), values.dtype.str, len(values))


@lru_cache(maxsize=4)
def _remembered_rows(pattern: str, content: bytes, kind: str, count: int) -> str:
    return _rows(pattern, np.frombuffer(content, kind).reshape(count, pattern.count("%")))


def _rows(pattern: str, values: Annotated[NDArray, "N C"]) -> str:
    """One format call for the whole array, which is ten times as quick as `np.savetxt`."""
    return (pattern * len(values)) % tuple(values.ravel().tolist())
