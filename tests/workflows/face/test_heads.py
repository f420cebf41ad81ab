import json
import subprocess
import sys

import numpy as np
import pytest

from closeup import FaceOptions, face_files, reconstruct_faces, reconstruct_person
from closeup.cli.main import main
from closeup.face.selection import mean_psnrs, mean_rmshds, pair_scores
from closeup.formats.meshes import read_mesh
from closeup.geometry.distance import surface_distances
from closeup.imaging.pictures import read_picture, write_picture
from closeup.imaging.resample import resize

FAST = ["--quality", "fast"]


def faces_in(folder):
    return json.loads((folder / "faces.json").read_bytes())["faces"]


@pytest.fixture(scope="module")
def two_faces(astronaut, tmp_path_factory):
    """The face at 37 px, and mirrored at 28 px."""
    picture = np.full((160, 300, 3), 90, np.uint8)
    picture[:, :160], picture[:120, 180:] = (
        resize(astronaut, 160, 160),
        resize(astronaut, 120, 120)[:, ::-1],
    )
    path = tmp_path_factory.mktemp("photo") / "two <b>.png"
    write_picture(path, picture)
    return path


@pytest.fixture(scope="module")
def done(two_faces, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    assert (
        main(["face", str(two_faces), "-o", str(out), "--samples", "3", "--keep-candidates"]) == 0
    )
    return out / two_faces.stem


def test_the_camera_puts_the_head_on_the_face(done):
    larger, smaller = faces_in(done)
    assert larger["box"][3] > smaller["box"][3]
    K, R, t = (np.array(larger["camera"][key]) for key in "KRt")
    pixels = (np.array(larger["landmarks_head"]) @ R.T + t) @ K.T
    points = np.array(larger["landmarks"])
    assert pixels[:, :2] / pixels[:, 2:] == pytest.approx(points, abs=0.01)
    eyes = np.array([points[36:42].mean(axis=0), points[42:48].mean(axis=0)])
    assert eyes == pytest.approx(
        np.array([[203.5, 101], [246.5, 103.5]]) * 160 / 512 - 0.35, abs=1.2
    )
    head = read_mesh(done / "face-00/head.obj")
    assert surface_distances(np.array(larger["landmarks_head"]), head.mesh).max() < 1e-6
    assert head.read_atlases()[0].rgb.shape == (1024, 1024, 3)


def test_the_kept_candidates_are_what_was_scored(done):
    face, folder = faces_in(done)[0], done / "face-00"
    portraits = [read_picture(folder / f"candidates/0{n}.png").rgb for n in range(3)]
    meshes = [read_mesh(folder / f"candidates/0{n}.obj").mesh for n in range(3)]
    psnrs, distances = mean_psnrs(portraits), 1000 * mean_rmshds(meshes)
    expected = np.column_stack([psnrs, distances, pair_scores(psnrs, distances)])
    assert np.array([list(c.values()) for c in face["candidates"]]) == pytest.approx(
        expected, rel=1e-3
    )
    assert face["best"] == expected[:, 2].argmax()
    assert np.array_equal(read_picture(folder / "restored.png").rgb, portraits[face["best"]])
    assert np.array_equal(
        read_mesh(folder / "head.obj").mesh.vertices, meshes[face["best"]].vertices
    )


def test_the_glb_carries_the_expression_as_arkit_weights(done):
    content = (done / "face-00/head.glb").read_bytes()
    (mesh,) = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])["meshes"]
    expression = json.loads((done / "face-00/parameters.json").read_bytes())["expression"]
    assert dict(zip(mesh["extras"]["targetNames"], mesh["weights"], strict=True)) == pytest.approx(
        expression, abs=1e-4
    )
    assert len(expression) == 52
    assert expression["mouthSmileLeft"] > 0.15


def test_the_page_escapes_names_and_every_listed_file_exists(done):
    page = (done.parent / "index.html").read_text("utf-8")
    assert "two &lt;b&gt;.png" in page
    assert "two <b>" not in page
    for face in faces_in(done):
        assert all((done / face["folder"] / name).stat().st_size for name in face["files"])


def test_listing_choosing_and_rerunning_lose_nothing_of_the_users(two_faces, tmp_path, capsys):
    call, folder = ["face", str(two_faces), "-o", str(tmp_path), *FAST], tmp_path / two_faces.stem
    assert main([*call, "--list"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 2
    assert sorted(path.name for path in folder.iterdir()) == ["faces.jpg", "faces.json"]
    assert main([*call, "--faces", "1"]) == 0
    assert [(face["folder"], len(face["candidates"])) for face in faces_in(folder)] == [
        ("face-01", 1)
    ]
    assert not list(folder.glob("*/render-*"))
    (folder / "face-01/mine.blend").write_text("work")
    assert main([*call, "--box", "55,19,29,37"]) == 0
    assert faces_in(folder)[0]["box"] == [55, 19, 29, 37]
    assert main([*call, "--list"]) == 0
    assert [(face["folder"], "files" in face) for face in faces_in(folder)] == [
        ("face-00", True),
        ("face-01", True),
    ]
    assert (folder / "face-01/mine.blend").exists() and (folder / "face-01/head.glb").exists()
    assert "face-01/head.glb" in (tmp_path / "index.html").read_text("utf-8")


def test_each_bad_input_gets_one_line_and_the_rest_is_done(two_faces, tmp_path, capsys):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "cut.png").write_bytes(two_faces.read_bytes()[:3000])
    write_picture(tmp_path / "blank.png", np.zeros((80, 80, 3), np.uint8))
    bad = [str(tmp_path / name) for name in ("missing.jpg", "empty.jpg", "cut.png", "blank.png")]
    assert main(["face", *bad, str(two_faces), "-o", str(tmp_path / "out"), "--quiet", *FAST]) == 1
    lines = capsys.readouterr().err.splitlines()
    assert all(path in line for path, line in zip(bad, lines, strict=True))
    assert len(faces_in(tmp_path / "out" / two_faces.stem)) == 2


@pytest.mark.parametrize(
    "flags",
    [
        "--samples 0",
        "--steps 2001",
        "--fidelity nan",
        "--box 1,2,3",
        "--box a,b,c,d",
        "--faces -1",
        "--aligned --faces 0",
        "--alpha 0 --beta 0",
    ],
)
def test_a_wrong_call_exits_with_2(two_faces, tmp_path, flags):
    assert main(["face", str(two_faces), "-o", str(tmp_path / "out"), *flags.split()]) == 2
    assert not (tmp_path / "out").exists()


def test_restore_never_overwrites_its_input(two_faces):
    before = two_faces.read_bytes()
    assert main(["restore", str(two_faces), "-o", str(two_faces.parent), *FAST]) == 1
    assert two_faces.read_bytes() == before


def test_a_second_run_into_the_input_folder_skips_the_first_ones_pictures(small_crop, tmp_path):
    write_picture(tmp_path / "crop.png", small_crop)
    for _ in range(2):
        batch = face_files(tmp_path, tmp_path, FaceOptions(aligned=True, quality="fast"))
        assert ([report.name for report in batch.results], batch.failures) == (["crop"], [])


def test_small_or_featureless_faces_are_marked(sharp_crop):
    options = FaceOptions(aligned=True, quality="fast")
    good, small, blank = (
        reconstruct_faces(picture, options)[0]
        for picture in (sharp_crop, resize(sharp_crop, 24, 24), np.full((96, 96, 3), 128, np.uint8))
    )
    assert good.doubts == []
    assert "too small" in small.doubts[0]
    assert "too hidden" in blank.doubts[-1]
    assert blank.confidence < good.confidence


def test_a_face_at_the_photos_edge_is_marked(sharp_crop):
    (whole,) = reconstruct_faces(sharp_crop, FaceOptions(quality="fast"))
    edge = round(whole.landmarks[35, 0])  # beside the nose
    (face,) = reconstruct_faces(sharp_crop[:, :edge], FaceOptions(quality="fast", box=whole.box))
    assert "cut off" in face.doubts[-1]


def test_photos_of_one_person_share_a_shape_and_a_texture(sharp_crop, small_crop):
    first, second = reconstruct_person(
        [sharp_crop, small_crop[:, ::-1]], FaceOptions(aligned=True, quality="fast")
    )
    assert np.array_equal(first.fit.identity, second.fit.identity)
    assert first.texture is second.texture
    assert first.fit.angles[2] == pytest.approx(-second.fit.angles[2], abs=4)


def test_the_face_job_needs_no_torch_and_no_network(two_faces, tmp_path):
    script = (
        "import sys; sys.modules['torch'] = sys.modules['onnx'] = None;"
        "sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit(9));"
        "from closeup.cli.main import main; sys.exit(main(sys.argv[1:]))"
    )
    call = [
        sys.executable,
        "-c",
        script,
        "face",
        two_faces,
        "-o",
        tmp_path,
        "--samples",
        "2",
        "--json",
    ]
    report = json.loads(subprocess.run(call, check=True, capture_output=True).stdout)
    assert len(report["results"][0]["faces"]) == 2
