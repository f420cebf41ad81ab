"""What Closeup 0.1.0 stored still opens, and its jobs go on from it.

`format-1.tar.xz` holds that release's files, byte for byte and with their times. Never make it
again with a later one. The inputs come from scikit-image's astronaut (NASA, public domain) and the
simulator. The outputs are those of the commands below, less the training's sheet of pictures:

    closeup face astronaut.png -o faces --quality fast
    closeup capture take -o captured --quality fast --method srat --frames 0
    closeup pack photos -o photos.pack
    closeup train upscaler photos.pack -o models --steps 2 --batch 2 --size 1,1,8 --scratch ...
"""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from closeup import read_mesh, read_picture, view, write_picture
from closeup.cli.main import main
from closeup.formats.cube import read_cube
from closeup.networks.card import read_card

CAPTURE = "capture take -o captured --quality fast --method srat"
TRAIN = "train upscaler photos.pack --batch 2 --size 1,1,8 --scratch --threads 1"
CREDIT = "NASA, through scikit-image; public domain."


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def read_json(path):
    return json.loads(Path(path).read_bytes())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_heads_and_takes_open_in_the_viewer():
    for folder in ("faces", "captured"):
        with view(folder, port=0, before="take") as viewer:
            assert viewer.url
    head, painted = (read_mesh(Path(f"faces/astronaut/face-00/head.{k}")) for k in ("glb", "obj"))
    assert len(head.mesh.triangles) == len(painted.mesh.triangles)
    np.testing.assert_array_equal(head.read_atlases()[0].rgb, painted.read_atlases()[0].rgb)
    table = read_cube(Path("captured/luts/cam00.cube"))
    assert table[0, 0, 0].max() < 0.01 and table[-1, -1, -1].min() > 0.99


def test_a_faces_folder_takes_another_photo_and_keeps_the_first():
    before = contents("faces/astronaut")
    shutil.copy("astronaut.png", "second.png")
    assert main(["face", "second.png", "-o", "faces", "--quality", "fast"]) == 0
    assert contents("faces/astronaut") == before
    for name in ("faces.json", "face-00/parameters.json"):
        old, new = (read_json(f"faces/{photo}/{name}") for photo in ("astronaut", "second"))
        assert old["format"] == 1 and set(old) <= set(new)
    old, new = (read_json(f"faces/{p}/faces.json")["faces"][0] for p in ("astronaut", "second"))
    assert set(old) <= set(new)


def test_a_faces_folder_knows_its_photo_from_another_of_that_name():
    before = contents("faces/astronaut")
    Path("other").mkdir()
    write_picture("other/astronaut.png", read_picture("astronaut.png").rgb[:, ::-1])
    assert main(["face", "other", "-o", "faces", "--list"]) == 0
    assert contents("faces/astronaut") == before
    assert main(["face", "astronaut.png", "-o", "faces", "--list"]) == 0
    assert len(list(Path("faces").glob("*/faces.json"))) == 2
    assert "head.glb" in read_json("faces/astronaut/faces.json")["faces"][0]["files"]


def test_a_half_finished_take_is_finished():
    old = read_json("captured/report.json")
    assert main(CAPTURE.split()) == 0
    new = read_json("captured/report.json")
    assert [frame["number"] for frame in new["frames"]] == [0, 1]
    assert set(old) <= set(new) and set(old["frames"][0]) <= set(new["frames"][0])
    for frame in new["frames"]:
        assert read_mesh(Path("captured", frame["mesh"])).read_atlases()[0].rgb.shape == (96, 96, 3)


def test_trained_weights_and_their_card_are_used():
    assert read_card(Path("models/upscaler.onnx")).runs[0].credit == CREDIT
    assert main(["upscale", "astronaut.png", "-o", "shipped"]) == 0
    assert main(["upscale", "astronaut.png", "-o", "own", "--models", "models"]) == 0
    shipped, own = (read_picture(f"{folder}/astronaut.png").rgb for folder in ("shipped", "own"))
    assert 0 < np.abs(own.astype(int) - shipped).mean() < 10


def test_training_goes_on_from_the_checkpoint_with_the_pack():
    pytest.importorskip("torch")
    assert main([*TRAIN.split(), "-o", "models", "--steps", "4", "--credit", CREDIT]) == 0
    assert [run.steps for run in read_card(Path("models/upscaler.onnx")).runs] == [4]
    log = Path("models/upscaler.log.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in log] == [2, 4]
