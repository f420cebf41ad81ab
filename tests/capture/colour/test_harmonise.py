import numpy as np
import pytest

from closeup.capture.colour.harmonise import harmonise
from closeup.capture.colour.observations import Observed
from closeup.capture.colour.soundness import is_sound, sound_table
from closeup.capture.colour.table import tabulate

POINTS = 1500


def ring(responses, noise=0.004, brightest=0.8):
    """The true colours of points round a pillar, and what each camera of a ring makes of them."""
    random = np.random.default_rng(0)
    true = random.uniform(0.15, brightest, (POINTS, 1)) * random.uniform(0.6, 1, (POINTS, 3))
    angles = random.uniform(0, 2 * np.pi, POINTS)
    cameras = []
    for index, response in enumerate(responses):
        facing = np.maximum(np.cos(angles - 2 * np.pi * index / len(responses)), 0)
        colours = np.clip(response(true + random.normal(0, noise, true.shape)), 0, 1)
        cameras.append(Observed(colours, facing**2 * (colours.max(axis=1) < 0.99)))
    return true, cameras


def test_cameras_that_differ_by_gains_get_only_gains():
    gains = np.exp(np.random.default_rng(1).normal(0, 0.05, (8, 3)))
    found, _ = harmonise(ring([lambda c, g=g: c * g for g in gains])[1])
    assert np.ptp(gains * [response.gain for response in found], axis=0).max() < 0.01
    assert not any(response.weights.any() for response in found)


def test_curves_are_taken_where_they_predict_other_views():
    responses = [lambda c, g=g: abs(c) ** g for g in (0.85, 1.15, 1, 0.9, 1.1, 1, 1.15, 0.85)]
    found, _ = harmonise(ring(responses)[1])
    greys = np.linspace(0.15, 0.7, 5)[:, None].repeat(3, axis=1)
    mapped = [ours(theirs(greys)) for ours, theirs in zip(found, responses, strict=True)]
    assert np.ptp(mapped, axis=0).max() < 0.015


def test_views_that_disagree_on_a_dark_subject_keep_their_contrast():
    found, _ = harmonise(ring([np.asarray] * 4, noise=0.06, brightest=0.3)[1])
    assert max(abs(tabulate(response) - tabulate()).max() for response in found) < 0.08


@pytest.mark.parametrize(
    "odd", [lambda c: c.mean(axis=1, keepdims=True).repeat(3, 1), lambda c: c / 4, lambda c: 2 * c]
)
def test_one_odd_camera_does_not_pull_the_others(odd):
    true, cameras = ring([odd] + [np.asarray] * 7)
    found, common = harmonise(cameras)
    assert max(abs(tabulate(response) - tabulate()).max() for response in found[1:]) < 0.01
    assert abs(common.colours - true).mean() < 0.005
    seen = cameras[0].weight > 0
    assert found[0](cameras[0].colours)[seen].mean() == pytest.approx(true[seen].mean(), 0.03)


@pytest.mark.parametrize("seed", range(12))
def test_any_map_gives_a_sound_table(seed):
    random = np.random.default_rng(seed)
    waves, mix = random.normal(0, 4, (3, 5)), random.normal(0, 0.03 * seed, (5, 3))
    gain, offset = random.uniform(0.2, 2, 3), random.normal(0, 0.2)
    table = sound_table(lambda c: gain * c + offset + np.sin(c @ waves) @ mix)
    greys = np.einsum("iiic->ic", table)
    assert is_sound(table) and (np.diff(greys, axis=0) > -1e-5).all()
    assert greys[0].max() < 0.11 and greys[-1].min() > 0.74


def test_a_sound_map_is_left_alone_and_a_negative_is_not_sound():
    np.testing.assert_array_equal(sound_table(np.sqrt), tabulate(np.sqrt))
    assert not is_sound(tabulate(lambda c: 1 - c))
