"""Which texels of an atlas a mesh uses, and what stands in for the others."""

from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Integers, Mask, Rgb
from closeup.geometry.fill import pad_gutters
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise_uvs
from closeup.imaging.sparse_tiles import grown


def island_mask(mesh: Mesh, width: int, height: int, page: int = 0) -> Mask:
    """The texels of one atlas that lie on the mesh. The rest is gutter."""
    on_page, corners = mesh.on_page(page), mesh.uv_corners()
    if on_page.any() and (corners[on_page].min() < -0.01 or corners[on_page].max() > 1.01):
        return np.ones((height, width), bool)  # The texture repeats.
    raster = rasterise_uvs(mesh, width, height, page)
    covered, island = raster.covered, _islands(corners)
    # A part too small or thin to hold a texel's centre still has a colour to keep.
    u, v = corners.mean(axis=1).T
    rows = ((1 - v) * height).astype(int).clip(0, height - 1)
    columns = (u * width).astype(int).clip(0, width - 1)
    drawn = np.bincount(raster.triangle[covered], minlength=len(island))
    missed = (np.bincount(island, drawn)[island] == 0) | ~grown(covered, 1)[rows, columns]
    covered[rows[missed & on_page], columns[missed & on_page]] = True
    return covered


def continue_islands(rgb: Rgb, covered: Mask) -> Rgb:
    """A copy in which all of the gutter has colours taken from the islands alone."""
    reached = grown(covered, 1)
    ring = np.flatnonzero(reached & ~covered)
    # A mean for the first ring: copies of the nearest texel make steps, which get sharpened.
    sums, weights = (
        cv2.GaussianBlur(layer.astype(np.float32), (3, 3), 0.6).reshape(covered.size, -1)[ring]
        for layer in (cv2.copyTo(rgb, covered.astype(np.uint8)), covered)
    )
    filled = np.array(rgb, order="C")
    filled.reshape(-1, 3)[ring] = sums / weights + (0 if rgb.dtype.kind == "f" else 0.5)
    return pad_gutters(filled, reached, np.inf)


def _islands(corners: Annotated[Floats, "T 3 2"]) -> Annotated[Integers, "T"]:
    """Each triangle's island. Corners are joined by value, as some formats repeat their UVs."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    places, index = np.unique((corners @ [1, 1j]).ravel(), return_inverse=True)
    index = index.reshape(-1, 3)
    edges = index[:, :2].ravel(), index[:, 1:].ravel()
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(len(places), len(places)))
    return connected_components(graph, directed=False)[1][index[:, 0]]
