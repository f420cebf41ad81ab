"""The face as one flat map, in which the features of all people line up.

It is a sheet over the skin that also spans the eyes and the mouth, as in an active appearance
model (Cootes et al. 2001), so that irises and teeth are learned with the lids and lips around them.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Integers, Plane, Points2, Rgb, RgbFloat, Triangles
from closeup.face.morphable.model import HeadModel
from closeup.face.morphable.pose import HeadFit
from closeup.face.morphable.regions import Part
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import Raster, rasterise, rasterise_points, rasterise_uvs
from closeup.imaging.pictures import to_float

MAP_SIZE = 144  # texels, of about 1.2 mm in the middle of the face
_RIM = 10  # texels over which the map fades out


@dataclass(frozen=True, eq=False)
class Chart:
    """Some of the head's vertices, and where each lies in the map."""

    vertices: Annotated[Integers, "N"]
    triangles: Triangles  # into `vertices`
    places: Points2  # texels

    @cached_property
    def _flat(self) -> Raster:
        points = np.column_stack([self.places, np.ones(len(self.places))])
        return rasterise_points(points, self.triangles, MAP_SIZE, MAP_SIZE)

    @cached_property
    def cover(self) -> Plane:
        """1 on the face, falling to 0 at the sheet's rim."""
        covered = np.pad(self._flat.covered & self._flat.covered[:, ::-1], 1).view(np.uint8)
        depth = cv2.distanceTransform(covered, cv2.DIST_L2, 5)[1:-1, 1:-1]
        return np.clip((depth - 1) / _RIM, 0, 1)

    def spread(self, values: Annotated[Floats, "V"]) -> Plane:
        """Values at all of the head's vertices, as a map."""
        return self._flat.interpolate(values[self.vertices, None], self.triangles)[..., 0]

    def posed(self, model: HeadModel, fit: HeadFit) -> PosedChart:
        """The sheet on a fitted head."""
        points = model.points(fit.identity, fit.expression)
        facing = model.mesh(points).normals[self.vertices] @ fit.view_from_head[2]
        return PosedChart(self, Mesh(points[self.vertices], self.triangles), fit, facing)


@lru_cache(maxsize=2)
def atlas_places(chart: Chart, model: HeadModel, size: int) -> Annotated[Floats, "size size 2"]:
    """Where each texel of the head's atlas lies in the map; far outside it, if it is not face."""
    skin = model.parts == Part.SKIN
    uvs = np.zeros((len(model.mean), 2))
    uvs[model.triangles[skin]] = model.uvs[model.uv_triangles[skin]]
    sheet = Mesh(model.mean[chart.vertices], chart.triangles, uvs[chart.vertices], chart.triangles)
    raster = rasterise_uvs(sheet, size, size)
    return raster.interpolate(chart.places + MAP_SIZE, chart.triangles) - np.float32(MAP_SIZE)


@dataclass(frozen=True)
class PosedChart:
    """The sheet as one picture shows it."""

    chart: Chart
    mesh: Mesh
    fit: HeadFit
    facing: Annotated[Floats, "N"]  # the cosine between each normal and the camera

    def unwrap(self, picture: Rgb | Plane) -> tuple[RgbFloat, Plane]:
        """The picture as a map, and the cosine at which each texel faces the camera."""
        values = np.column_stack([self.fit.project(self.mesh.vertices), self.facing])
        layers = self.chart._flat.interpolate(values, self.mesh.triangles)
        x, y, facing = cv2.split(layers)
        inside = (x >= 0) & (y >= 0) & (x <= picture.shape[1] - 1) & (y <= len(picture) - 1)
        unwrapped = cv2.remap(to_float(picture), x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        return unwrapped, facing.clip(0) * inside

    def texels(self, size: int) -> tuple[Annotated[Floats, "size size 2"], Plane]:
        """The texel at each pixel of a square picture, and how far the sheet covers that pixel."""
        raster = rasterise(self.mesh, self.fit.camera(size, size))
        places = raster.interpolate(self.chart.places, self.mesh.triangles)
        # A fit is a millimetre or two off, so the outline itself is left to the picture.
        margin = self.fit.scale * 0.004
        inside = cv2.distanceTransform(raster.covered.view(np.uint8), cv2.DIST_L2, 3)
        cover = cv2.remap(self.chart.cover, places, None, cv2.INTER_LINEAR)
        return places, cover * np.clip(inside / margin - 0.25, 0, 1)
