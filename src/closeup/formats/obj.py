"""Reading Wavefront OBJ."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.errors import CloseupError
from closeup.formats import mtl
from closeup.formats.links import find_linked, open_text
from closeup.formats.mesh_file import (
    MAX_MESH_BYTES,
    MeshFile,
    Part,
    checked_mesh,
    fan,
    number_pages,
    require_size,
)
from closeup.imaging.files import require_file

_FACES_AT_ONCE = 100_000  # A Python string for every corner of a large mesh would take gigabytes.
_LONGEST_LINE = 1_000_000  # characters
_LONGEST_LINK = 2000
_MAX_UVS = 10_000_000
_MAX_LIBRARIES = 1000


@dataclass
class _Statements:
    """A file's lines, sorted by keyword and not yet turned into numbers."""

    positions: list[str] = field(default_factory=list)
    uvs: list[str] = field(default_factory=list)
    faces: list[str] = field(default_factory=list)
    # Where a run of faces starts: its first face, the positions and UVs so far, its part.
    runs: list[tuple[int, int, int, int]] = field(default_factory=list)
    parts: dict[tuple[str, str, str], int] = field(default_factory=dict)  # o, g and usemtl
    libraries: dict[str, None] = field(default_factory=dict)  # an ordered set


def read_obj(path: Path) -> MeshFile:
    """The mesh in the file's own order, with polygons cut into fans."""
    found = _sort_lines(require_file(path, MAX_MESH_BYTES))
    vertices, uvs = _numbers(path, "v", found.positions, 3), _numbers(path, "vt", found.uvs, 2)
    corners, counts = _corners(path, found.faces)
    runs = np.array(found.runs, np.int64).reshape(-1, 4)
    state = runs[:, 1:].repeat(np.diff(runs[:, 0], append=len(counts)), axis=0)
    has_uv = corners[:, 1] != 0
    corners += np.where(corners < 0, state[:, :2].repeat(counts, axis=0), -1)
    places, polygon = fan(counts)
    libraries = [file for line in found.libraries for file in find_libraries(path, line)]
    slots: dict[tuple[str, str], int] = {}
    parts = []
    for item, group, material in found.parts:
        slot = slots.setdefault((material, "" if material else item), len(slots))
        parts.append(Part(item, group, material, slot))
    part_of = state[polygon, 2]
    if not (len(uvs) and has_uv.any()):
        mesh = checked_mesh(path, vertices, corners[places, 0])
        return MeshFile(path, mesh, [], libraries, parts, part_of)
    mapped = has_uv[places].all(axis=1)
    textures = _textures([part.material for part in parts], libraries)
    atlases, pages = number_pages(textures, np.where(mapped, part_of, -1))
    uv_triangles = np.where(mapped[:, None], corners[places, 1], 0)
    mesh = checked_mesh(path, vertices, corners[places, 0], uvs, uv_triangles, pages)
    return MeshFile(path, mesh, atlases, libraries, parts, part_of)


def find_libraries(path: Path, written: str) -> list[Path]:
    """The files on an `mtllib` line: one name that may hold spaces, or several names."""
    whole = find_linked(path.parent, written)
    if whole.is_file() and whole.suffix.lower() == ".mtl":  # Any other file must not be copied.
        return [whole]
    names = re.findall(r"\S.*?\.mtl\b\"?", written[:_LONGEST_LINK], re.IGNORECASE)
    found = (find_linked(path.parent, name) for name in names)
    several = [file for file in found if file.suffix.lower() == ".mtl"]
    namesake = find_linked(path.parent, f"{path.stem}.mtl")  # The pair was renamed together.
    if namesake.is_file() and not any(file.is_file() for file in several):
        return [namesake]
    return several


def _sort_lines(path: Path) -> _Statements:
    """The limits are checked after each block, so that a huge file is refused early."""
    found = _Statements()
    names, previous, triangles = {"o": "", "g": "", "usemtl": ""}, "", 0
    for block in _blocks(path):
        counted = len(found.faces)
        for line in block.split("\n"):
            words = line.split(None, 1)
            if not words:
                continue
            keyword, rest = words[0], words[-1]
            if keyword == "f":
                if previous != "f":
                    named = names["o"], names["g"], names["usemtl"]
                    part = found.parts.setdefault(named, len(found.parts))
                    found.runs.append(
                        (len(found.faces), len(found.positions), len(found.uvs), part)
                    )
                found.faces.append(rest.partition("#")[0])
            elif keyword == "v":
                found.positions.append(rest.replace("#", " #"))
            elif keyword == "vt":
                found.uvs.append(rest.replace("#", " #"))
            elif keyword in names:
                names[keyword] = mtl.material_name(line)
            elif keyword == "mtllib" and len(words) > 1:
                found.libraries[rest] = None
            previous = keyword
        faces = found.faces[counted:]
        triangles += len(" ".join(faces).split()) - 2 * len(faces)
        require_size(path, len(found.positions), max(triangles, len(found.faces)))
        if len(found.uvs) > _MAX_UVS or len(found.libraries) > _MAX_LIBRARIES:
            raise CloseupError(
                f"{path}: over {_MAX_UVS:,} UVs or {_MAX_LIBRARIES:,} MTL files; simplify it."
            )
    return found


def _blocks(path: Path) -> Iterator[str]:
    """Runs of whole lines, with continued ones joined."""
    with open_text(path) as file:
        while block := file.read(_LONGEST_LINE):
            parts, room = [block, file.readline(_LONGEST_LINE)], _LONGEST_LINE
            while (room := room - len(parts[-1])) > 0 and "".join(parts[-2:]).endswith("\\\n"):
                parts.append(file.readline(room) or "\n")
            if room <= 0:
                raise CloseupError(f"{path}: has a line of over a megabyte; export the mesh again.")
            block = "".join(parts)
            if "\\\n" in block:
                block = re.sub(r"(?m)^[ \t]*(?:v|vt|vn|f)[ \t](?:.*\\\n)+", _joined, block)
            yield block


def _joined(continued: re.Match[str]) -> str:
    return continued[0].replace("\\\n", " ")


def _numbers(
    path: Path, keyword: str, lines: list[str], columns: int
) -> Annotated[NDArray[np.float64], "N C"]:
    if not lines:
        return np.empty((0, columns))
    try:
        return np.loadtxt(lines, usecols=range(columns), ndmin=2, comments=None)
    except ValueError as error:
        raise _bad_lines(path, keyword, error) from error


def _corners(
    path: Path, faces: list[str]
) -> tuple[Annotated[NDArray[np.int64], "N 2"], Annotated[NDArray[np.int64], "F"]]:
    """Each corner's position and UV number as written (0 for no UV), and each face's corners."""
    blocks, counts = [np.empty((0, 2), np.int64)], list[int]()
    for start in range(0, len(faces), _FACES_AT_ONCE):
        split = [face.split() for face in faces[start : start + _FACES_AT_ONCE]]
        counts += map(len, split)
        if min(counts[start:]) < 3:
            raise CloseupError(f"{path}: a face has under 3 corners; the file may be cut short.")
        # With "/0" after each, the second field is there in all of v, v/t, v//n and v/t/n.
        text = "".join(["/0\n".join(words) + "/0\n" for words in split]).replace("//", "/0/")
        try:
            blocks.append(np.loadtxt(text.split(), np.int64, None, "/", usecols=(0, 1), ndmin=2))
        except ValueError as error:
            raise _bad_lines(path, "f", error) from error
    return np.concatenate(blocks), np.array(counts, np.int64)


def _bad_lines(path: Path, keyword: str, error: ValueError) -> CloseupError:
    value = re.search(r"string ('.{0,40}?')", str(error))
    cause = f"holds {value[1]} where a number belongs" if value else "has too few numbers"
    return CloseupError(f"{path}: a '{keyword}' line {cause}; export the mesh again.")


def _textures(materials: list[str], libraries: list[Path]) -> list[Path | None]:
    maps: dict[str, Path | None] = {}
    for library in libraries:
        if library.is_file() and library.stat().st_size:
            maps |= mtl.read_colour_maps(library)
    # Faces that name no known material can only mean the one texture, if there is just one.
    distinct = set(maps.values()) - {None}
    only = distinct.pop() if len(distinct) == 1 else None
    return [maps.get(name, only) for name in materials]
