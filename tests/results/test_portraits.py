"""What restoring does to real faces, beside plain enlargement."""

import cv2
import numpy as np
import pytest

from closeup import RestoreOptions, read_picture, restore_picture
from closeup.imaging.measure import psnr_y
from closeup.imaging.resample import bicubic

FACE = np.s_[32:104, 32:96]


def detail(picture):
    grey = picture.mean(axis=2)
    return np.std((grey - cv2.GaussianBlur(grey, (0, 0), 1.5))[FACE])


@pytest.mark.parametrize("number", range(0, 40, 8))
def test_a_real_face_comes_out_truer_or_sharper_and_in_its_own_colours(shared_data, number):
    true = bicubic(read_picture(sorted(shared_data.glob("test/ffhq/*.png"))[number]).rgb, 128, 128)
    small = cv2.GaussianBlur(bicubic(true, 32, 32), (3, 3), 0.6)
    plain = bicubic(small, 128, 128)
    faithful, usual = (
        restore_picture(small, RestoreOptions(aligned=True, quality="fast", **settings)).rgb
        for settings in ({"fidelity": 1}, {})
    )
    assert psnr_y(faithful, true) > psnr_y(plain, true) + 0.5
    assert psnr_y(usual, true) > psnr_y(plain, true) - 0.5
    assert 1.5 * detail(plain) < detail(usual) < 1.5 * detail(true)
    assert usual[FACE].mean(axis=(0, 1)) == pytest.approx(true[FACE].mean(axis=(0, 1)), abs=4)
