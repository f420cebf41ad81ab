"""How light falls on the mean head: sun, sky and floodlights, with the shadows that they cast."""

from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Plane, Points3, Vector3
from closeup.face.appearance.albedo_prior import MODE_SIZE
from closeup.face.appearance.atlas import COARSE, atlas_layout, blurred, mirrored, resized
from closeup.face.morphable.model import HeadModel
from closeup.geometry.camera import look_at
from closeup.geometry.fill import pad_gutters
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise, rasterise_uvs

_DIRECTIONS, _SCENES, _MODES = 160, 500, 28
_GAMMA = 2.2
_PEAK = 0.13, (0.095, 0.065)  # metres; a cap's: how far forward it is centred, and its radii
_PEAK_HEIGHTS = np.linspace(0.062, 0.095, 6)


def simulate_light(model: HeadModel) -> tuple[Annotated[Floats, "J H W"], Plane]:
    """The main modes of log shading over random scenes, and the ambient occlusion."""
    mesh, rng = model.mesh(model.mean), np.random.default_rng(0)
    raster, layout = rasterise_uvs(mesh, COARSE, COARSE), atlas_layout(model)
    surface = raster.interpolate(np.hstack([mesh.vertices, mesh.normals]), mesh.triangles)
    points, normals = np.hsplit(pad_gutters(surface, layout.skin, COARSE).reshape(-1, 6), 2)
    turns = np.arange(_DIRECTIONS) * np.pi * (3 - 5**0.5)
    up = np.linspace(-0.99, 0.99, _DIRECTIONS)
    flat = np.sqrt(1 - up**2)
    directions = np.column_stack([flat * np.sin(turns), up, flat * np.cos(turns)])
    facing = np.maximum(directions @ normals.T, 0).astype(np.float32)
    lit = facing * [_unshadowed(mesh, points + 0.001 * normals, one) for one in directions]
    occlusion = blurred((lit.sum(axis=0) / facing.sum(axis=0)).reshape(COARSE, COARSE), 1)
    occlusion = (occlusion + mirrored(occlusion)) / 2
    occlusion[round(layout.strip * COARSE) :] = 1

    caps = [
        np.array([_clear_of_peak(points, one, height) for one in directions])
        for height in _PEAK_HEIGHTS
    ]
    sky = lit.sum(axis=0) + 0.02 * _DIRECTIONS
    shadings = []
    for number in range(_SCENES):
        if number % 20 == 0:
            # A quarter of the heads wear a cap.
            reaching = lit if number % 80 else lit * caps[number // 80 % len(caps)]
        lamps = rng.uniform(0.3, 1) + rng.uniform(0, 0.3) * directions[:, 1]  # sky and ground
        for _ in range(rng.integers(1, 4)):
            lamp = rng.normal((0, 0.6, 0.6), (0.7, 0.45, 0.6))
            beam = np.exp(rng.uniform(3, 40) * directions @ (lamp / np.linalg.norm(lamp)))
            lamps = lamps + beam / beam.sum() * _DIRECTIONS * rng.lognormal(-0.5, 1)
        irradiance = lamps.astype(np.float32) @ reaching
        # The prior's mean keeps the dark of creases, so light is taken against a plain sky's.
        shading = np.log((irradiance + 0.02 * lamps.sum()) / sky)
        shading = shading.reshape(COARSE, COARSE) / _GAMMA
        shadings.append(resized(shading - np.average(shading, weights=layout.face), MODE_SIZE))
    scenes = np.reshape(shadings, (_SCENES, -1))
    emphasised = scenes * resized(0.2 + layout.face * layout.skin, MODE_SIZE).ravel()
    _, mixes = np.linalg.eigh(emphasised @ emphasised.T)
    modes = mixes[:, ::-1][:, :_MODES].T @ scenes / _SCENES**0.5
    return modes.reshape(_MODES, MODE_SIZE, MODE_SIZE).astype(np.float32), occlusion


def _unshadowed(mesh: Mesh, points: Points3, direction: Vector3) -> Annotated[Floats, "N"]:
    """By a shadow map."""
    camera = look_at(10 * direction, (0, 0, 0), width=384, height=384, focal=10_000)
    x, y, depth = camera.project_with_depth(points).T
    nearest = rasterise(mesh, camera).depth[y.round().astype(int), x.round().astype(int)]
    return depth < nearest + 0.001


def _clear_of_peak(points: Points3, direction: Vector3, height: float) -> Annotated[Floats, "N"]:
    middle, radii = np.array([0, height, _PEAK[0]]), _PEAK[1]
    reach = (middle[1] - points[:, 1]) / direction[1]
    hit = points + reach[:, None] * direction - middle
    return (reach < 0) | (np.hypot(*(hit[:, ::2] / radii).T) > 1)
