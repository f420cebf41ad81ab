import json
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

torch = pytest.importorskip("torch")

from closeup import CloseupError, TrainOptions, UsageError, train_network  # noqa: E402
from closeup.networks.runner import Network  # noqa: E402
from closeup.training import export, loop  # noqa: E402

TINY = TrainOptions(steps=4, batch=1, threads=1, scratch=True, size=(1, 1, 16))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("upscaler*")}


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_stopped_run_ends_as_a_whole_one_does(number, stop, pack, tmp_path, monkeypatch):
    whole = train_network("upscaler", [pack], tmp_path / "whole", TINY).weights.read_bytes()
    step, handler = loop.Run.step, signal.getsignal(number)

    def step_and_signal(run):
        if run.position.step == 1:
            signal.raise_signal(number)
        step(run)

    with monkeypatch.context() as patch, pytest.raises(stop):
        patch.setattr(loop.Run, "step", step_and_signal)
        train_network("upscaler", [pack], tmp_path / "parts", TINY)
    assert signal.getsignal(number) == handler
    assert train_network("upscaler", [pack], tmp_path / "parts", TINY).weights.read_bytes() == whole
    log = (tmp_path / "parts/upscaler.log.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in log] == [2, 4]


def test_a_checkpoint_is_not_taken_up_with_other_data_or_another_start(folder, pack, tmp_path):
    options = TrainOptions(steps=1, batch=1, credit="A")
    train_network("upscaler", [pack], tmp_path, options)
    before = contents(tmp_path)
    for data, changed in ((folder, options), (pack, replace(options, scratch=True))):
        with pytest.raises(CloseupError, match="other data or from other weights"):
            train_network("upscaler", [data], tmp_path, replace(changed, credit="B"))
    assert train_network("upscaler", [pack], tmp_path, replace(options, seed=1)).card.runs
    assert contents(tmp_path) == before
    card = train_network("upscaler", [folder], tmp_path, replace(options, overwrite=True)).card
    assert card.runs[-1].data == [folder.name] and contents(tmp_path).keys() == before.keys()


def test_weights_that_closeup_did_not_write_are_kept(pack, tmp_path):
    (tmp_path / "upscaler-fast.onnx").write_bytes(b"mine")
    with pytest.raises(CloseupError, match="no record"):
        train_network("upscaler", [pack], tmp_path, replace(TINY, overwrite=True))
    assert contents(tmp_path) == {"upscaler-fast.onnx": b"mine"}


def test_minutes_count_the_time_before_the_first_step(pack, tmp_path):
    from closeup.training.data.pack import read_pack

    recipe = loop.build_recipe("upscaler", read_pack(pack), replace(TINY, steps=None, minutes=5))
    (run,) = loop.train(recipe, tmp_path, loop.Data([], started=time.monotonic() - 300)).runs
    assert run.steps == 1 and run.minutes >= 5


def test_large_results_are_split_and_still_open(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "LARGEST_FILE", 30_000)
    options = replace(TINY, steps=1, size=(1, 2, 24))
    train_network("upscaler", [pack], tmp_path, options)
    trained = train_network("upscaler", [pack], tmp_path, replace(options, steps=2))
    assert (tmp_path / "upscaler.onnx.2").exists()
    assert max(len(c) for name, c in contents(tmp_path).items() if "png" not in name) < 33_000
    assert load_file(tmp_path / "upscaler.checkpoint-2.safetensors")
    assert Network(trained.weights)(small=np.ones((1, 3, 8, 8)))["large"] == pytest.approx(1)


def test_an_option_of_another_network_is_refused(pack, tmp_path):
    with pytest.raises(UsageError, match="--size"):
        train_network("detector", [pack], tmp_path, TINY)
