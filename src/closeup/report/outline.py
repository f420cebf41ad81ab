"""A mesh drawn over a camera's picture."""

import numpy as np

from closeup.arrays import Rgb8
from closeup.capture.scene import shrink_view
from closeup.geometry.bake import View
from closeup.geometry.mesh import Mesh
from closeup.geometry.visibility import find_visibility
from closeup.imaging.pictures import to_uint8

_SIZE = 1280
_INK = np.array([255, 0, 200])


def mesh_over_picture(mesh: Mesh, view: View) -> Rgb8:
    """The picture with the mesh tinted, and its outlines and overlaps drawn as lines."""
    small = shrink_view(View(view.picture, view.camera), _SIZE / max(view.picture.shape[:2]))
    visibility = find_visibility(mesh, small.camera, feather=2)
    cover = (visibility.raster.covered * np.maximum(1 - visibility.weight, 0.12))[..., None]
    return (to_uint8(small.picture) * (1 - cover) + _INK * cover).astype(np.uint8)
