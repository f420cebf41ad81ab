import cv2
import pytest

from closeup.face.crop import Window
from closeup.face.doubts import doubts_about
from closeup.face.restoration.protocol import FaceCrop
from closeup.options.common import CommonOptions

BOX = 178, 62, 92, 118


def doubts(photo, box=BOX):
    window = Window.around(box, photo.shape)
    crop = FaceCrop.around(window.crop(photo), window, box, photo.shape[1::-1], CommonOptions())
    return [doubt.partition(":")[0] for doubt in doubts_about(crop, box)]


@pytest.mark.parametrize("zoom", [1, 0.25])
def test_a_sharp_face_is_trusted_even_when_small(astronaut, zoom):
    photo = cv2.resize(astronaut, None, None, zoom, zoom, cv2.INTER_AREA)
    assert doubts(photo, tuple(zoom * each for each in BOX)) == []


def test_a_large_face_far_out_of_focus_is_doubted(astronaut):
    assert "out of focus" in doubts(cv2.GaussianBlur(astronaut, (0, 0), 4))


def test_sunglasses_are_doubted(astronaut):
    photo = astronaut.copy()
    for centre in (203, 102), (247, 104):
        cv2.ellipse(photo, centre, (20, 14), 0, 0, 360, (15, 15, 20), -1, cv2.LINE_AA)
    assert doubts(photo) == ["eyes covered"]


def test_a_ball_before_the_mouth_is_doubted(astronaut):
    photo = cv2.circle(astronaut.copy(), (224, 170), 52, (30, 70, 190), -1, cv2.LINE_AA)
    assert "mostly hidden" in doubts(photo)


def test_a_face_cut_at_the_brows_is_doubted(astronaut):
    assert "cut off" in doubts(astronaut[97:], (178, -35, 92, 118))
