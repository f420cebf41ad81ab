import numpy as np
import pytest

from closeup import CloseupError, train_network, write_picture
from closeup.face.appearance.albedo_prior import from_log, load_albedo_prior
from closeup.face.appearance.atlas import atlas_layout
from closeup.face.morphable.model import load_head_model
from closeup.imaging.resample import resize
from closeup.training.head import shadows, sitters


@pytest.fixture
def photos(astronaut, tmp_path):
    """Five sitters: one face, from dark to pale."""
    (folder := tmp_path / "photos").mkdir()
    portrait = resize(astronaut[16:224, 120:328], 160, 160)
    for number, gain in enumerate(np.linspace(0.5, 1, 5)):
        write_picture(folder / f"10{number}_front.png", (portrait * gain).astype(np.uint8))
    return folder


def test_too_few_people_are_refused(photos, tmp_path):
    with pytest.raises(CloseupError, match="give 20 or more"):
        train_network("albedo", [photos], tmp_path / "models")
    assert not (tmp_path / "models/albedo.safetensors").exists()


def test_the_prior_learns_brows_tones_and_side_light(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(sitters, "FEWEST_PEOPLE", 5)
    monkeypatch.setattr(shadows, "_DIRECTIONS", 16)
    monkeypatch.setattr(shadows, "_SCENES", 40)
    train_network("albedo", [photos], tmp_path / "models")
    prior, layout = load_albedo_prior(tmp_path / "models"), atlas_layout(load_head_model())
    assert len(prior.half_modes) == 1
    darkest, _, palest = from_log(prior.tones).mean(axis=1)
    assert palest > 1.8 * darkest
    assert prior.mean[layout.brows > 0.9, 0].min() < -0.15
    assert np.abs(prior.mean[layout.neck == 1]).mean() < 0.02
    sides = prior.light_modes[:2, 60, 40] * prior.light_modes[:2, 60, 87]
    assert sides.min() < 0
