"""The one rasteriser: which triangle lies at each pixel centre, from a camera or in UV space."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Integers, LayersFloat, Mask, Plane, Triangles
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import in_bands, kernel


@dataclass(frozen=True)
class Raster:
    """The nearest triangle at each pixel centre."""

    triangle: Annotated[NDArray[np.int32], "H W"]  # -1 where there is none
    barycentric: Annotated[NDArray[np.float32], "H W 2"]
    """Perspective-correct shares of corners 1 and 2."""
    depth: Plane  # along the optical axis; infinite where there is none

    @property
    def covered(self) -> Mask:
        return self.triangle >= 0

    def interpolate(self, values: Annotated[NDArray, "V C"], triangles: Triangles) -> LayersFloat:
        """Values at vertices to a picture, zero where nothing is covered."""
        return self.interpolate_corners(np.asarray(values, np.float32)[triangles])

    def interpolate_corners(self, corners: Annotated[NDArray, "T 3 C"]) -> LayersFloat:
        """Values at each triangle's corners to a picture."""
        picture = np.zeros((*self.triangle.shape, corners.shape[2]), np.float32)
        arguments = self.triangle, self.barycentric, np.ascontiguousarray(corners, np.float32)
        in_bands(_interpolate, len(picture), *arguments, picture, work=self.triangle.size // 4)
        return picture


def rasterise(mesh: Mesh, camera: Camera) -> Raster:
    """The mesh as a camera sees it. Both sides of a triangle are drawn.

    Lens distortion moves the vertices, and edges stay straight between them. A triangle that
    reaches behind the camera is left out.
    """
    points = camera.project_with_depth(mesh.vertices)
    return rasterise_points(points, mesh.triangles, camera.width, camera.height)


def rasterise_uvs(mesh: Mesh, width: int, height: int, page: int = 0) -> Raster:
    """The mesh laid out on one of its atlases. Where UVs overlap, one triangle wins."""
    u, v = mesh.uv_corners().reshape(-1, 2).T
    depth = np.where(mesh.on_page(page).repeat(3), 1.0, np.nan)
    points = np.stack([u * width - 0.5, (1 - v) * height - 0.5, depth], axis=1)
    return rasterise_points(points, np.arange(len(points)).reshape(-1, 3), width, height)


def rasterise_points(
    points: Annotated[Floats, "V 3"], triangles: Annotated[Integers, "T 3"], width: int, height: int
) -> Raster:
    """Triangles over rows of pixel x, pixel y and depth. Those with a NaN are left out."""
    raster = Raster(
        np.full((height, width), -1, np.int32),
        np.zeros((height, width, 2), np.float32),
        np.full((height, width), np.inf, np.float32),
    )
    mesh = np.ascontiguousarray(points, np.float64), np.ascontiguousarray(triangles, np.int32)
    buffers = raster.triangle, raster.barycentric, raster.depth
    in_bands(_draw, height, *mesh, *buffers, work=width * height // 4)
    return raster


@kernel
def _draw(
    first: int,
    end: int,
    points: Annotated[Floats, "V 3"],
    triangles: Triangles,
    nearest: Annotated[Integers, "H W"],
    barycentric: Annotated[Floats, "H W 2"],
    depth: Plane,
) -> None:
    slack = -1e-9  # so that rounding opens no crack along a shared edge
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        y0, y1, y2 = points[a, 1], points[b, 1], points[c, 1]
        top = max(np.ceil(min(y0, min(y1, y2))), float(first))
        bottom = min(np.floor(max(y0, max(y1, y2))), end - 1.0)
        if not top <= bottom:
            continue
        x0, x1, x2 = points[a, 0], points[b, 0], points[c, 0]
        left = max(np.ceil(min(x0, min(x1, x2))), 0.0)
        right = min(np.floor(max(x0, max(x1, x2))), depth.shape[1] - 1.0)
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        near0, near1, near2 = 1 / points[a, 2], 1 / points[b, 2], 1 / points[c, 2]
        if not (left <= right and abs(area) > 1e-12 and near0 > 0 and near1 > 0 and near2 > 0):
            continue
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                share1 = ((x - x0) * (y2 - y0) - (x2 - x0) * (y - y0)) / area
                share2 = ((x1 - x0) * (y - y0) - (x - x0) * (y1 - y0)) / area
                share0 = 1 - share1 - share2
                if share0 < slack or share1 < slack or share2 < slack:
                    continue
                z = 1 / (share0 * near0 + share1 * near1 + share2 * near2)
                if z < depth[y, x]:
                    depth[y, x] = z
                    nearest[y, x] = index
                    barycentric[y, x, 0] = share1 * near1 * z
                    barycentric[y, x, 1] = share2 * near2 * z


@kernel
def _interpolate(
    first: int,
    end: int,
    nearest: Annotated[Integers, "H W"],
    barycentric: Annotated[Floats, "H W 2"],
    corners: Annotated[NDArray, "T 3 C"],
    out: LayersFloat,
) -> None:
    for y in range(first, end):
        for x in range(nearest.shape[1]):
            index = nearest[y, x]
            if index < 0:
                continue
            for channel in range(out.shape[2]):
                origin = corners[index, 0, channel]
                out[y, x, channel] = (
                    origin
                    + barycentric[y, x, 0] * (corners[index, 1, channel] - origin)
                    + barycentric[y, x, 1] * (corners[index, 2, channel] - origin)
                )
