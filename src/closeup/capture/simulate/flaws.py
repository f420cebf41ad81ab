"""What real takes have and an ideal studio lacks: wrong meshes, rough masks and few colours."""

from dataclasses import replace

import cv2
import numpy as np

from closeup.arrays import Mask, Rgb8
from closeup.geometry.mesh import Mesh
from closeup.imaging.filters import blur, grey
from closeup.imaging.pictures import to_float, to_uint8

_WAVES = 24
_BUMPS_ACROSS = 6  # over the mesh's longest side


def misshapen(mesh: Mesh, error: float, random: np.random.Generator) -> Mesh:
    """The surface moved along its normals by smooth bumps, of RMS `error` in the mesh's units.

    Like a visual hull, it is more often too fat than too thin.
    """
    if not error:
        return mesh
    frequency = 2 * np.pi * _BUMPS_ACROSS / np.ptp(mesh.vertices, axis=0).max()
    phases = mesh.vertices @ random.normal(0, frequency / np.sqrt(3), (3, _WAVES))
    bumps = np.sin(phases + random.uniform(0, 2 * np.pi, _WAVES)).sum(axis=1)
    depth = error * (0.6 + 0.8 * bumps / bumps.std())
    # Vertices that share a place move together, or the seams would open.
    normals = replace(mesh, triangles=mesh.welded_triangles.astype(np.int32)).normals
    moved = np.array(mesh.vertices)
    moved[mesh.triangles] += depth[mesh.triangles, None] * normals[mesh.welded_triangles]
    return replace(mesh, vertices=moved)


def roughened(mask: Mask, error: float, random: np.random.Generator) -> Mask:
    """The mask with an edge that wanders by about `error` pixels, mostly outwards."""
    if not error:
        return mask
    inside, outside = (
        cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 3) for m in (mask, ~mask)
    )
    wander = blur(random.standard_normal(mask.shape, np.float32), 3 * error)
    return outside - inside < error * (0.6 + 0.8 * wander / wander.std())


def narrowed(atlas: Rgb8, share: float) -> Rgb8:
    """The atlas with that share of its brightness, and of the saturation that is then left."""
    if share == 1:
        return atlas
    colours = share * to_float(atlas)
    luma = grey(colours)[..., None]
    return to_uint8(luma + share * (colours - luma))
