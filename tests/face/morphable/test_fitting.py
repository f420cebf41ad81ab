from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeup.face.crop import Window, framing, moved
from closeup.face.morphable.fitting import Observations, fit_head
from closeup.face.morphable.model import Part, load_head_model
from closeup.face.morphable.pose import HeadFit, rotation
from closeup.face.video.smooth import smooth_series

MODEL = load_head_model()
seeds = st.integers(0, 10_000)


def random_fit(seed):
    rng = np.random.default_rng(seed)
    expression = rng.uniform(0, 0.6, 52) * (rng.random(52) < 0.1)
    view = rotation(rng.uniform(-100, 100), *rng.uniform(-30, 30, 2))
    return HeadFit(
        rng.normal(0, 0.7, 60), expression, view, rng.uniform(300, 900), rng.uniform(50, 200, 2)
    )


def landmarks(fit):
    return fit.project(MODEL.landmarks.points(fit.identity, fit.expression))


def blank(fit):
    view = rotation(12, -8, 5) @ fit.view_from_head
    return HeadFit(np.zeros(60), np.zeros(52), view, fit.scale * 1.1, fit.centre + 6)


def test_the_model_is_a_whole_head_in_metres_facing_z():
    assert len(MODEL.expression_names) == 52
    assert {"jawOpen", "eyeBlinkLeft", "tongueOut"} <= set(MODEL.expression_names)
    assert set(MODEL.parts) == set(Part)
    points = MODEL.landmarks.mean
    assert points[45, 0] - points[36, 0] == pytest.approx(0.09, abs=0.01)
    assert points[:68, 2].argmax() == 30
    assert points[:68, 1].argmin() == 8
    assert MODEL.mean[MODEL.mirror] * (-1, 1, 1) == pytest.approx(MODEL.mean, abs=1e-4)


@given(seeds)
def test_angles_round_trip(seed):
    fit = random_fit(seed)
    assert rotation(*fit.angles) == pytest.approx(fit.view_from_head)


@given(seeds, st.floats(0.2, 5), st.floats(-180, 180))
def test_a_fit_moves_with_its_picture(seed, zoom, roll):
    fit, transform = random_fit(seed), framing((10, 20), zoom, roll, 100)
    assert landmarks(fit.transformed(transform)) == pytest.approx(
        moved(landmarks(fit), transform), abs=1e-3
    )


@given(seeds)
def test_a_mirrored_fit_has_mirrored_landmarks(seed):
    fit = random_fit(seed)
    expected = (landmarks(fit) * (-1, 1) + (255, 0))[MODEL.landmark_mirror]
    assert np.abs(landmarks(fit.mirrored(MODEL, 256)) - expected).mean() < 0.001 * fit.scale


@given(seeds)
def test_the_fit_finds_the_landmarks_and_ignores_an_uncertain_one(seed):
    truth = random_fit(seed)
    points, deviations = landmarks(truth), np.full(130, 0.3)
    points[30], deviations[30] = points[30] + 40, 100
    view = Observations(points, deviations, blank(truth))
    (fit,) = fit_head(
        MODEL.landmarks, [view], identity_deviation=1, expression_deviation=0.3, iterations=10
    )
    assert np.abs(landmarks(fit) - landmarks(truth)).max() < 0.003 * truth.scale
    assert np.all((fit.expression >= 0) & (fit.expression <= 1))


@given(seeds)
def test_the_lips_are_met_though_most_expressions_rest_at_their_bound(seed):
    truth = replace(random_fit(seed), view_from_head=np.eye(3), scale=1000.0)  # pixels are mm
    points = landmarks(truth)
    points[60:68] += np.random.default_rng(seed).normal(0, 0.5, (8, 2))
    deviations = np.where(np.isin(np.arange(130), range(60, 68)), 0.4, 2.0)
    view = Observations(points, deviations, blank(truth))
    (fit,) = fit_head(
        MODEL.landmarks,
        [view],
        identity_deviation=0.8,
        expression_deviation=0.4,
        sparsity=5,
        iterations=7,
    )
    assert np.abs(landmarks(fit) - points)[60:68].max() < 2.5


def test_several_views_share_an_identity_and_know_it_better():
    truth = random_fit(1)
    posed = [replace(truth, view_from_head=rotation(yaw)) for yaw in (0, -50, 60)]
    views = [Observations(landmarks(fit), np.full(130, 0.5), blank(fit)) for fit in posed]
    one, three = (
        fit_head(
            MODEL.landmarks,
            views[:count],
            identity_deviation=1,
            expression_deviation=0.3,
            iterations=8,
        )
        for count in (1, 3)
    )
    assert np.array_equal(three[0].identity, three[2].identity)
    assert np.linalg.norm(three[0].identity - truth.identity) < np.linalg.norm(
        one[0].identity - truth.identity
    )


@given(st.integers(-30, 60), st.integers(-30, 60), st.integers(4, 50))
def test_a_window_holds_its_box_and_the_photos_own_pixels(x, y, size):
    photo = np.arange(64 * 64).reshape(64, 64)
    window = Window.around((x, y, size, size), photo.shape)
    assert window.left <= x
    assert window.left + window.side >= x + size
    column, row = moved(np.array([[20.0, 30.0]]), window.from_photo(window.side))[0].astype(int)
    if min(column, row) >= 0 and max(column, row) < window.side:
        assert window.crop(photo)[row, column] == photo[30, 20]


def test_smoothing_removes_jitter_and_keeps_a_quick_move_in_time():
    times = np.arange(100) / 25
    path = 0.03 * (1 + np.tanh((times - 2) * 8))[:, None]
    noisy = path + np.random.default_rng(0).normal(0, 0.001, path.shape)
    smooth = smooth_series(noisy, np.full(100, 0.001), times, 0.25)
    assert np.diff(smooth[:30, 0]).std() < 0.25 * np.diff(noisy[:30, 0]).std()
    assert np.abs(smooth - path).max() < 0.003
