"""The triangle mesh record."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mesh:
    """Triangles, counter-clockwise from outside, with separate indices for positions and UVs.

    UVs follow OBJ: v points up, so texel (x, y) of a W x H atlas has its centre at
    u = (x + 0.5) / W, v = 1 - (y + 0.5) / H.
    """

    vertices: NDArray[np.floating]  # (V, 3)
    triangles: NDArray[np.int32]  # (T, 3), into vertices
    uvs: NDArray[np.floating] | None = None  # (U, 2)
    uv_triangles: NDArray[np.int32] | None = None  # (T, 3), into uvs
    pages: NDArray[np.int32] | None = None  # (T,), each triangle's atlas; None means one atlas

    @cached_property
    def area_vectors(self) -> NDArray[np.float64]:
        """Each triangle's normal times its area, (T, 3)."""
        a, b, c = np.asarray(self.vertices, np.float64)[self.triangles.T]
        return np.cross(b - a, c - a) / 2

    @cached_property
    def normals(self) -> NDArray[np.float64]:
        """Unit vertex normals, weighted by area, (V, 3). Zero where no triangle has an area."""
        corners = self.triangles.ravel()
        sums = np.stack(
            [np.bincount(corners, a.repeat(3), len(self.vertices)) for a in self.area_vectors.T], 1
        )
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-300)

    @cached_property
    def welded_triangles(self) -> NDArray[np.int64]:
        """The triangles with one index for each place, (T, 3): glTF repeats vertices at seams."""
        return np.unique(self.vertices, axis=0, return_inverse=True)[1].ravel()[self.triangles]

    def uv_corners(self) -> NDArray[np.float64]:
        """Each triangle's UVs, (T, 3, 2), moved by whole repeats so that its middle is in 0..1."""
        return self._uv_corners

    @cached_property
    def _uv_corners(self) -> NDArray[np.float64]:
        if self.uvs is None or self.uv_triangles is None:
            raise ValueError("this mesh has no UVs")
        corners = np.asarray(self.uvs, np.float64)[self.uv_triangles]
        return corners - np.floor(corners.mean(axis=1, keepdims=True))

    @property
    def page_count(self) -> int:
        return 1 if self.pages is None else int(self.pages.max()) + 1

    @cached_property
    def uv_areas(self) -> NDArray[np.float64]:
        """Each triangle's share of its atlas, (T,)."""
        first, second = (self._uv_corners[:, 1:] - self._uv_corners[:, :1]).transpose(1, 2, 0)
        return np.abs(first[0] * second[1] - first[1] * second[0]) / 2

    def on_page(self, page: int) -> NDArray[np.bool_]:
        """Which triangles use that atlas, (T,)."""
        return np.full(len(self.triangles), page == 0) if self.pages is None else self.pages == page
