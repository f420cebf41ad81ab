import cv2
import numpy as np
import pytest

from closeup.capture.take.matte import cut_out
from closeup.geometry.orbit import orbit_camera
from closeup.geometry.render import render
from closeup.imaging.pictures import to_float, to_uint8

SIZE = 400
Y, X = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j][..., None]
SHADOW = 1 - 0.3 * np.exp(-((X / 0.35) ** 2) - ((Y - 0.85) / 0.08) ** 2)
BACKDROPS = {
    "white": np.ones(3),
    "black": np.zeros(3),
    "green with a vignette": (0.2, 0.7, 0.3) * (1 - 0.15 * (X**2 + Y**2)),
    "grey with a floor and a shadow": np.where(Y > 0.5, 0.62, 0.75) * SHADOW * np.ones(3),
}


@pytest.mark.parametrize("backdrop", BACKDROPS)
def test_the_performer_is_cut_from_a_plain_backdrop(filmed, backdrop):
    camera = orbit_camera(filmed.scene.mesh, filmed.up, 20, SIZE)
    rgb, alpha = render(filmed.scene.mesh, to_float(filmed.atlas), camera, supersample=2)
    noise = np.random.default_rng(0).normal(0, 0.008, rgb.shape)
    found = cut_out(to_uint8(rgb + (1 - alpha[..., None]) * BACKDROPS[backdrop] + noise))
    true = alpha > 0.5
    assert (found & true).sum() / (found | true).sum() > 0.93


def test_an_empty_or_busy_picture_has_no_performer():
    assert cut_out(np.full((200, 200, 3), 128, np.uint8)) is None
    clutter = np.random.default_rng(0).integers(0, 256, (25, 25, 3), np.uint8)
    assert cut_out(cv2.resize(clutter, (200, 200))) is None
