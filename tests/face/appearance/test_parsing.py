import cv2
import numpy as np
import pytest

from closeup.face.appearance.parsing import Region, parse_face
from closeup.imaging.resample import resize
from closeup.options.common import CommonOptions

OPTIONS = CommonOptions()
# Rows and columns of the astronaut's crop, at 208 px.
CHEEK, EYE, HAIR, WALL = (115, 80), (86, 84), (25, 105), (20, 190)


def region_at(parsing, place):
    row, column = np.multiply(place, 128) // 208
    return Region(parsing.probabilities[:, row, column].argmax())


@pytest.mark.parametrize("size", [32, 64, 208, 700])
def test_skin_hair_and_background_are_told_apart_at_any_size(sharp_crop, size):
    parsing = parse_face(resize(sharp_crop, size, size), OPTIONS)
    found = [region_at(parsing, place) for place in (CHEEK, EYE, HAIR, WALL)]
    assert found == [Region.SKIN, Region.SKIN, Region.HAIR, Region.BACKGROUND]
    assert parsing.probabilities.sum(axis=0) == pytest.approx(1, abs=1e-4)


def test_sunglasses_hide_the_eyes_and_not_the_cheeks(sharp_crop):
    crop = sharp_crop.copy()
    for centre in (83, 86), (127, 88):
        cv2.ellipse(crop, centre, (20, 14), 0, 0, 360, (15, 15, 20), -1, cv2.LINE_AA)
    parsing = parse_face(crop, OPTIONS)
    assert [region_at(parsing, place) for place in (EYE, CHEEK)] == [Region.SUNGLASSES, Region.SKIN]
    assert parsing.visible[53, 52] < 0.3


@pytest.mark.parametrize("turns", [1, 2, -1])
def test_a_turned_face_is_parsed_as_an_upright_one(sharp_crop, turns):
    upright = parse_face(sharp_crop, OPTIONS).visible
    turned = parse_face(np.rot90(sharp_crop, turns).copy(), OPTIONS, roll=90 * turns + 10).visible
    assert turned == pytest.approx(np.rot90(upright, turns), abs=0.01)


def test_padding_is_background(sharp_crop):
    inside = np.broadcast_to(np.arange(208) >= 104, (208, 208))
    parsing = parse_face(sharp_crop, OPTIONS).within(inside)
    assert parsing.of(Region.BACKGROUND)[:, :63] == pytest.approx(1)
    assert parsing.visible[:, 65:].max() > 0.9
