import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from closeup import CaptureOptions, capture_take, read_mesh, read_picture, write_picture
from closeup.capture.simulate.performer import performer_atlas
from closeup.cli.main import main
from closeup.formats.calibration.read import read_cameras
from closeup.formats.glb_write import write_glb
from closeup.formats.obj_write import write_obj
from closeup.formats.video import Frame, video_info
from closeup.formats.video_write import write_video
from closeup.geometry.islands import island_mask
from closeup.geometry.rasterise import rasterise
from closeup.imaging.measure import ciede2000
from closeup.imaging.resample import bicubic
from closeup.report import capture_figures

FAST = CaptureOptions(quality="fast")


def error(mesh_path, where=True):
    """CIEDE2000 from the true atlas, at a size where colour matters and detail does not."""
    source = read_mesh(mesh_path)
    ours, true = (bicubic(a, 96, 96) for a in (source.read_atlases()[0].rgb, performer_atlas(384)))
    return ciede2000(ours, true, island_mask(source.mesh, 96, 96) & where)


def seen_texels(mesh_path, cameras):
    """An eighth of the performer's texels lie under a sole or inside another part of the body.

    Nothing in the take shows their colours, yet they hold a third of the whole atlas's error.
    """
    mesh, seen = read_mesh(mesh_path).mesh, np.zeros((96, 96), bool)
    for camera in cameras:
        raster = rasterise(mesh, camera.scaled(3))
        u, v = raster.interpolate_corners(mesh.uv_corners())[raster.covered].T
        seen[(96 - 96 * v).astype(int).clip(0, 95), (96 * u).astype(int).clip(0, 95)] = True
    return seen


def test_a_take_comes_out_larger_truer_and_otherwise_as_it_was(master, tmp_path, monkeypatch):
    monkeypatch.setattr(capture_figures, "_TURN", 3)
    out = tmp_path / "out"
    assert (
        main(["capture", str(master), "-o", str(out), "--frames", "1", "--glb", "--turntable"]) == 0
    )
    for name in ("mesh-f0001.obj", "mesh-f0001.mtl"):
        assert (out / "meshes" / name).read_bytes() == (master / "meshes" / name).read_bytes()
    assert read_picture(out / "meshes" / "mesh-f0001.png").rgb.shape == (384, 384, 3)
    before, after = master / "meshes" / "mesh-f0001.obj", out / "glb" / "mesh-f0001.glb"
    seen = seen_texels(before, read_cameras(master / "cameras.json"))
    assert error(after, seen) < 0.5 * error(before, seen)
    assert error(after) < 0.6 * error(before)
    assert sorted(cube.stem for cube in (out / "luts").iterdir()) == [f"cam0{i}" for i in range(8)]
    assert video_info(out / "turntable.mp4").frames == 3
    report = json.loads((out / "report.json").read_text())
    assert report["format"] == 1 and [frame["number"] for frame in report["frames"]] == [1]
    assert all(c["after"]["chi_squared"] < c["before"]["chi_squared"] for c in report["couples"])
    page = (out / "index.html").read_text()
    assert all(f"report/{figure.name}" in page for figure in (out / "report").iterdir())


def test_a_bare_folder_keeps_its_colours_unless_given_stills(master, bare, tmp_path):
    capture_take(bare, tmp_path / "plain", replace(FAST, scale=1))
    name = "mesh-f0002.png"
    np.testing.assert_array_equal(
        *(read_picture(f / name).rgb for f in (bare, tmp_path / "plain/meshes"))
    )
    capture_take(bare, tmp_path / "graded", replace(FAST, stills=master / "stills", frames="0"))
    assert error(tmp_path / "graded/meshes/mesh-f0000.obj") < 0.7 * error(bare / "mesh-f0000.obj")


def test_videos_glb_and_numbering_from_one_give_the_same_result(take, reference, tmp_path):
    for camera in list((take / "frames").iterdir()):
        frames = [Frame(n / 25, read_picture(camera / f"{n:04d}.jpg").rgb) for n in range(3)]
        write_video(camera.with_suffix(".mp4"), frames)
        shutil.rmtree(camera)
    for number in range(3):
        source = read_mesh(take / "meshes" / f"mesh-f{number:04d}.obj")
        write_glb(take / f"Shot 7 {number + 1}.GLB", source.mesh, source.read_atlases())
    shutil.rmtree(take / "meshes")
    assert not capture_take(take, tmp_path / "out", replace(FAST, frames="3")).failures
    expected = error(reference / "meshes" / "mesh-f0002.obj")
    assert error(tmp_path / "out/meshes/Shot 7 3.GLB") == pytest.approx(expected, abs=0.6)


def test_a_mesh_without_uvs_gets_them_and_an_atlas(take, tmp_path):
    pytest.importorskip("xatlas")
    mesh = read_mesh(take / "meshes" / "mesh-f0000.obj").mesh
    shutil.rmtree(take / "meshes")
    shutil.rmtree(take / "stills")
    write_obj(take / "0.obj", replace(mesh, uvs=None, uv_triangles=None))
    assert not capture_take(take, tmp_path / "out", FAST).failures
    result = read_mesh(tmp_path / "out/meshes/0.obj")
    np.testing.assert_array_equal(result.mesh.triangles, mesh.triangles)
    atlas = result.read_atlases()[0].rgb
    centres = result.mesh.uv_corners().mean(axis=1) * (1, -1) % 1 * len(atlas)
    colours = atlas[centres[:, 1].astype(int), centres[:, 0].astype(int)]
    height = mesh.vertices[mesh.triangles, 1].mean(axis=1)
    red, _, blue = np.median(colours[(height > 0.2) & (height < 0.7)], axis=0)
    assert blue > 1.4 * red  # the jeans


def test_one_atlas_for_all_frames_is_written_once(bare, tmp_path):
    for library in bare.glob("*.mtl"):
        library.write_text("newmtl page0\nmap_Kd mesh-f0000.png\n")
    frames = capture_take(bare, tmp_path / "out", FAST).frames
    assert [sum(name.endswith(".png") for name in frame.files) for frame in frames] == [1, 0, 0]
    assert read_mesh(tmp_path / "out" / frames[2].mesh).read_atlases()[0].rgb.shape[0] == 384


def test_bad_pieces_are_named_and_the_rest_is_done(take, tmp_path, capsys):
    (take / "meshes" / "mesh-f0001.obj").write_text("mtllib mesh-f0001.mtl\nv 0 nan 0\nf 1 1 1\n")
    (take / "frames" / "cam03" / "0002.jpg").unlink()
    shutil.copy(take / "frames/cam06/0002.jpg", take / "frames/cam04/0002.jpg")
    (take / "masks" / "cam05").mkdir(parents=True)
    write_picture(take / "masks/cam05/0002.png", np.zeros((230, 192), np.uint8))
    for still in (take / "stills").iterdir():
        write_picture(still, np.full((64, 64, 3), 200, np.uint8))
    assert main(["capture", str(take), "-o", str(tmp_path / "out"), "--quality", "fast"]) == 1
    messages = capsys.readouterr().err
    for part in (
        "mesh-f0001.obj",
        "cam03: frame 0002 is missing",
        "camera cam04",
        "mask hides",
        "no person",
    ):
        assert part in messages
    assert sorted(p.stem for p in (tmp_path / "out/meshes").glob("*.obj")) == [
        "mesh-f0000",
        "mesh-f0002",
    ]


def test_the_take_is_never_overwritten(take, bare):
    before = {path: path.read_bytes() for path in take.rglob("*.*")}
    for source, out in (
        (take, take),
        (take / "meshes", take),
        (take, take / "meshes"),
        (bare, bare),
    ):
        assert main(["capture", str(source), "-o", str(out)]) == 2
    assert before == {path: path.read_bytes() for path in take.rglob("*.*")}


@pytest.mark.parametrize(("name", "frame", "side"), [("basketball", 2, 4096), ("liam", 120, 2048)])
def test_real_volumetric_video_as_it_is(shared_data, tmp_path, name, frame, side):
    folder = shared_data / "takes" / name
    (done,) = capture_take(folder, tmp_path, replace(FAST, frames=str(frame))).frames
    assert (tmp_path / done.mesh).read_bytes() == (folder / done.source).read_bytes()
    assert read_mesh(tmp_path / done.mesh).read_atlases()[0].rgb.shape == (side, side, 3)
