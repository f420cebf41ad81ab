import shutil

import cv2
import numpy as np
import pytest
from skimage import data

from closeup import CloseupError, CommonOptions, FaceOptions, find_faces
from closeup.face.crop import cut, framing
from closeup.face.detection.boxes import match_boxes
from closeup.face.detection.locate import locate_faces
from closeup.face.morphable.encoder import Reconstructor
from closeup.imaging.pictures import Picture
from closeup.imaging.resample import resize
from closeup.networks.runner import SHIPPED

FACE = np.array([178.0, 62, 92, 118])


def boxes(faces):
    return np.array([face.box for face in faces]).reshape(-1, 4)


@pytest.mark.parametrize("size", [64, 128, 512, 3000])
def test_one_face_is_found_once_at_any_size(astronaut, size):
    found = boxes(find_faces(resize(astronaut, size, size)))
    assert len(found) == 1
    assert match_boxes(found, FACE[None] * size / 512, 0.5)


@pytest.mark.parametrize("roll", [0, 90, 135, 180, -100])
def test_a_face_is_found_at_any_roll(astronaut, roll):
    turned = cut(astronaut, framing((224, 121), 0.6, roll, 128), 128)
    (face,) = find_faces(turned)
    (pointed_at,) = locate_faces(Picture(turned), FaceOptions(box=face.box))
    assert np.add(face.box[:2], np.divide(face.box[2:], 2)) == pytest.approx(63.5, abs=9)
    prediction = Reconstructor(CommonOptions()).find(turned, face.box, roll=face.roll)
    for found in (face.roll, pointed_at.roll, prediction.guess.angles[2]):
        assert abs((found - roll + 180) % 360 - 180) < 25


@pytest.mark.parametrize("texture", ["gravel", "grass", "brick", "coins"])
def test_textures_hold_no_face(texture):
    assert find_faces(getattr(data, texture)()) == []


def test_a_crop_of_32_px(sharp_crop):
    assert len(find_faces(resize(sharp_crop, 32, 32))) == 1


def test_faces_on_the_borders_of_tiles_are_found_once(sharp_crop):
    picture = np.full((1500, 2600, 3), 110, np.uint8)
    corners = [(x, y) for x in (1040, 1140, 1240, 2220) for y in (20, 1140, 1240)]
    for x, y in corners:
        picture[y : y + 90, x : x + 90] = resize(sharp_crop, 90, 90)
    found = boxes(find_faces(picture))
    assert (
        len(found)
        == len(match_boxes(found, np.array([(x + 25, y + 20, 40, 51) for x, y in corners])))
        == 12
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (200, 300)])
def test_noise_holds_no_face(shape):
    assert (
        find_faces(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)) == []
    )


def test_our_detector_runs_where_yunet_does(astronaut):
    detector = cv2.FaceDetectorYN.create(str(SHIPPED / "detector.onnx"), "", (512, 512), 0.6)
    assert match_boxes(detector.detect(astronaut[..., ::-1])[1][:, :4], FACE[None], 0.5)


def test_yunet_runs_where_ours_does(astronaut, shared_data, tmp_path):
    shutil.copy(shared_data / "teachers/yunet.onnx", tmp_path)
    theirs = find_faces(astronaut, CommonOptions(models=tmp_path))
    assert match_boxes(boxes(theirs), FACE[None], 0.6)
    assert theirs != find_faces(astronaut)


@pytest.mark.parametrize(
    "content", [b"", b"junk", (SHIPPED / "restorer-denoiser.onnx").read_bytes()], ids=len
)
def test_other_weights_are_named(astronaut, tmp_path, content):
    (tmp_path / "detector.onnx").write_bytes(content)
    with pytest.raises(CloseupError, match=r"detector\.onnx"):
        find_faces(astronaut, CommonOptions(models=tmp_path))
