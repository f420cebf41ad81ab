"""Whether a mesh, seen through a camera, lies on the performer in that camera's picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Grey, Layers, Rgb, Vector
from closeup.geometry.bake import View
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import look_up
from closeup.imaging.filters import blur
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize

_SIZE = 256
_SEARCH = 24  # pixels of the shrunk picture, each way
CHANCE = 0.45  # Another side of the same performer reaches this score at some shift.
_USABLE_SHIFT = 0.02  # of the performer's size: about as far as the alignment reaches


@dataclass(frozen=True)
class Fit:
    """How the mesh's edges, of outline and of texture, correlate with the picture's."""

    score: float  # from -1 to 1, at the best shift
    shift: tuple[float, float]  # from the mesh to the performer, in the picture's pixels
    size: int  # of the performer, in the picture's pixels

    @property
    def offset(self) -> float:
        return float(np.hypot(*self.shift))

    @property
    def usable(self) -> bool:
        """Whether the picture can be baked. A weak peak counts if it is just where it should be."""
        reach = max(3, _USABLE_SHIFT * self.size) / (1 if self.score > CHANCE else 2.5)
        return self.score > CHANCE / 2 and self.offset < reach


def measure_fit(mesh: Mesh, atlases: Sequence[Rgb], view: View) -> Fit | None:
    """The fit in a view that is cut to the mesh; None if the camera hardly sees the mesh."""
    size = max(view.camera.width, view.camera.height)
    if min(view.camera.width, view.camera.height) < 12:
        return None
    camera = view.camera.scaled(min(1, _SIZE / size))
    shape = camera.width, camera.height
    raster = rasterise(mesh, camera.scaled(2))
    if np.count_nonzero(raster.covered) < 200:
        return None
    # Depth in pixel widths makes the outline, and overlaps such as an arm on the chest, edges.
    nearest = raster.depth.min()
    depth = np.minimum((raster.depth / nearest - 1) * np.float32(camera.focal), 2 * _SIZE)
    outline = _edges(resize(depth, *shape)[..., None], faint=8)
    models = [outline]  # The outline alone, too, in case the atlas is only a placeholder.
    if atlases:
        colour = resize(to_float(look_up(mesh, atlases, raster)), *shape)
        models.append(np.where(_strength(outline)[..., None] > 0.2, outline, _edges(colour)))
    theirs = _edges(to_float(resize(view.picture, *shape)))
    theirs = np.pad(theirs, ((_SEARCH, _SEARCH), (_SEARCH, _SEARCH), (0, 0)))
    scores = np.max([_correlate(theirs, model) for model in models], axis=0)
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    peak = _peak(scores[row], int(column)), _peak(scores[:, column], int(row))
    x, y = (np.subtract(peak, _SEARCH) * size / max(shape)).tolist()
    return Fit(float(scores.max()), (x, y), size)


def _edges(picture: Layers, faint: float = 0.03) -> Annotated[NDArray[np.float32], "H W 2"]:
    """Each pixel's edge as a vector at twice its angle, so that light on dark equals dark on light.

    Its length nears 1 for any edge that is well over `faint`.
    """
    down, across = np.gradient(picture, axis=(0, 1))
    vectors = np.dstack([(across**2 - down**2).mean(axis=2), 2 * (across * down).mean(axis=2)])
    return blur(vectors / (_strength(vectors)[..., None] + np.float32(faint**2)), 0.8)


def _strength(edges: Annotated[NDArray, "H W 2"]) -> Grey:
    return np.hypot(edges[..., 0], edges[..., 1])


def _correlate(picture: Annotated[NDArray, "H W 2"], model: Annotated[NDArray, "H W 2"]) -> Grey:
    """Normalised correlation at each shift. Edges of the backdrop, far from ours, do not count."""
    near = blur((_strength(model) > 0.1).astype(np.float32), 1.0)
    energy = cv2.matchTemplate(_strength(picture) ** 2 + np.float32(0.01), near, cv2.TM_CCORR)
    products = cv2.matchTemplate(picture, model * near[..., None], cv2.TM_CCORR)
    return products / np.sqrt(np.maximum(energy * np.sum(near * _strength(model) ** 2), 1e-6))


def _peak(scores: Vector, best: int) -> float:
    """The top of the parabola through the best score and its neighbours."""
    if not 0 < best < len(scores) - 1:
        return best
    before, top, after = scores[best - 1 : best + 2]
    return best + 0.5 * float((after - before) / max(2 * top - before - after, 1e-9))
