from dataclasses import replace

import numpy as np
import pytest

from closeup import CloseupError, TrainOptions, train_network
from closeup.face.appearance.parsing import Region, parse_face
from closeup.options.common import CommonOptions
from closeup.training.data import codec
from closeup.training.data.pack import read_pack, write_pack
from closeup.training.data.photos import Photo, PhotoLabel, encode_regions

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def labelled(pack, tmp_path_factory):
    """The portraits as backdrops, again with a disc of skin, and two figures that are pillars."""
    photos = [photo for photo in read_pack(pack) if not photo.rendered]
    disc = np.uint8(np.hypot(*(np.indices((320, 320)) - 160)) < 70)
    pillar = np.pad(np.full((180, 40), Region.CLOTHES, np.uint8), 10)
    portraits = [
        replace(photo, label=replace(photo.label, regions=encode_regions(disc, disc)))
        for photo in photos
    ]
    figures = [
        Photo(
            PhotoLabel(name, 60, 200, [], regions=encode_regions(pillar, pillar)),
            codec.encode(pillar[..., None] * np.uint8([30, 10, 5])),
        )
        for name in "ab"
    ]
    path = tmp_path_factory.mktemp("parser") / "regions.pack"
    write_pack(path, [*photos, *portraits, *figures])
    return path


def test_training_goes_on_from_the_shipped_weights(labelled, sharp_crop, tmp_path):
    trained = train_network("parser", [labelled], tmp_path, TrainOptions(steps=1, batch=2))
    assert len(trained.card.runs) > 1
    ours, shipped = (parse_face(sharp_crop, CommonOptions(models=m)) for m in (tmp_path, None))
    assert 0 < np.abs(ours.visible - shipped.visible).max() < 0.2


def test_each_loss_falls(labelled):
    from closeup.training.loop import build_recipe

    recipe = build_recipe("parser", read_pack(labelled), TrainOptions(batch=4, threads=1))
    rng, optimiser = np.random.default_rng(0), torch.optim.Adam(recipe.model.parameters(), 2e-3)
    batch, history = recipe.draw(rng), []
    for _ in range(12):
        history.append(recipe.losses(batch, rng))
        optimiser.zero_grad()
        sum(history[-1].values()).backward()
        optimiser.step()
    assert all(history[-1][name] < history[0][name] for name in history[0])


def test_photos_without_regions_are_refused(pack, tmp_path):
    with pytest.raises(CloseupError, match="no labelled regions"):
        train_network("parser", [pack], tmp_path, TrainOptions(steps=1))


@pytest.mark.parametrize("seed", range(3))
def test_drawn_glasses_lie_on_the_eyes_and_are_labelled_where_they_are_painted(seed):
    from closeup.training.parser.canvas import Canvas
    from closeup.training.parser.worn import draw_glasses

    crop_from_head = np.array([[[320.0, 0, 0, 48], [0, -320, 0, 48], [0, 0, 1, 0]]])
    pictures, labels = torch.full((1, 3, 96, 96), 0.5), torch.zeros(1, 1, 96, 96, dtype=torch.long)
    draw_glasses(Canvas(pictures, labels, crop_from_head, np.random.default_rng(seed)))
    assert set(labels[0, 0, 37, [38, 58]].tolist()) < {17 * Region.GLASSES, 17 * Region.SUNGLASSES}
    assert not labels[..., 55:, :].any()
    assert (labels[(pictures != 0.5).any(1, keepdim=True)] > 0).all()
