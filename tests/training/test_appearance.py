from dataclasses import replace

import numpy as np
import pytest

from closeup import CloseupError, FaceOptions, reconstruct_faces, train_network
from closeup.face.appearance.prior import load_appearance_model
from closeup.networks.card import read_card
from closeup.networks.runner import SHIPPED
from closeup.training.data import codec
from closeup.training.data.pack import read_pack, write_pack
from closeup.training.data.photos import Photo


@pytest.fixture
def crowd(pack, tmp_path):
    """One face under sixty names, each with a beard of its own darkness."""
    photo, rng, people = read_pack(pack)[0], np.random.default_rng(0), []
    for number in range(60):
        pixels = photo.pixels().astype(float)
        pixels[178:225] *= rng.uniform(0.5, 1)
        label = replace(photo.label, name=f"someone{number}.png")
        people.append(Photo(label, codec.encode(pixels.astype(np.uint8))))
    write_pack(tmp_path / "crowd.pack", people)
    return tmp_path / "crowd.pack"


def test_it_learns_how_faces_differ_and_every_command_takes_the_result(crowd, small_crop, tmp_path):
    trained = train_network("appearance", [crowd], tmp_path / "models")
    assert trained.card.scores["unexplained"] < 0.2
    assert load_appearance_model(tmp_path / "models").basis.shape[3] <= 60 // 8
    (ours,), (shipped,) = (
        reconstruct_faces(small_crop, FaceOptions(quality="fast", aligned=True, models=models))
        for models in (tmp_path / "models", None)
    )
    assert not np.array_equal(ours.restored, shipped.restored)


def test_too_few_people_to_hide_among_are_refused(pack, tmp_path):
    with pytest.raises(CloseupError, match="give them away"):
        train_network("appearance", [pack], tmp_path)
    assert not list(tmp_path.glob("appearance*"))


def test_the_shipped_model_fits_its_own_examples_hardly_better_than_strangers():
    scores = read_card(SHIPPED / "appearance.safetensors").scores
    assert scores["unexplained"] > 0.8 * scores["unexplained_held_out"]
