"""Laying the appearance model's map over the head."""

import numpy as np
from scipy.spatial import Delaunay

from closeup.face.appearance.chart import MAP_SIZE, Chart
from closeup.face.morphable.model import HeadModel
from closeup.face.morphable.regions import Part

# Teeth need texels of their own, so the map is drawn with the lips parted.
_PARTED = {"jawOpen": 0.12, "mouthUpperUpLeft": 0.2, "mouthUpperUpRight": 0.2}
_BEHIND_THE_EYES = 0.07  # metres, to the point from which the face is projected
_AZIMUTH, _LOWEST, _HIGHEST = np.radians([78, -63, 38])
_MAGNIFICATION = 1.1  # tanh's argument at the sides: the middle of the face gets more texels


def make_chart(model: HeadModel) -> Chart:
    """The outer skin as seen from a point inside the head, triangulated across its openings."""
    expression = np.array([_PARTED.get(name, 0.0) for name in model.expression_names])
    mesh = model.mesh(model.points(np.zeros(len(model.identity)), expression))
    eyes = model.mean[model.landmark_vertices[36:48]].mean(axis=0)
    rays = mesh.vertices - eyes + (0, 0, _BEHIND_THE_EYES)
    # The nose is pressed flatter, or it would get few texels for lying far from that point.
    rays[:, 2] -= 0.65 * np.maximum(rays[:, 2] - _BEHIND_THE_EYES, 0)
    x, y, z = rays.T
    azimuth, elevation = np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))
    across = np.tanh(_MAGNIFICATION * azimuth / _AZIMUTH) / np.tanh(_MAGNIFICATION)
    down = (_HIGHEST + _LOWEST - 2 * elevation) / (_HIGHEST - _LOWEST)
    regions = model.regions
    chosen = np.isin(np.arange(len(x)), model.triangles[model.parts == Part.SKIN])
    chosen &= (np.abs(across) ** 3.5 + np.abs(down) ** 3.5 < 1.05) & (regions.neck < 0.6)
    chosen &= (regions.lid_distance > -1e-4) & (regions.lip_distance > -1e-4)
    chosen &= np.sum(mesh.normals * rays, axis=1) > 0.1 * np.linalg.norm(rays, axis=1)
    places = (np.column_stack([across, down])[chosen] + 1) * MAP_SIZE / 2 - 0.5
    triangles = Delaunay(places).simplices
    # Slivers along the hull would join points that are far apart on the head.
    corners = mesh.vertices[chosen][triangles]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    return Chart(
        np.flatnonzero(chosen).astype(np.int32),
        triangles[longest < 0.03].astype(np.int32),
        places.astype(np.float32),
    )
