"""What a second run of `closeup capture` keeps, redoes and refuses."""

import json
import os
import shutil
import time
from dataclasses import replace

import pytest

from closeup import CaptureOptions, CloseupError, capture_take, read_picture, write_picture
from closeup.jobs.atomic import save_json, to_json
from closeup.report import capture_figures

FAST = CaptureOptions(quality="fast")


def tree(folder):
    return {file: file.read_bytes() for file in folder.glob("**/[!.]*.*") if file.is_file()}


def visible(folder):
    return {file: content for file, content in tree(folder).items() if ".closeup" not in file.parts}


def times(out):
    return {file: file.stat().st_mtime_ns for file in (out / "meshes").iterdir()}


def invert(path):
    write_picture(path, 255 - read_picture(path).rgb)


@pytest.fixture
def out(reference, tmp_path):
    """Finished, from a take of which `take` is a fresh copy."""
    return shutil.copytree(reference, tmp_path / "out")


def test_a_copy_of_the_take_and_another_device_redo_nothing(take, out):
    before = times(out)
    for file in take.rglob("*.*"):
        file.touch()
    assert len(capture_take(take, out, replace(FAST, device="cpu")).frames) == 3
    assert times(out) == before


def test_refusals_touch_nothing(take, bare, out, monkeypatch):
    monkeypatch.setattr("closeup.workflows.tuning.find_spec", lambda _: None)
    before, other = visible(out), visible(take)
    with pytest.raises(CloseupError, match="needs PyTorch"):
        capture_take(take, out, replace(FAST, tune="full"))
    with pytest.raises(CloseupError, match="another take"):
        capture_take(bare, out, replace(FAST, overwrite=True))
    with pytest.raises(CloseupError, match="no record"):
        capture_take(bare, take, replace(FAST, overwrite=True))
    assert visible(take) == other
    (take / "stills").rename(take / "photos")
    with pytest.raises(CloseupError, match="made with stills"):
        capture_take(take, out, FAST)
    assert visible(out) == before


def test_an_edit_is_kept_unless_overwritten(take, out):
    library = out / "meshes/mesh-f0001.mtl"
    original = library.read_text()
    library.write_text(edit := original.replace("Kd 1 1 1", "Kd 1 0 1"))
    assert len(capture_take(take, out, FAST).frames) == 3
    with pytest.raises(CloseupError, match=r"mesh-f0001\.mtl: edited"):
        capture_take(take, out, replace(FAST, scale=1))
    assert library.read_text() == edit
    capture_take(take, out, replace(FAST, overwrite=True))
    assert library.read_text() == original


@pytest.mark.parametrize("damage", [lambda f: f.write_bytes(b"cut"), lambda f: f.unlink()])
def test_a_damaged_input_does_not_cost_its_result(take, out, damage):
    before = tree(out / "meshes")
    damage(take / "meshes/mesh-f0001.png")
    result = capture_take(take, out, replace(FAST, frames="1"))
    assert result.failures and tree(out / "meshes") == before


def test_nothing_stale_passes_as_current(bare, tmp_path, monkeypatch):
    monkeypatch.setattr(capture_figures, "_TURN", 3)
    for file in bare.glob("mesh-f0002.*"):
        for number in range(3, 6):
            text = file.read_bytes().replace(b"mesh-f0002", f"mesh-f000{number}".encode())
            file.with_stem(f"mesh-f000{number}").write_bytes(text)
    out, options = tmp_path / "out", replace(FAST, scale=1, frames="0,3")
    capture_take(bare, out, replace(options, glb=True, turntable=True))
    extras = {name: (out / name).read_bytes() for name in ("turntable.mp4", "glb/mesh-f0003.glb")}
    invert(bare / "mesh-f0003.png")
    capture_take(bare, out, replace(options, frames="0"))
    report = json.loads((out / "report.json").read_bytes())
    assert [[frame["number"] for frame in report[key]] for key in ("frames", "outdated")] == [
        [0],
        [3],
    ]
    assert "Out of date" in (out / "index.html").read_text("utf-8")
    assert not capture_take(bare, out, options).outdated
    assert all((out / name).read_bytes() != old for name, old in extras.items())
    assert (out / "glb/mesh-f0000.glb").exists()


def test_a_folder_of_the_first_release_is_taken_over(bare, tmp_path):
    out, options = tmp_path / "out", replace(FAST, scale=1)
    result = json.loads(to_json(capture_take(bare, out, options)))
    shutil.rmtree(out / ".closeup/results")
    for name in ("report.json", "index.html"):
        (out / name).unlink()  # It was killed while it wrote frame 0.
    pieces = [(frame["source"], frame["files"], frame) for frame in result["frames"][1:]]
    pieces += [("colour and tuning", ["luts/atlas.cube", ".closeup/tables.npz"], result["plan"])]
    for number, (name, files, summary) in enumerate(pieces):
        sizes = {file: (out / file).stat().st_size for file in files}
        entry = {"name": name, "job": "0", "piece": "0", "outputs": sizes, "result": summary}
        save_json(out / f".closeup/finished/{number}.json", entry)
    (out / "meshes/mesh-f0000.obj").unlink()
    for file in out.glob("meshes/mesh-f0000.*"):
        os.utime(file, (time.time() + 1,) * 2)
    invert(edited := out / "meshes/mesh-f0002.png")
    edited.write_bytes(edit := edited.read_bytes() + b"\0")
    result = capture_take(bare, out, replace(options, frames="0-1"))
    assert (len(result.frames), len(result.outdated), result.failures) == (2, 1, [])
    assert [page.name for page in out.glob("*.html")] == ["index.html"]
    with pytest.raises(CloseupError, match=r"mesh-f0002\.png: edited"):
        capture_take(bare, out, options)
    assert edited.read_bytes() == edit
