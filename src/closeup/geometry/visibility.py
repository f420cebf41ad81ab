"""What one camera sees of a mesh, and how far each part of it can be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import Raster, rasterise

DEPTH_SLACK = 4.0  # pixel widths: a surface this far behind the nearest one still counts as seen
_OCCLUSION_STEP = 12.0  # pixel widths of depth between neighbours: steeper than 85 degrees
_GRAZING = 0.1  # the cosine below which a view tells nothing


@dataclass(frozen=True)
class Sight:
    """A mesh in one camera."""

    mesh: Mesh
    camera: Camera
    raster: Raster
    points: NDArray[np.float64]  # (V, 3): pixel x, pixel y, depth
    facing: NDArray[np.float64]  # (V,), 1 square on and 0 at a grazing angle or from behind
    trust: NDArray[np.float32]  # (H, W), 0 at outlines and outside the mask, rising to 1

    def sees(self, points: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """The pixels (N, 2) of points on the mesh, and the trust there; 0 where hidden."""
        x, y, depth = np.nan_to_num(self.camera.project_with_depth(points), nan=-1).T
        row = np.clip(np.rint(y), 0, self.camera.height - 1).astype(int)
        column = np.clip(np.rint(x), 0, self.camera.width - 1).astype(int)
        inside = (abs(row - y) <= 0.5) & (abs(column - x) <= 0.5)
        nearest = self.raster.depth[row, column] * (1 + DEPTH_SLACK / self.camera.focal)
        return np.stack([x, y], axis=1), self.trust[row, column] * (inside & (depth <= nearest))


def look(
    mesh: Mesh,
    camera: Camera,
    mask: NDArray[np.bool_] | None = None,
    *,
    erode: float = 1.0,
    feather: float = 3.0,
) -> Sight:
    """Rasterise a mesh and find its outlines, where a pixel may mix two surfaces.

    Trust is zero within `erode` pixels of an outline or of the mask's edge, and full `feather`
    pixels further in.
    """
    raster = rasterise(mesh, camera)
    square = np.ones((3, 3), np.uint8)
    farthest = cv2.dilate(raster.depth, square) / np.float32(1 + _OCCLUSION_STEP / camera.focal)
    smooth = (farthest <= cv2.erode(raster.depth, square)) & raster.covered
    if mask is not None:
        smooth &= mask
    # The outline's own pixels are at distance 0, and they are the first to be eroded.
    distance = cv2.distanceTransform(smooth.view(np.uint8), cv2.DIST_L2, 3)
    trust: NDArray = np.clip((np.minimum(distance, 1e4) - max(erode - 1, 0)) / feather, 0, 1)
    points = camera.project_with_depth(mesh.vertices)
    return Sight(mesh, camera, raster, points, _facing(mesh, camera, raster), trust)


def _facing(mesh: Mesh, camera: Camera, raster: Raster) -> NDArray[np.float64]:
    rays = camera.centre - mesh.vertices
    cosine = np.einsum("vi,vi->v", mesh.normals, rays) / np.linalg.norm(rays, axis=1)
    # Mirrored exports wind their triangles the other way: outside is the side that is seen.
    seen = raster.triangle[::4, ::4]
    if cosine[mesh.triangles[seen[seen >= 0], 0]].sum() < 0:
        cosine = -cosine
    return np.clip((cosine - _GRAZING) / (1 - _GRAZING), 0, 1)
