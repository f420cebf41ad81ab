"""Every kind of GLB that a command writes passes Khronos's validator."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from closeup import Picture, read_mesh, write_glb, write_obj, write_picture
from closeup.cli.main import main
from closeup.formats.repack import repack
from closeup.formats.texture_sets import texture_sets
from closeup.formats.video import Frame
from closeup.formats.video_write import write_video
from closeup.geometry.mesh import Mesh

TOOLS = Path(__file__).parents[2] / ".ci"
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
TRIANGLES = np.int32([[0, 1, 2], [0, 2, 3]])
BOARD = Mesh(np.c_[CORNERS, np.zeros(4)], TRIANGLES, CORNERS, TRIANGLES)

pytestmark = pytest.mark.skipif(
    not (TOOLS / "node_modules").is_dir(), reason="needs `npm install --prefix .ci`"
)


def complaints(folder):
    files = sorted(folder.rglob("*.glb"))
    assert files
    done = subprocess.run(
        ["node", TOOLS / "validate-gltf.mjs", *files], capture_output=True, text=True
    )
    assert bool(done.stdout) == bool(done.returncode), done.stderr
    return done.stdout


def test_the_validator_finds_a_fault(small_crop, tmp_path):
    write_glb(path := tmp_path / "board.glb", BOARD, small_crop)
    path.write_bytes(path.read_bytes().replace(b'"VEC2"', b'"VEC4"'))
    assert "board.glb/meshes/0" in complaints(tmp_path)


@pytest.mark.parametrize(("name", "quality"), [("photo.png", "standard"), ("clip.mp4", "fast")])
def test_heads(small_crop, tmp_path, name, quality):
    write_picture(tmp_path / "photo.png", small_crop)
    write_video(tmp_path / "clip.mp4", [Frame(number / 25, small_crop) for number in range(3)])
    flags = ["-o", str(tmp_path / "out"), "--quality", quality, "--samples", "1", "--aligned"]
    assert main(["face", str(tmp_path / name), *flags]) == 0
    assert complaints(tmp_path / "out") == ""


def test_takes_and_enlarged_meshes(small_crop, tmp_path):
    (take := tmp_path / "take").mkdir()
    write_obj(take / "0.obj", BOARD, small_crop)
    write_glb(take / "1.glb", BOARD, small_crop)
    flags = ["--quality", "fast", "-o"]
    assert main(["capture", str(take), "--glb", *flags, str(tmp_path / "captured")]) == 0
    assert main(["upscale", str(take / "1.glb"), *flags, str(tmp_path / "enlarged")]) == 0
    assert complaints(tmp_path / "captured") + complaints(tmp_path / "enlarged") == ""


def test_a_mesh_that_gains_its_first_texture(small_crop, tmp_path):
    write_glb(tmp_path / "board.glb", BOARD)
    source = read_mesh(tmp_path / "board.glb")
    files = repack(source, [Picture(small_crop)], sets=texture_sets(source))
    source.path.write_bytes(files["board.glb"])
    assert complaints(tmp_path) == "" and read_mesh(source.path).atlases
