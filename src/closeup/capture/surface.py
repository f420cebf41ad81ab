"""Points spread evenly over a mesh, and the colour that each camera gives them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from closeup.arrays import Floats, Pixels, Points2, Vector
from closeup.geometry.mesh import Mesh
from closeup.geometry.visibility import Visibility


@dataclass(frozen=True)
class SurfacePoints:
    """Seeded random points, each standing for the same area."""

    corners: Annotated[NDArray[np.int32], "N 3"]  # into the mesh's vertices
    shares: Annotated[NDArray[np.float64], "N 3"]

    def blend(self, values: Annotated[NDArray, "V ..."]) -> Annotated[Floats, "N ..."]:
        """Values at the vertices to values at the points."""
        return np.einsum("nc,nc...->n...", self.shares, values[self.corners])

    def seen_in(self, visibility: Visibility) -> tuple[Points2, Vector]:
        """Each point's pixel, and how well it is seen there, from 0 to 1."""
        pixels, trust = visibility.sees(self.blend(visibility.mesh.vertices))
        return pixels, trust * self.blend(visibility.facing)


def scatter(mesh: Mesh, count: int) -> SurfacePoints:
    """`count` points on the mesh."""
    random = np.random.default_rng(0)
    areas = np.linalg.norm(mesh.area_vectors, axis=1)
    chosen = random.choice(len(areas), count, p=areas / areas.sum())
    return SurfacePoints(mesh.triangles[chosen], random.dirichlet((1, 1, 1), count))


def sample(picture: Pixels, pixels: Points2) -> Annotated[NDArray, "N C"]:
    """A picture at pixels, bilinearly."""
    planes = np.atleast_3d(picture).transpose(2, 0, 1)
    places = pixels.T[::-1]
    return np.stack([map_coordinates(p, places, order=1, mode="nearest") for p in planes], axis=1)
