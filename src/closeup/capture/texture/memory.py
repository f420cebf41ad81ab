"""What the key frames saw of a tracked mesh, for the parts that are hidden in another frame."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from closeup.capture.colour.table import Luts, Memory
from closeup.capture.scene import Scene
from closeup.capture.texture.consensus import fitting_retexturer
from closeup.capture.texture.correction import corrected_views
from closeup.capture.texture.retexture import Retexturer
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import to_uint8


def remember(scenes: Sequence[Scene], tables: Luts) -> Memory | None:
    """None unless these key frames share their triangles and UVs, and have no atlas to use."""
    if len(scenes) < 2 or len({layout_of(scene.mesh) for scene in scenes}) > 1:
        return None
    if scenes[0].atlases and tables.atlas_is_true:
        return None
    pages = None
    for scene in scenes:
        if views := corrected_views(scene, tables):
            baker = (
                Retexturer(scene.mesh, pages) if pages else fitting_retexturer(scene.mesh, views)
            )
            pages = baker.bake(views, pages)
    return Memory(layout_of(scenes[0].mesh), to_uint8(np.stack(pages))) if pages else None


def layout_of(mesh: Mesh) -> int:
    """A checksum that is the same for meshes whose texels mean the same places on the body."""
    triangles = np.ascontiguousarray(mesh.triangles, np.int32)
    return crc32(mesh.uv_corners().astype(np.float32).tobytes(), crc32(triangles.tobytes()))
