import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closeup import CloseupError
from closeup.face.appearance.inference import infer_appearance
from closeup.face.appearance.prior import BLACK, FILE_NAME, load_appearance_model
from closeup.face.morphable.model import load_head_model
from closeup.face.morphable.pose import HeadFit, rotation

SKIN = np.float32([0.7, 0.52, 0.42])
ALL = np.ones((256, 256), np.float32)


def someone(seed, yaw=0):
    """A face from the model's own prior: its map, its fit and its picture."""
    model, rng = load_appearance_model(), np.random.default_rng(seed)
    code = model.centres[seed % len(model.centres)] + 0.7 * rng.standard_normal(
        model.basis.shape[3]
    )
    face_map = model.maps(code[None])[0] * SKIN - BLACK
    fit = HeadFit(np.zeros(60), np.zeros(52), rotation(yaw), 820.0, np.array([128.0, 132.0]))
    texels, cover = model.chart.posed(load_head_model(), fit).texels(256)
    picture = cv2.remap(face_map, texels, None, cv2.INTER_LINEAR)
    return face_map, fit, np.where(cover[..., None] > 0, picture, SKIN)


def infer(picture, fit, visible=ALL, cells=48):
    model, head = load_appearance_model(), load_head_model()
    return infer_appearance(model, head, picture, fit, visible, cells, 0.03)


def expected_map(appearance):
    return appearance.maps(appearance.expected()[None])[0]


def error(a, b):
    return np.sqrt(np.mean((a - b)[load_appearance_model().chart.cover == 1] ** 2))


@settings(max_examples=5)
@given(st.integers(0, 1000), st.integers(-30, 30))
def test_the_more_pixels_the_more_the_picture_wins(seed, yaw):
    face_map, fit, picture = someone(seed, yaw)
    few, many = (error(expected_map(infer(picture, fit, cells=n)), face_map) for n in (8, 64))
    assert many < 0.7 * few


def test_draws_differ_most_where_the_picture_says_least():
    _, fit, picture = someone(1)

    def spread(cells):
        appearance = infer(picture, fit, cells=cells)
        codes = np.array([appearance.draw(np.random.default_rng(seed)) for seed in range(2)])
        return error(*appearance.maps(codes))

    assert spread(12) > 2 * spread(64) > 0


def test_what_is_hidden_does_not_reach_the_map():
    face_map, fit, picture = someone(2)
    covered, visible = picture.copy(), ALL.copy()
    covered[85:120, 70:128], visible[80:125, 65:133] = (0, 1, 0), 0
    appearance = infer(covered, fit, visible)
    assert not appearance.cover[85:120, 70:128].any()
    assert error(expected_map(appearance), expected_map(infer(picture, fit, visible))) < 1e-3
    assert error(expected_map(appearance), face_map) < 0.05


def test_the_far_side_of_a_profile_is_a_face():
    face_map, fit, picture = someone(3, yaw=80)
    assert error(expected_map(infer(picture, fit)), face_map) < 0.08


def test_a_face_that_is_wholly_hidden_gives_the_prior():
    _, fit, picture = someone(4)
    appearance = infer(picture, fit, 0 * ALL)
    assert np.isfinite(expected_map(appearance)).all()
    assert not appearance.cover.any()


def test_a_damaged_model_is_named(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"no model")
    with pytest.raises(CloseupError, match="not a readable appearance model"):
        load_appearance_model(tmp_path)
