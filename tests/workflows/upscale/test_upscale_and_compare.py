import json
import subprocess
import sys

import numpy as np
import pytest
from skimage import data

from closeup import compare_pictures, read_mesh, read_picture, write_picture
from closeup.cli.main import main
from closeup.formats.glb_write import write_glb
from closeup.formats.obj_write import write_obj
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import encode_picture

PHOTO = data.astronaut()[80:128, 200:248]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def triangle(lift=0.0, uvs=((0, 0), (0.3, 0), (0, 0.3))):
    corners = np.int32([[0, 1, 2]])
    return Mesh(
        np.array([[0, 0, lift], [1, 0, lift], [0, 1, lift]]), corners, np.array(uvs), corners
    )


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.*"))


def test_pictures_with_one_that_fails(tmp_path, capsys):
    write_picture("a.jpg", PHOTO)
    write_picture("a.png", PHOTO[..., 0])
    (tmp_path / "bad\n.png").touch()
    for _ in range(2):  # The second run finds the first one's output inside its input.
        assert main(["upscale", ".", "-o", "out", "--scale", "4", "--quiet", "--json"]) == 1
        printed = capsys.readouterr()
        assert printed.err == "closeup: bad\\n.png: the file is empty; copy or export it again.\n"
        assert len(json.loads(printed.out)["results"]) == 2
    assert files(tmp_path / "out") == ["a-jpg.png", "a-png.png"]
    assert read_picture("out/a-png.png").grey
    assert read_picture("out/a-jpg.png").rgb.shape == (192, 192, 3)


def test_meshes_come_with_their_atlases(tmp_path):
    (tmp_path / "in").mkdir()
    write_obj(tmp_path / "in/a.obj", triangle(), encode_picture(PHOTO, ".jpg"), normal_map=PHOTO)
    write_glb(tmp_path / "in/b.glb", triangle(), PHOTO)
    assert main(["upscale", "in", "-o", "out"]) == 0
    assert files(tmp_path / "out") == ["a-normal.png", "a.mtl", "a.obj", "a.png", "b.glb"]
    assert (tmp_path / "out/a.obj").read_bytes() == (tmp_path / "in/a.obj").read_bytes()
    for name in ("a.obj", "b.glb"):
        assert read_mesh(f"out/{name}").read_atlases()[0].rgb.shape == (96, 96, 3)


def test_meshes_of_one_name_get_a_folder_each(tmp_path):
    for name in "xy":
        (tmp_path / name).mkdir()
        write_obj(tmp_path / name / "a.obj", triangle(), PHOTO)
    assert main(["upscale", "x", "y", "-o", "out"]) == 0
    assert [name for name in files(tmp_path / "out") if "png" in name] == ["x-a/a.png", "y-a/a.png"]


def test_a_shared_atlas_keeps_the_islands_of_both_meshes(tmp_path):
    atlas = np.full((48, 48, 3), (255, 0, 0), np.uint8)
    atlas[:, 16:] = (0, 0, 255)
    write_picture("atlas.png", atlas)
    write_obj(tmp_path / "a.obj", triangle(), "atlas.png")
    write_obj(tmp_path / "b.obj", triangle(uvs=((0.35, 0), (0.45, 0), (0.35, 0.3))), "atlas.png")
    assert main(["upscale", "a.obj", "b.obj", "-o", "out"]) == 0
    assert read_picture("out/atlas.png").rgb[-3, [22, 40]].argmax(axis=1).tolist() == [0, 2]


@pytest.mark.parametrize("name", ["a.png", "a.obj"])
def test_an_input_is_never_overwritten(tmp_path, capsys, name):
    before = {path: path.read_bytes() for path in write_obj(tmp_path / "a.obj", triangle(), PHOTO)}
    assert main(["upscale", name, "-o", "."]) == 1
    assert main(["compare", name, name, "-o", "a.png"]) == 1
    assert capsys.readouterr().err.count("overwrite") == 2
    assert {path: path.read_bytes() for path in before} == before


def test_compare_pictures(capsys):
    write_picture("a.png", PHOTO // 2)
    write_picture("b.png", PHOTO // 2 + 5)
    write_picture("c.png", PHOTO[:24, :24])
    assert main(["compare", "a.png", "b.png", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["psnr"] == pytest.approx(20 * np.log10(255 / 5))
    assert len(read_picture("closeup-heat.png").rgb) > len(PHOTO)
    assert main(["compare", "a.png", "c.png"]) == 1 and "--resize" in capsys.readouterr().err
    assert (
        main(["compare", "a.png", "c.png", "--resize"]) == 0 and "SSIM" in capsys.readouterr().out
    )


def test_hidden_colour_does_not_count():
    shown = np.dstack([PHOTO, np.tri(48, dtype=np.uint8) * 255])
    result = compare_pictures(shown, np.where(shown[..., 3:], PHOTO, 7).astype(np.uint8))
    assert (result.psnr, result.ciede2000, result.ssim_y) == (np.inf, 0, pytest.approx(1))


def test_compare_meshes(tmp_path, capsys):
    write_obj(tmp_path / "a.obj", triangle())
    write_glb(tmp_path / "b.glb", triangle(lift=0.25))
    assert main(["--json", "compare", "a.obj", "b.glb", "-o", "out"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["hausdorff"] == result["rmshd"] == pytest.approx(0.25)
    assert files(tmp_path / "out") == ["heat.png"]


@pytest.mark.parametrize(
    "words", ["nonsense", "upscale a.png", "upscale a.png -o out --scale 3", "compare a.png b.obj"]
)
def test_a_wrong_call_is_status_2_and_one_line(capsys, words):
    assert main(words.split()) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "closeup", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "upscale" in run.stdout and " numpy\n" not in run.stderr
