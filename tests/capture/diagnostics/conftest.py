from dataclasses import replace

import cv2
import numpy as np
import pytest

from closeup import Scene, View
from closeup.capture.take.load import read_view
from closeup.geometry.camera import look_at
from closeup.geometry.mesh import Mesh
from closeup.geometry.render import render


@pytest.fixture(scope="session")
def studio(filmed):
    """The built-in performer in every second camera's whole picture."""
    take = filmed.take
    return replace(filmed.scene, views=[read_view(take.frames[0], c) for c in take.cameras[::2]])


@pytest.fixture(scope="session")
def relief():
    """A mottled, hilly wall in three views. Like a template's, the mesh's outline is no edge."""

    def wall(half):
        y, x = np.mgrid[-half:half:25j, -half:half:25j].reshape(2, -1)
        corner = (25 * np.arange(24)[:, None] + np.arange(24)).reshape(-1, 1)
        triangles = np.vstack([corner + step for step in ((0, 1, 26), (0, 26, 25))], dtype=np.int32)
        vertices = np.c_[x, y, 0.15 * np.sin(2 * x) * np.cos(2 * y)]
        return Mesh(vertices, triangles, np.c_[x, y] / 4.1 + 0.5, triangles)

    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(400, 400, 3)), (0, 0), 1.5)
    paint = (128 + 200 * noise).clip(0, 255).astype(np.uint8)
    cameras = [
        look_at((x, 0.3, 4), (0, 0, 0), width=256, height=256, focal=400, name=f"cam{n}")
        for n, x in enumerate((-1.2, 0, 1.3))
    ]
    views = [View(render(wall(2), paint, c, supersample=2)[0].astype(np.uint8), c) for c in cameras]
    return Scene(wall(1), views=views)


@pytest.fixture(scope="session")
def with_cameras():
    """A scene whose views, by number, have other cameras."""
    return lambda scene, cameras: replace(
        scene,
        views=[replace(v, camera=cameras.get(n, v.camera)) for n, v in enumerate(scene.views)],
    )
