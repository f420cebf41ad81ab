import cv2
import numpy as np
import pytest

from closeup import FaceOptions
from closeup.face.crop import Window
from closeup.face.restoration.protocol import FaceCrop
from closeup.face.restoration.sampler import DiffusionRestorer
from closeup.imaging.measure import psnr, psnr_y
from closeup.imaging.resample import bicubic, resize


def draw(crop, count=1, **settings):
    side, options = len(crop), FaceOptions(**settings)
    box = (0.215 * side, 0.215 * side, 0.57 * side, 0.57 * side)
    face = FaceCrop.around(crop, Window(0, 0, side), box, (side, side), options)
    return DiffusionRestorer(options)(face, count)


def sharpness(picture):
    return cv2.Laplacian(cv2.GaussianBlur(picture[64:192, 64:192], (0, 0), 0.8), cv2.CV_32F).std()


def test_the_faithful_estimate_beats_bicubic(sharp_crop, small_crop):
    truth = bicubic(sharp_crop, 256, 256)
    gain = psnr_y(draw(small_crop, fidelity=1)[0], truth) - psnr_y(
        bicubic(small_crop, 256, 256), truth
    )
    assert gain > 1.5


def test_candidates_differ_yet_match_the_input(small_crop):
    portraits, (faithful,) = draw(small_crop, 3), draw(small_crop, fidelity=1)
    assert psnr(portraits[0], portraits[2]) < 48
    for portrait in portraits:
        assert sharpness(portrait) > 1.05 * sharpness(faithful)
        assert psnr(cv2.GaussianBlur(resize(portrait, 48, 48), (3, 3), 0.6), small_crop) > 35
        assert portrait.mean(axis=(0, 1)) == pytest.approx(small_crop.mean(axis=(0, 1)), abs=1.5)


def test_the_seed_alone_decides_a_candidate(small_crop):
    first = draw(small_crop, 2, seed=3)[0]
    assert np.array_equal(first, draw(small_crop, 2, seed=3)[0])
    assert psnr(first, draw(small_crop, 4, seed=3)[0]) > 70
    assert not np.array_equal(first, draw(small_crop, 2, seed=4)[0])


def test_a_sharp_face_is_left_alone(astronaut):
    crop = astronaut[:280, 84:364]
    assert psnr(draw(crop)[0], crop) > 48


def test_black_and_white_stays_so(small_crop):
    assert not np.ptp(draw(small_crop[..., 1:2].repeat(3, axis=2))[0], axis=2).any()
