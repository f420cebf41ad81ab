"""The one baker: pictures from any number of cameras onto a mesh's atlas.

Broad colour is averaged over every view that sees a texel, which hides seams and glints. Detail
comes from the views that see it best, which keeps it sharp when the mesh is slightly off.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Indices, Integers, Mask, Plane, Rgb, RgbFloat, Triangles
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import in_bands, kernel
from closeup.geometry.texels import Texels
from closeup.geometry.visibility import Visibility, find_visibility, unoccluded
from closeup.imaging.filters import masked_blur

_MIDDLE_OF_RANGE = np.float32(2**20)  # so that high powers of small weights fit in a float32
_unoccluded: Callable[..., bool] = kernel(unoccluded)


@dataclass(frozen=True)
class View:
    """A picture, its camera, and optionally where it shows the subject."""

    picture: Rgb
    camera: Camera
    mask: Mask | None = None
    weight: Plane | None = None  # how far each part is to be believed, from 0 to 1, at any size


@dataclass(frozen=True)
class Bands:
    """Where broad colour ends and detail begins, and how much each favours the best view."""

    sigma: float = 6.0  # pixels
    broad_power: int = 1  # of how squarely a view sees the surface
    detail_power: int = 3  # of its pixels on a unit of the surface


@dataclass(frozen=True)
class Baked:
    """An atlas with its gutters and unseen texels still zero: see `closeup.geometry.fill`."""

    colour: RgbFloat
    weight: Plane  # 0 unseen, 1 for each view that sees it square on


def bake(
    mesh: Mesh, views: Iterable[View], texels: Texels, *, erode: float = 1.0, feather: float = 3.0
) -> Baked:
    """Project pictures onto the atlas that `texels` maps. `erode` and `feather` are in pixels."""
    baker = Baker(texels)
    for view in views:
        baker.add(
            find_visibility(mesh, view.camera, view.mask, erode=erode, feather=feather),
            view.picture,
        )
    return baker.result()


class Baker:
    """Takes one view at a time, so that memory does not grow with the number of cameras."""

    def __init__(self, texels: Texels, bands: Bands | None = None) -> None:
        self._texels, self._bands = texels, bands or Bands()
        self._sums = np.zeros((len(texels.places), 8), np.float32)  # RGB and weight, in two bands
        self._first_resolution = 0.0

    def add(self, visibility: Visibility, picture: RgbFloat) -> None:
        """Add the picture that the camera of `visibility` took."""
        bands = split_bands(np.asarray(picture, np.float32), visibility.weight, self._bands.sigma)
        self.add_bands(visibility, *bands)

    def add_bands(self, visibility: Visibility, broad: RgbFloat, detail: RgbFloat | None) -> None:
        """Add a picture that `split_bands` has taken apart, or a whole one as the broad band."""
        depths = visibility.points[visibility.facing > 0, 2]
        if not (depths > 0).any() or min(visibility.weight.shape) < 2:
            return
        resolution = visibility.camera.focal / float(np.median(depths[depths > 0]))
        self._first_resolution = self._first_resolution or resolution
        texels = self._texels
        in_bands(
            _gather,
            len(texels.starts) - 1,
            (texels.starts, texels.barycentric),
            np.ascontiguousarray(visibility.mesh.triangles, np.int32),
            np.column_stack([visibility.points, visibility.facing]).astype(np.float32),
            (
                visibility.raster.depth,
                visibility.weight,
                broad,
                broad if detail is None else detail,
            ),
            (self._bands.broad_power, 0 if detail is None else self._bands.detail_power),
            np.float32(visibility.camera.focal),
            np.float32(visibility.camera.focal / self._first_resolution),
            self._sums,
            work=len(texels.places),
        )

    def result(self) -> Baked:
        """The blend of the views so far."""
        shape = self._texels.covered.shape
        baked = Baked(np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32))
        outputs = baked.colour.reshape(-1, 3), baked.weight.reshape(-1)
        count = len(self._sums)
        in_bands(_blend, count, self._sums, self._texels.places, *outputs, work=count)
        return baked


def split_bands(picture: RgbFloat, weight: Plane, sigma: float) -> tuple[RgbFloat, RgbFloat]:
    """Broad colour, which takes nothing from pixels of no weight, and the detail left over."""
    broad = masked_blur(picture, weight, sigma, max(1, int(sigma / 1.5)))
    return broad, np.ascontiguousarray(picture - broad)


@kernel
def _gather(
    first: int,
    end: int,
    texels: tuple[Annotated[Integers, "T+1"], Annotated[Floats, "N 2"]],
    triangles: Triangles,
    points: Annotated[Floats, "V 4"],
    layers: tuple[Plane, Plane, RgbFloat, RgbFloat],
    powers: tuple[int, int],
    focal: float,
    zoom: float,
    sums: Annotated[Floats, "N 8"],
) -> None:
    starts, barycentric = texels
    depth, view_weight, broad, detail = layers
    one = np.float32(1)
    for index in range(first, end):
        a, b, c = (
            _corner(points, triangles[index, 0]),
            _corner(points, triangles[index, 1]),
            _corner(points, triangles[index, 2]),
        )
        if a[3] + b[3] + c[3] <= 0:
            continue
        # Unsigned indices spare Numba's check for negative ones.
        for texel in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):
            share1, share2 = barycentric[texel, 0], barycentric[texel, 1]
            share0 = one - share1 - share2
            z0, z1, z2 = share0 * a[2], share1 * b[2], share2 * c[2]
            z = z0 + z1 + z2
            x = (z0 * a[0] + z1 * b[0] + z2 * c[0]) / z
            y = (z0 * a[1] + z1 * b[1] + z2 * c[1]) / z
            if not (x >= 0 and y >= 0 and x < depth.shape[1] - 1 and y < depth.shape[0] - 1):
                continue
            i, j = np.uint64(np.int32(y)), np.uint64(np.int32(x))
            i1, j1 = i + np.uint64(1), j + np.uint64(1)
            down, right = y - np.float32(i), x - np.float32(j)
            if not _unoccluded(z, depth[i1 if down > 0.5 else i, j1 if right > 0.5 else j], focal):
                continue
            w11 = down * right
            w10, w01 = down - w11, right - w11
            w00 = one - down - w01
            facing = share0 * a[3] + share1 * b[3] + share2 * c[3]
            weight = facing * (
                w00 * view_weight[i, j]
                + w01 * view_weight[i, j1]
                + w10 * view_weight[i1, j]
                + w11 * view_weight[i1, j1]
            )
            if weight < 1e-3:
                continue
            # Pixels on a unit of surface go as the cosine times the square of the resolution.
            density, sharp = weight * (zoom / z) * (zoom / z), _MIDDLE_OF_RANGE
            for _ in range(powers[0] - 1):
                weight *= facing
            sums[texel, 3] += weight
            for k in range(3):
                sums[texel, k] += weight * (
                    w00 * broad[i, j, k]
                    + w01 * broad[i, j1, k]
                    + w10 * broad[i1, j, k]
                    + w11 * broad[i1, j1, k]
                )
            if not powers[1]:
                continue
            for _ in range(powers[1]):
                sharp *= density
            sums[texel, 7] += sharp
            for k in range(3):
                sums[texel, 4 + k] += sharp * (
                    w00 * detail[i, j, k]
                    + w01 * detail[i, j1, k]
                    + w10 * detail[i1, j, k]
                    + w11 * detail[i1, j1, k]
                )


@kernel
def _corner(points: Annotated[Floats, "V 4"], vertex: int) -> tuple[float, float, float, float]:
    return points[vertex, 0], points[vertex, 1], points[vertex, 2], points[vertex, 3]


@kernel
def _blend(
    first: int,
    end: int,
    sums: Annotated[Floats, "N 8"],
    places: Indices,
    colour: Annotated[Floats, "H*W 3"],
    weight: Annotated[Floats, "H*W"],
) -> None:
    for texel in range(first, end):
        if sums[texel, 3] > 0:
            weight[places[texel]] = sums[texel, 3]
            sharp = max(sums[texel, 7], np.float32(1e-35))
            for k in range(3):
                colour[places[texel], k] = (
                    sums[texel, k] / sums[texel, 3] + sums[texel, 4 + k] / sharp
                )
