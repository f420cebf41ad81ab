import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from closeup.face.morphable.model import FILE_NAME, load_head_model
from closeup.networks.runner import find_weights

MODEL = load_head_model()


def test_a_format_1_file_loads_with_the_regions_of_the_shipped_one(tmp_path):
    with safe_open(find_weights(FILE_NAME, None), "np") as file:
        names = [name for name in file.keys() if "regions" not in name]  # noqa: SIM118
        assert len(names) < len(file.keys())
        arrays = {name: file.get_tensor(name) for name in names}
        save_file(arrays, tmp_path / FILE_NAME, file.metadata() | {"format": "1"})
    for name, values in vars(load_head_model(tmp_path).regions).items():
        np.testing.assert_allclose(values, getattr(MODEL.regions, name), atol=1e-5, err_msg=name)


def test_the_regions_lie_at_their_landmarks():
    regions, at = MODEL.regions, MODEL.landmark_vertices
    assert regions.brows[at[18:26]].min() > 0.9
    assert regions.lips[at[60:68]].min() > 0.9
    assert regions.beard[at[4:13]].min() > 0.9
    assert regions.lid_distance[at[36:48]] == pytest.approx(0, abs=0.002)
    assert regions.eye_coordinates[at[68:70]] == pytest.approx(0, abs=1e-4)
    assert regions.ears[MODEL.mean[:, 0].argmax()] == 1
    assert not (regions.ears + regions.neck + regions.lips)[at[17:48]].any()


def test_every_identity_rests_with_its_lips_closed():
    identities = np.random.default_rng(0).normal(size=(20, len(MODEL.identity)))
    heights = MODEL.landmarks.points(identities, np.zeros((20, len(MODEL.expression))))[..., 1]
    assert np.abs(heights[:, [61, 62, 63]] - heights[:, [67, 66, 65]]).max() < 0.0003


def test_the_expressions_normals_are_those_of_the_moved_mesh():
    for name in ("jawOpen", "eyeBlinkLeft"):
        number = MODEL.expression_names.index(name)
        moved = MODEL.mesh(MODEL.mean + MODEL.expression[number]).normals
        guess = MODEL.mesh(MODEL.mean).normals + MODEL.expression_normals[number]
        np.testing.assert_allclose(guess, moved, atol=1e-4)
