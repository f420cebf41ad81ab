import json
from dataclasses import replace

import numpy as np
import pytest

from closeup import (
    FaceOptions,
    PackOptions,
    TrainOptions,
    pack_photos,
    reconstruct_faces,
    train_network,
)
from closeup.cli.main import main
from closeup.face.morphable.model import load_head_model
from closeup.imaging.pictures import write_picture
from closeup.networks.card import read_card
from closeup.networks.runner import SHIPPED, Network
from closeup.training.photos import read_pack

torch = pytest.importorskip("torch")

TINY = TrainOptions(steps=2, batch=3, threads=1)


@pytest.fixture(scope="module")
def folder(astronaut, tmp_path_factory):
    from closeup.imaging.resample import resize

    path = tmp_path_factory.mktemp("photos")
    for number in range(4):
        write_picture(
            path / f"{number}.png", resize(astronaut[:256, 90 + 4 * number :][:, :256], 320, 320)
        )
    return path


@pytest.fixture(scope="module")
def pack(folder, tmp_path_factory):
    return pack_photos(
        [folder], tmp_path_factory.mktemp("pack") / "a.pack", PackOptions(heads=True)
    ).path


def test_a_pack_holds_labels_and_keeps_to_its_size(folder, pack, tmp_path):
    assert [(len(p.label.faces), bool(p.label.head)) for p in read_pack(pack)] == [(1, True)] * 4
    assert main(["pack", str(pack), "-o", str(tmp_path / "small.pack"), "--megabytes", "0.04"]) == 0
    assert (tmp_path / "small.pack").stat().st_size <= 40_000
    assert read_pack(tmp_path / "small.pack")[0].pixels().shape == (320, 320, 3)


@pytest.mark.parametrize("network", ["detector", "restorer", "reconstructor"])
def test_training_goes_on_from_the_shipped_weights(
    network, pack, small_crop, tmp_path, monkeypatch
):
    monkeypatch.setattr("closeup.training.backbone.pretrained_weights", dict)  # no download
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


def test_a_stopped_run_ends_as_a_whole_one_does(folder, tmp_path, monkeypatch):
    from closeup.training import loop

    options = replace(TINY, steps=4, scratch=True)
    whole = train_network("detector", [folder], tmp_path / "whole", options).weights.read_bytes()
    step = loop._Run.step

    def step_until_stopped(run):
        if run.position.step == 2:
            raise KeyboardInterrupt
        step(run)

    with monkeypatch.context() as patch:
        patch.setattr(loop._Run, "step", step_until_stopped)
        with pytest.raises(KeyboardInterrupt):
            train_network("detector", [folder], tmp_path / "parts", options)
    assert (
        train_network("detector", [folder], tmp_path / "parts", options).weights.read_bytes()
        == whole
    )
    log = (tmp_path / "parts/detector.log.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in log] == [2, 4]


def test_pytorch_and_onnx_runtime_agree_and_project_as_the_fit_does(sharp_crop):
    from closeup.face.morphable.pose import HeadFit
    from closeup.imaging.resample import resize
    from closeup.training.export import load_onnx_weights
    from closeup.training.reconstructor_network import Reconstructor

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
