"""The record that every mesh format is read into, and the checks that every one gets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Indices, Integers, Pixels
from closeup.errors import CloseupError
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import Picture, decode_picture, encode_picture

MAX_VERTICES = 3_000_000
MAX_TRIANGLES = 5_000_000
MAX_MESH_BYTES = 500_000_000
_MAX_COORDINATE = 1e18  # Its square still fits a float32.

Texture = Picture | Pixels | bytes  # Bytes are those of a PNG or JPEG file.


@dataclass(frozen=True)
class Part:
    """The names that a file gives some of its triangles."""

    object: str
    group: str
    material: str
    slot: int  # Tells materials apart. An object that has none has a slot of its own.


@dataclass(frozen=True)
class MeshFile:
    """A mesh, and where its atlases are. A triangle without a texture is on page -1."""

    path: Path
    mesh: Mesh
    atlases: list[Path | bytes] = field(default_factory=list)  # One a page; a path may not exist.
    libraries: list[Path] = field(default_factory=list)  # MTL or glTF buffer files; likewise.
    parts: list[Part] = field(default_factory=list)  # None in a PLY file.
    part_of: Annotated[Integers, "T"] | None = None  # into parts

    @property
    def files(self) -> list[Path]:
        """The mesh's own file and those that it draws on."""
        linked = [atlas for atlas in self.atlases if isinstance(atlas, Path)]
        return [self.path, *self.libraries, *linked]

    def require_atlases(self) -> None:
        """Raise, naming what is missing, unless the mesh has a texture and all of it is there."""
        for file in self.files:
            if not file.is_file():
                raise CloseupError(f"{file}: missing, though {self.path.name} uses it; restore it.")
        if not self.atlases:
            raise CloseupError(f"{self.path}: has no UVs or no texture; export it with both.")

    def read_atlases(self) -> list[Picture]:
        """The picture of each page."""
        self.require_atlases()
        return [
            decode_picture(atlas, str(atlas if isinstance(atlas, Path) else self.path))
            for atlas in self.atlases
        ]


def encode_texture(texture: Texture) -> tuple[bytes, str]:
    """A texture as a file's bytes, and that file's extension."""
    content = texture if isinstance(texture, bytes) else encode_picture(texture)
    return content, ".png" if content.startswith(b"\x89PNG") else ".jpg"


def texture_pages(texture: Texture | list[Texture] | None) -> list[Texture]:
    """One texture, several or none, as a list."""
    return texture if isinstance(texture, list) else [] if texture is None else [texture]


def require_size(path: Path, vertices: int, triangles: int) -> None:
    """Refuse a mesh over the stated limits."""
    if vertices > MAX_VERTICES or triangles > MAX_TRIANGLES:
        raise CloseupError(
            f"{path}: over {MAX_VERTICES:,} vertices or {MAX_TRIANGLES:,} triangles; decimate it."
        )


def fan(
    corner_counts: Indices,
) -> tuple[Annotated[NDArray[np.int64], "T 3"], Annotated[NDArray[np.int64], "T"]]:
    """Polygons as triangles: three places in the flat list of corners, and the polygon of each."""
    counts = np.asarray(corner_counts, np.int64)
    pieces = np.maximum(counts - 2, 0)
    polygon = np.arange(len(counts)).repeat(pieces)
    first = (np.cumsum(counts) - counts)[polygon]
    step = np.arange(len(polygon)) - (np.cumsum(pieces) - pieces)[polygon]
    return np.stack([first, first + step + 1, first + step + 2], axis=1), polygon


def checked_mesh(
    path: Path,
    vertices: Annotated[Floats, "V 3"],
    triangles: Annotated[Integers, "T 3"],
    uvs: Annotated[Floats, "U 2"] | None = None,
    uv_triangles: Annotated[Integers, "T 3"] | None = None,
    pages: Annotated[Integers, "T"] | None = None,
) -> Mesh:
    """A mesh that compiled code can index without looking, or the reason why this is none."""
    require_size(path, len(vertices), len(triangles))
    if not len(triangles):
        raise CloseupError(f"{path}: holds no faces; export it as a triangle or polygon mesh.")
    for kind, values, indices in (("vertex", vertices, triangles), ("UV", uvs, uv_triangles)):
        if values is None or indices is None:
            continue
        if indices.min() < 0 or indices.max() >= len(values):
            raise CloseupError(f"{path}: a face uses a {kind} that is not there; export it again.")
        if not (finite := (np.abs(values) < _MAX_COORDINATE).all(axis=1)).all():
            number = finite.argmin() + 1
            raise CloseupError(f"{path}: {kind} {number} is NaN or infinite; repair the mesh.")
    return Mesh(
        np.ascontiguousarray(vertices, np.float64),
        triangles.astype(np.int32),
        None if uvs is None else np.ascontiguousarray(uvs, np.float64),
        None if uv_triangles is None else uv_triangles.astype(np.int32),
        pages.astype(np.int32) if pages is not None and pages.any() and pages.max() >= 0 else None,
    )


def number_pages(
    textures: list, choice: Annotated[Integers, "T"]
) -> tuple[list, Annotated[NDArray[np.int64], "T"]]:
    """The distinct textures in use, and each triangle's page.

    `choice` indexes `textures` for each triangle. -1 there, or None in the list, is no texture.
    """
    used = [textures[index] for index in np.unique(choice[choice >= 0])]
    pages = list(dict.fromkeys(texture for texture in used if texture is not None))
    page_of = {texture: page for page, texture in enumerate(pages)}
    return pages, np.array([*(page_of.get(texture, -1) for texture in textures), -1])[choice]
