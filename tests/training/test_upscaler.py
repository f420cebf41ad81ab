import numpy as np
import pytest
from skimage import data

torch = pytest.importorskip("torch")

from closeup.imaging.pictures import encode_picture, to_float  # noqa: E402
from closeup.networks.runner import Network  # noqa: E402
from closeup.options.common import CommonOptions  # noqa: E402
from closeup.options.train import TrainOptions  # noqa: E402
from closeup.superres.tune import choose_patches, halved, tune_last_layer  # noqa: E402
from closeup.superres.upscale import run_upscaler  # noqa: E402
from closeup.training.data.photos import Photo, PhotoLabel  # noqa: E402
from closeup.training.export import load_onnx_weights  # noqa: E402
from closeup.training.loop import Data, build_recipe, train  # noqa: E402
from closeup.training.upscaler.network import PaperRcan  # noqa: E402
from closeup.training.upscaler.tuning import tune_whole_network  # noqa: E402

PHOTO = data.astronaut()


@pytest.mark.parametrize(("preset", "size"), [("compact", (1, 3, 16)), ("paper", (2, 1, 16))])
def test_two_steps_give_weights_that_run_and_tune(tmp_path, preset, size):
    labels = [PhotoLabel(name=name, width=200, height=200, faces=[]) for name in "ab"]
    photos = [Photo(label, encode_picture(PHOTO[:200, :200])) for label in labels]
    options = TrainOptions(steps=2, batch=1, rate=30, scratch=True, preset=preset, size=size)
    recipe = build_recipe("upscaler", photos, options)
    train(recipe, tmp_path, Data(["test"]))
    load_onnx_weights(recipe.model, [tmp_path / name for name in recipe.files()])
    small = to_float(PHOTO[100:132, 200:240])
    with torch.no_grad():
        expected = (
            recipe.model(recipe.tensor(small[None]).permute(0, 3, 1, 2))[0].permute(1, 2, 0).numpy()
        )
    result = run_upscaler(Network(tmp_path / "upscaler.onnx"), small)
    np.testing.assert_allclose(result, expected, atol=1e-4)
    patches = choose_patches([halved(PHOTO)], most=8)
    assert (
        tune_last_layer(patches, tmp_path / "tuned", CommonOptions(models=tmp_path)).gain_db > 0.5
    )


def test_the_papers_network_has_its_published_size():
    with torch.device("meta"):
        assert sum(weight.numel() for weight in PaperRcan().parameters()) == 15_444_667 - 24


def test_tuning_every_weight(tmp_path):
    patches = choose_patches([halved(PHOTO, blur=1.5)])
    tuning = tune_whole_network(patches, tmp_path, CommonOptions(), steps=12)
    assert tuning.gain_db > 0 and tuning.weights == tmp_path / "upscaler.onnx"
