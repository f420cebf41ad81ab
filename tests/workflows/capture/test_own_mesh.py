"""The user's own UVs, materials, calibration and choice of cameras."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from closeup import (
    CaptureOptions,
    CloseupError,
    Picture,
    capture_take,
    read_mesh,
    read_picture,
    upscale,
    write_obj,
    write_picture,
)
from closeup.capture.take.inspect import inspect_take
from closeup.capture.take.listing import find_take

FAST = CaptureOptions(quality="fast")


@pytest.fixture
def take(take):
    shutil.rmtree(take / "stills")
    return take


def colours(path):
    """What each triangle shows at its middle."""
    source = read_mesh(path)
    atlases = np.array([atlas.rgb for atlas in source.read_atlases()], float)
    u, v = (source.mesh.uv_corners().mean(axis=1) * (1, -1) % 1 * atlases.shape[1]).astype(int).T
    return atlases[0 if source.mesh.pages is None else source.mesh.pages, v, u]


def mirrored(mesh, chosen):
    """The mesh with those triangles' UVs turned half round, so that they lie over the others'."""
    uv_triangles = mesh.uv_triangles + len(mesh.uvs) * chosen[:, None].astype(np.int32)
    return replace(mesh, uvs=np.vstack([mesh.uvs, 1 - mesh.uvs]), uv_triangles=uv_triangles)


def cameras_of(take, **choice):
    inspected = inspect_take(find_take(take, **choice))
    assert not inspected.failures([0, 1, 2])
    return sorted(inspected.take.frames[0].pictures), " ".join(inspected.take.notes)


def test_two_materials_with_a_layout_each_get_an_atlas_each(take, tmp_path):
    path = take / "meshes/mesh-f0000.obj"
    mesh, true = read_mesh(path).mesh, colours(path)
    legs = mesh.vertices[mesh.triangles, 1].mean(axis=1) < 0.9
    shutil.rmtree(take / "meshes")
    write_obj(path := take / "0.obj", replace(mirrored(mesh, legs), pages=legs * 1), ["a", "b"])
    path.with_suffix(".mtl").write_text("newmtl page0\nnewmtl page1\n")
    result = capture_take(take, tmp_path / "out", replace(FAST, atlas_size=300))
    assert not result.failures and "go with no mesh" in result.plan.notes[0]
    copy = read_mesh(tmp_path / "out/meshes/0.obj")
    assert copy.path.read_bytes() == path.read_bytes()
    assert [atlas.rgb.shape for atlas in copy.read_atlases()] == [(300, 300, 3)] * 2
    errors = np.abs(colours(copy.path) - true).mean(axis=1)
    assert max(np.median(errors[legs]), np.median(errors[~legs])) < 12


def test_rebaking_keeps_only_an_atlass_name_and_alpha(take, tmp_path):
    true = colours(take / "meshes/mesh-f0000.obj")
    for atlas in take.glob("meshes/*.png"):
        write_picture(atlas, Picture(np.zeros((8, 8, 3), np.uint8), np.full((8, 8), 200, np.uint8)))
    options = replace(FAST, rebake=True, frames="0", exclude_cameras="cam03")
    result = capture_take(take, tmp_path / "out", options)
    assert not result.failures and len(result.plan.cameras) == 7
    atlas = read_picture(tmp_path / "out/meshes/mesh-f0000.png")
    assert len(atlas.rgb) in (256, 512) and (atlas.alpha == 200).all()  # for a 192 px performer
    assert np.median(np.abs(colours(tmp_path / "out/meshes/mesh-f0000.obj") - true)) < 12


def test_frames_that_share_an_atlas_under_other_uvs_keep_their_cameras(take, tmp_path):
    for library in take.glob("meshes/*.mtl"):
        library.write_text("newmtl page0\nmap_Kd mesh-f0000.png\n")
    mesh = read_mesh(path := take / "meshes/mesh-f0002.obj").mesh
    write_obj(path, replace(mesh, uvs=mesh.uvs + 1e-4), "mesh-f0000.png")
    frames = capture_take(take, tmp_path / "out", replace(FAST, frames="0,2")).frames
    assert all(frame.texels_seen > 0.5 for frame in frames)
    atlases = {read_mesh(tmp_path / "out" / frame.mesh).atlases[0] for frame in frames}
    assert len(atlases) == 2 and all(atlas.is_file() for atlas in atlases)


@pytest.mark.parametrize("text", ["", "v 0 0 0\nvt 0 0\nusemtl page0\nf 1/1 1/1 1/1\n"])
def test_a_shared_atlas_is_written_though_its_first_mesh_is_bad(bare, tmp_path, text):
    for library in bare.glob("*.mtl"):
        library.write_text("newmtl page0\nmap_Kd mesh-f0000.png\n")
    (bare / "mesh-f0000.obj").write_text(f"mtllib mesh-f0000.mtl\n{text}")
    result = capture_take(bare, tmp_path / "out", replace(FAST, scale=1))
    assert (len(result.frames), len(result.failures)) == (2, 1)
    assert all(read_mesh(tmp_path / "out" / frame.mesh).read_atlases() for frame in result.frames)


def test_one_library_for_all_frames_leaves_each_its_own_atlas(bare, tmp_path):
    for number in range(3):
        mesh = bare / f"mesh-f000{number}.obj"
        text = mesh.read_text().replace(f"{mesh.stem}.mtl", "all.mtl")
        mesh.write_text(text.replace("page0", mesh.stem))
        write_picture(mesh.with_suffix(".jpg"), np.full((16, 16, 3), 50 * number, np.uint8))
        with (bare / "all.mtl").open("a") as library:
            library.write(f"newmtl {mesh.stem}\nmap_Kd {mesh.stem}.jpg\n")
    capture_take(bare, tmp_path / "out", FAST)
    upscale(sorted(bare.glob("*.obj")), tmp_path / "large")
    for folder in (tmp_path / "out/meshes", tmp_path / "large"):
        atlases = [read_mesh(mesh).read_atlases()[0].rgb for mesh in sorted(folder.glob("*.obj"))]
        assert [(len(rgb), round(rgb.mean() / 50)) for rgb in atlases] == [
            (32, n) for n in range(3)
        ]


def test_footage_and_calibration_under_other_names_are_found(take):
    for camera in (take / "frames").iterdir():
        camera.rename(camera.with_name(camera.name.removeprefix("cam")))
    (take / "frames").rename(take / "images")
    (take / "cameras.json").rename(take / "calib.json")
    names, notes = cameras_of(take, exclude="03, cam0[5-7]")
    assert names == ["cam00", "cam01", "cam02", "cam04"] and "by number" in notes
    shutil.copy(take / "calib.json", take / "old.json")
    with pytest.raises(CloseupError, match="--calibration"):
        find_take(take)
    assert len(cameras_of(take, calibration=take / "old.json")[0]) == 8


def test_footage_is_never_silently_ignored(take):
    with pytest.raises(CloseupError, match="cameras are: cam00"):
        find_take(take, exclude="cam3")
    (take / "frames").rename(take / "rgb")
    assert "No camera is used" in cameras_of(take)[1]
    for number, camera in enumerate(sorted((take / "rgb").iterdir()), 1):
        shutil.move(camera, take / "images" / f"view{number}")
    with pytest.raises(CloseupError, match=r"view1.*not named after the cameras \(cam00"):
        cameras_of(take)
    (take / "cameras.json").unlink()
    with pytest.raises(CloseupError, match="no calibration"):
        cameras_of(take)
    assert cameras_of(take, exclude="*") == ([], "")


def test_a_missing_unwrapper_is_named_before_any_work(take, tmp_path, monkeypatch):
    monkeypatch.setattr("closeup.geometry.unwrap.find_spec", lambda _: None)
    mesh = read_mesh(path := take / "meshes/mesh-f0002.obj").mesh
    write_obj(path, replace(mesh, uvs=None, uv_triangles=None))
    with pytest.raises(CloseupError, match=r"f0002\.obj: has no UVs.*`unwrap` extra"):
        capture_take(take, tmp_path / "out", FAST)
    assert not (tmp_path / "out").exists()
