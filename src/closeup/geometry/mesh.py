"""The triangle mesh record."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Triangles


@dataclass(frozen=True)
class Mesh:
    """Triangles, counter-clockwise from outside, with separate indices for positions and UVs.

    UVs follow OBJ: v points up, so texel (x, y) of a W x H atlas has its centre at
    u = (x + 0.5) / W, v = 1 - (y + 0.5) / H.
    """

    vertices: Annotated[Floats, "V 3"]
    triangles: Triangles  # into vertices
    uvs: Annotated[Floats, "U 2"] | None = None
    uv_triangles: Triangles | None = None  # into uvs
    pages: Annotated[NDArray[np.int32], "T"] | None = None
    """Each triangle's atlas; None means one atlas."""

    @cached_property
    def area_vectors(self) -> Annotated[NDArray[np.float64], "T 3"]:
        """Each triangle's normal times its area."""
        a, b, c = np.asarray(self.vertices, np.float64)[self.triangles.T]
        return np.cross(b - a, c - a) / 2

    @cached_property
    def normals(self) -> Annotated[NDArray[np.float64], "V 3"]:
        """Unit vertex normals, weighted by area. Zero where no triangle has an area."""
        corners = self.triangles.ravel()
        sums = np.stack(
            [np.bincount(corners, a.repeat(3), len(self.vertices)) for a in self.area_vectors.T], 1
        )
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-300)

    @cached_property
    def welded_triangles(self) -> Annotated[NDArray[np.int64], "T 3"]:
        """The triangles with one index for each place: glTF repeats vertices at seams."""
        return np.unique(self.vertices, axis=0, return_inverse=True)[1].ravel()[self.triangles]

    def uv_corners(self) -> Annotated[NDArray[np.float64], "T 3 2"]:
        """Each triangle's UVs, moved by whole repeats so that its middle is in 0..1."""
        return self._uv_corners

    @cached_property
    def _uv_corners(self) -> Annotated[NDArray[np.float64], "T 3 2"]:
        if self.uvs is None or self.uv_triangles is None:
            raise ValueError("this mesh has no UVs")
        corners = np.asarray(self.uvs, np.float64)[self.uv_triangles]
        return corners - np.floor(corners.mean(axis=1, keepdims=True))

    @property
    def page_count(self) -> int:
        return 1 if self.pages is None else int(self.pages.max()) + 1

    @cached_property
    def uv_areas(self) -> Annotated[NDArray[np.float64], "T"]:
        """Each triangle's share of its atlas."""
        first, second = (self._uv_corners[:, 1:] - self._uv_corners[:, :1]).transpose(1, 2, 0)
        return np.abs(first[0] * second[1] - first[1] * second[0]) / 2

    def on_page(self, page: int) -> Annotated[NDArray[np.bool_], "T"]:
        """Which triangles use that atlas."""
        return np.full(len(self.triangles), page == 0) if self.pages is None else self.pages == page
