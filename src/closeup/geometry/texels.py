"""The texels of an atlas that lie on the mesh, grouped by triangle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Indices, Integers, Mask, Pixels
from closeup.geometry.fill import gutter_sources
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import kernel
from closeup.geometry.rasterise import rasterise_uvs


@dataclass(frozen=True)
class Texels:
    """A UV raster. It depends on the UVs alone, so meshes that share them can share it."""

    covered: Mask
    places: Annotated[NDArray[np.int32], "N"]  # each texel's index in the flattened atlas
    barycentric: Annotated[NDArray[np.float32], "N 2"]  # shares of corners 1 and 2
    starts: Annotated[NDArray[np.int64], "T+1"]  # triangle t owns texels starts[t] to starts[t + 1]

    @property
    def triangle(self) -> Annotated[NDArray[np.int64], "N"]:
        """Each texel's triangle."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    @cached_property
    def _gutters(self) -> tuple[Integers, Integers]:
        return gutter_sources(self.covered)

    def pad(self, atlas: Pixels) -> Pixels:
        """`pad_gutters` in place, which is quicker for many atlases of one layout."""
        flat = atlas.reshape(self.covered.size, -1, copy=False)
        flat[self._gutters[0]] = np.take(flat, self._gutters[1], axis=0)
        return atlas

    def to_atlas(self, values: Annotated[NDArray, "N ..."]) -> Pixels:
        """One value a texel, as a picture that is zero between islands."""
        atlas = np.zeros((self.covered.size, *values.shape[1:]), values.dtype)
        atlas[self.places] = values
        return atlas.reshape(*self.covered.shape, *values.shape[1:])


def map_texels(mesh: Mesh, width: int, height: int, page: int = 0) -> Texels:
    """Find the surface point under each texel of one atlas."""
    raster = rasterise_uvs(mesh, width, height, page)
    covered = raster.covered
    count = np.count_nonzero(covered)
    texels = Texels(
        covered,
        np.empty(count, np.int32),
        np.empty((count, 2), np.float32),
        np.zeros(len(mesh.triangles) + 1, np.int64),
    )
    flat = raster.triangle.ravel(), raster.barycentric.reshape(-1, 2)
    _group(*flat, texels.places, texels.barycentric, texels.starts)
    return texels


@kernel
def _group(
    nearest: Annotated[Integers, "H*W"],
    shares: Annotated[Floats, "H*W 2"],
    places: Indices,
    grouped: Annotated[Floats, "N 2"],
    starts: Annotated[Integers, "T+1"],
) -> None:
    """A counting sort. `starts` first holds each group's end, and is counted down to its start."""
    for place in range(len(nearest)):
        if nearest[place] >= 0:
            starts[nearest[place]] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    for place in range(len(nearest) - 1, -1, -1):
        index = nearest[place]
        if index >= 0:
            starts[index] -= 1
            slot = starts[index]
            places[slot] = place
            grouped[slot, 0] = shares[place, 0]
            grouped[slot, 1] = shares[place, 1]
