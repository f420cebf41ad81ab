import cv2
import numpy as np
import pytest
from skimage import data

from closeup.capture.take.matte import cut_out
from closeup.capture.take.person import Person, choose_mask
from closeup.capture.take.stills import find_performer
from closeup.geometry.orbit import orbit_camera
from closeup.geometry.render import render
from closeup.imaging.pictures import Picture, to_float, to_uint8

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


def before(filmed, backdrop, degrees=20):
    """The performer before a picture, and the true mask."""
    camera = orbit_camera(filmed.scene.mesh, filmed.up, degrees, SIZE)
    rgb, alpha = render(filmed.scene.mesh, to_float(filmed.atlas), camera, supersample=2)
    backdrop = to_float(cv2.resize(backdrop, (SIZE, SIZE), interpolation=cv2.INTER_AREA))
    return Picture(to_uint8(rgb + (1 - alpha[..., None]) * backdrop)), alpha > 0.5


def test_a_hard_still_is_left_out_or_right(filmed):
    picture, true = before(filmed, data.coffee(), degrees=160)
    found = find_performer(picture)
    assert found is None or (found & true).sum() / (found | true).sum() > 0.9


def test_the_performer_is_found_before_a_brick_wall(filmed):
    picture, true = before(filmed, np.dstack([data.brick()] * 3))
    found = find_performer(picture)
    assert (found & true).sum() / (found | true).sum() > 0.9
    assert np.array_equal(find_performer(picture), found)


def test_furniture_before_a_plain_wall_is_not_taken_for_the_performer(filmed):
    wall = np.full((SIZE, SIZE, 3), 190, np.uint8)
    wall[120:330, 40:360] = cv2.resize(data.coffee(), (320, 210))
    picture, true = before(filmed, wall)
    assert cut_out(picture.rgb).sum() > 2 * true.sum()
    found = find_performer(picture)
    assert (found & true).sum() / (found | true).sum() > 0.9


def test_a_doubtful_mask_is_refused():
    mask = np.pad(np.ones((20, 10), bool), 10)
    assert choose_mask(None, Person(mask, confidence=0.7)) is None
    assert choose_mask(np.ones_like(mask), Person(mask, confidence=0.7)) is None
    assert choose_mask(np.ones_like(mask), Person(mask, confidence=0.99)) is mask


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (200, 200)])
def test_nobody_is_found_in_noise_of_any_shape(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert find_performer(Picture(noise)) is None
