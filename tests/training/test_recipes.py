import numpy as np
import pytest

from closeup import (
    FaceOptions,
    TrainOptions,
    reconstruct_faces,
    train_network,
)
from closeup.face.morphable.model import load_head_model
from closeup.jobs.ledger import Ledger
from closeup.networks.card import read_card
from closeup.networks.runner import SHIPPED, Network
from closeup.training.data.pack import read_pack

torch = pytest.importorskip("torch")

TINY = TrainOptions(steps=2, batch=3, threads=1)


@pytest.mark.parametrize("network", ["detector", "restorer", "reconstructor"])
def test_training_goes_on_from_the_shipped_weights(network, pack, small_crop, tmp_path):
    trained = train_network(network, [pack], tmp_path, TINY)
    assert trained.card.runs[:-1] == read_card(SHIPPED / f"{network}.onnx").runs
    assert trained.card.runs[-1].steps == 2
    assert trained.weights.read_bytes() != (SHIPPED / f"{network}.onnx").read_bytes()
    assert (tmp_path / f"{network}.validation.png").exists()
    (ours,), (shipped,) = (
        reconstruct_faces(small_crop, FaceOptions(quality="fast", models=models))
        for models in (tmp_path, None)
    )
    assert ours.landmarks == pytest.approx(shipped.landmarks, abs=1.5)


@pytest.mark.parametrize(
    ("network", "watched", "options"),
    [
        ("detector", ["score", "box", "verdict"], {"batch": 2}),
        ("restorer", ["estimate"], {"batch": 1, "no_detail": True}),
        ("reconstructor", ["landmarks", "shape", "person"], {"batch": 3}),
        ("upscaler", ["error"], {"batch": 2}),
        ("enhancer", ["error"], {"batch": 2}),
    ],
)
def test_each_loss_falls(network, watched, options, pack, tmp_path):
    from closeup.training.loop import Data, Run, build_recipe

    settings = TrainOptions(steps=100, scratch=True, threads=1, **options)
    recipe = build_recipe(network, read_pack(pack), settings)
    run, batch = Run(recipe, Ledger(tmp_path), Data([])), recipe.draw(np.random.default_rng(1))
    recipe.draw, recipe.rate_at = lambda _: batch, lambda *_: 0.5

    def losses():
        with torch.no_grad():
            return recipe.losses(batch, np.random.default_rng(0))

    before = losses()
    for _ in range(8):
        run.step()
    after = losses()
    assert all(after[name] < before[name] - 0.005 for name in watched), (before, after)


def test_pytorch_and_onnx_runtime_agree_and_project_as_the_fit_does(sharp_crop):
    from closeup.face.morphable.pose import HeadFit
    from closeup.imaging.resample import resize
    from closeup.training.export import load_onnx_weights
    from closeup.training.reconstructor.network import Reconstructor

    model = load_head_model()
    network = Reconstructor(model).eval()
    load_onnx_weights(network, [SHIPPED / "reconstructor.onnx"])
    pictures = resize(sharp_crop, 112, 112).transpose(2, 0, 1)[None] / np.float32(255)
    with torch.no_grad():
        ours = {name: value[0].numpy() for name, value in network(torch.tensor(pictures)).items()}
    for name, value in Network(SHIPPED / "reconstructor.onnx")(pictures=pictures).items():
        assert value[0] == pytest.approx(ours[name], abs=0.02)
    fit = HeadFit(
        *(ours[name] for name in ("identity", "expression", "rotation", "scale", "centre"))
    )
    assert fit.project(model.landmarks.points(fit.identity, fit.expression)) == pytest.approx(
        ours["projected"], abs=0.01
    )


def test_the_shipped_head_model_is_what_the_command_builds(shared_data, tmp_path):
    from importlib.util import find_spec

    if not find_spec("anny"):
        pytest.skip("anny is not installed")
    train_network("head", [shared_data / "heads/ict_skin.npz"], tmp_path)
    assert load_head_model(tmp_path).mean == pytest.approx(load_head_model().mean, abs=2e-4)
