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
