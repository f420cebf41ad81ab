import cv2
import numpy as np
import pytest
from skimage import data

from closeup.face.sharpness import face_blur
from closeup.imaging.pictures import decode_picture
from closeup.imaging.resample import bicubic


@pytest.mark.parametrize(("noise", "quality"), [(0, 98), (8, 98), (3, 45)])
@pytest.mark.parametrize(("side", "blur"), [(128, 0), (128, 1.2), (256, 0), (256, 1.2), (256, 2.5)])
def test_a_known_blur_is_found_under_noise_and_jpeg(side, blur, noise, quality):
    photo = bicubic(data.astronaut(), side, side).astype(np.float32)
    photo = cv2.GaussianBlur(photo, (0, 0), blur) if blur else photo
    photo += np.random.default_rng(0).normal(0, noise, photo.shape)
    saved = cv2.imencode(".jpg", photo.clip(0, 255).astype(np.uint8), [1, quality])[1]
    box = tuple(np.array([178, 62, 92, 118]) * side / 512)
    found = face_blur(decode_picture(saved.tobytes(), "a").rgb, box)
    assert found == pytest.approx(np.hypot(blur, 0.45), rel=0.3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (40, 40)])
def test_a_flat_picture_or_a_box_outside_it_still_gives_a_number(shape):
    assert 0 < face_blur(np.zeros((*shape, 3), np.uint8), (-50, 500, 800, 20)) < 200
