import json

import numpy as np
import pytest

from closeup import (
    CaptureOptions,
    apply_table,
    capture_take,
    check_take,
    match_colour,
    read_mesh,
    read_picture,
    write_picture,
)
from closeup.capture.diagnostics.correction import Correction, pixels_apart
from closeup.cli.main import main
from closeup.formats.calibration.native import encode_cameras
from closeup.formats.calibration.read import read_cameras
from closeup.formats.cube import read_cube
from closeup.imaging.measure import ciede2000
from closeup.imaging.pictures import Picture, to_float, to_uint8


def test_check_passes_a_good_take_and_says_how_a_camera_is_wrong(take, tmp_path, capsys):
    command = ["check", str(take), "-o", str(tmp_path / "out"), "--frames", "0"]
    assert main(command) == 0
    cameras = json.loads((take / "cameras.json").read_text())
    cameras[2]["t"] = [100 * value for value in cameras[2]["t"]]
    (take / "cameras.json").write_text(json.dumps(cameras))
    assert main(command) == 1
    assert "camera cam02 at frame 0: its units" in capsys.readouterr().err
    assert len(list((tmp_path / "out" / "overlays").iterdir())) == 8
    (tmp_path / "out" / "mended-cameras.json").copy(take / "cameras.json")
    assert main(command) == 0
    assert not (tmp_path / "out" / "mended-cameras.json").exists()


def test_capture_mends_a_rolled_camera_and_writes_the_calibration(take, tmp_path):
    out = tmp_path / "out"
    true = read_cameras(take / "cameras.json")
    rolled = [Correction.of(roll=np.radians(3)).apply(true[0]), *true[1:]]
    (take / "cameras.json").write_bytes(encode_cameras(rolled))
    assert not capture_take(take, out, CaptureOptions(quality="fast", frames="0")).failures
    assert list(json.loads((out / "report.json").read_bytes())["corrections"]) == ["cam00"]
    points = read_mesh(take / "meshes/mesh-f0000.obj").mesh.vertices
    mended = read_cameras(out / "calibration/mended-cameras.json")
    assert all(pixels_apart(*pair, points) < 1 for pair in zip(mended, true, strict=True))


@pytest.mark.parametrize("name", ["utrecht", "york"])
def test_check_passes_real_rigs(shared_data, tmp_path, name):
    result = check_take(shared_data / "takes" / name, tmp_path, frames="0")
    assert not result.failures and all(view.certain for view in result.views)


def test_match_colour_writes_pictures_and_the_cube_that_made_them(master, tmp_path):
    frames, out = master / "frames" / "cam00", tmp_path / "out"
    (tmp_path / "broken.png").write_text("not a picture")
    inputs = [str(frames), str(tmp_path / "broken.png")]
    assert main(["match-colour", *inputs, "--to", str(master / "stills"), "-o", str(out)]) == 1
    expected = apply_table(read_cube(out / "colour.cube"), read_picture(frames / "0002.jpg").rgb)
    assert np.abs(read_picture(out / "0002.png").rgb - expected.astype(int)).max() <= 1


def test_ordinary_photos_are_matched_whole(astronaut):
    dull = to_uint8(to_float(astronaut) ** 1.2 * (0.8, 0.9, 0.7) + 0.03)
    match = match_colour([dull[20:, 30:]], [astronaut])
    assert ciede2000(apply_table(match.table, dull), astronaut) < 1.5


def test_match_colour_keeps_alpha_and_depth_and_never_overwrites(astronaut, tmp_path):
    rgb = astronaut[::4, ::4].astype(np.uint16) * 257
    picture = Picture(rgb // 2, np.full((128, 128), 60000, np.uint16))
    write_picture(tmp_path / "a.png", picture)
    write_picture(tmp_path / "still.png", rgb)
    command = ["match-colour", str(tmp_path / "a.png"), "--to", str(tmp_path / "still.png"), "-o"]
    assert main([*command, str(tmp_path)]) == 1
    assert main([*command, str(tmp_path / "out")]) == 0
    result = read_picture(tmp_path / "out" / "a.png")
    assert (result.alpha == 60000).all() and ciede2000(result.rgb, rgb) < 3
