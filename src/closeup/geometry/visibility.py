"""What one camera sees of a mesh, and how much each pixel of that view counts."""

from dataclasses import dataclass
from typing import Annotated, Any

import cv2
import numpy as np

from closeup.arrays import Elementwise, Floats, Mask, Plane, Points2, Points3, Vector
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import Raster, rasterise

_DEPTH_SLACK = 4.0  # pixel widths: a surface this far behind the nearest still counts as seen
_OCCLUSION_STEP = 12.0  # pixel widths of depth between neighbours: steeper than 85 degrees
_GRAZING = 0.1  # the cosine below which a view tells nothing


@dataclass(frozen=True)
class Visibility:
    """A mesh in one camera."""

    mesh: Mesh
    camera: Camera
    raster: Raster
    points: Annotated[Floats, "V 3"]  # pixel x, pixel y, depth
    facing: Annotated[Floats, "V"]  # 1 square on and 0 at a grazing angle or from behind
    weight: Plane  # 0 at outlines and outside the mask, rising to 1

    def sees(self, points: Points3) -> tuple[Points2, Vector]:
        """The pixels of points on the mesh, and the weight there; 0 where hidden."""
        x, y, depth = np.nan_to_num(self.camera.project_with_depth(points), nan=-1).T
        row = np.clip(np.rint(y), 0, self.camera.height - 1).astype(int)
        column = np.clip(np.rint(x), 0, self.camera.width - 1).astype(int)
        inside = (abs(row - y) <= 0.5) & (abs(column - x) <= 0.5)
        shown = unoccluded(depth, self.raster.depth[row, column], self.camera.focal)
        return np.stack([x, y], axis=1), self.weight[row, column] * (inside & shown)


def unoccluded[Depth: (float, Elementwise)](depth: Depth, nearest: Depth, focal: float) -> Any:
    """The depth test, for arrays or, once compiled, for one texel."""
    return depth <= nearest * (1 + _DEPTH_SLACK / focal)


def find_visibility(
    mesh: Mesh,
    camera: Camera,
    mask: Mask | None = None,
    *,
    erode: float = 1.0,
    feather: float = 3.0,
) -> Visibility:
    """Rasterise a mesh and find its outlines, where a pixel may mix two surfaces.

    The weight is zero within `erode` pixels of an outline or of the mask's edge, and full `feather`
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
    weight: Plane = np.clip((np.minimum(distance, 1e4) - max(erode - 1, 0)) / feather, 0, 1)
    points = camera.project_with_depth(mesh.vertices)
    facing = np.clip((cosines(mesh, camera, raster) - _GRAZING) / (1 - _GRAZING), 0, 1)
    return Visibility(mesh, camera, raster, points, facing, weight)


def cosines(mesh: Mesh, camera: Camera, raster: Raster) -> Annotated[Floats, "V"]:
    """Between each vertex's outward normal and its ray to the camera."""
    rays = camera.centre - mesh.vertices
    cosine = np.einsum("vi,vi->v", mesh.normals, rays) / np.linalg.norm(rays, axis=1)
    # Mirrored exports wind their triangles the other way: outside is the side that is seen.
    seen = raster.triangle[::4, ::4]
    return -cosine if cosine[mesh.triangles[seen[seen >= 0], 0]].sum() < 0 else cosine
