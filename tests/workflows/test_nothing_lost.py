"""Ordinary sequences of commands, and random ones, lose nothing."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from closeup import read_mesh, read_picture, write_obj, write_picture
from closeup.cli.main import main
from closeup.geometry.mesh import Mesh
from closeup.imaging.resample import resize

CORNERS = np.int32([[0, 1, 2]])
TRIANGLE = Mesh(np.eye(3), CORNERS, np.array([[0.0, 0], [1, 0], [0, 1]]), CORNERS)


def closeup(line):
    fast = [] if line.startswith(("compare", "check")) else ["--quality", "fast"]
    return main([*line.split(), *fast, "--quiet"])


def tree(folder):
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {f: f.read_bytes() for f in files if not any(p.startswith(".clo") for p in f.parts)}


def noise(seed, side=16):
    return np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8)


def put(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_picture(path, picture)


def put_mesh(path, seed, atlas="texture.png"):
    put(Path(path).parent / atlas, noise(seed))
    write_obj(path, TRIANGLE, atlas)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_another_mesh_with_a_texture_of_the_same_name_gets_a_folder():
    put_mesh("a/a.obj", 1)
    put_mesh("b/b.obj", 2)
    assert closeup("upscale a/a.obj -o k") == 0
    first = tree("k")
    assert closeup("upscale b/b.obj -o k") == closeup("upscale b/b.obj -o k") == 0
    assert first.items() <= tree("k").items() and len(tree("k")) == 6
    assert read_mesh("k/b/b.obj").atlases == [Path("k/b/texture.png")]


def test_tuning_keeps_weights_that_it_did_not_make(astronaut, monkeypatch):
    from closeup.networks.runner import SHIPPED

    monkeypatch.setattr("closeup.superres.tune._WORTHWHILE_DB", -9)
    put("in/a.png", astronaut)
    shutil.copytree(SHIPPED, "proj/models", ignore=lambda _, n: [f for f in n if "ups" not in f])
    before = tree("proj")
    assert closeup("upscale in -o proj --tune fast --models proj/models") == 0
    assert before.items() <= tree("proj").items()
    assert Path("proj/models-2/upscaler-fast.onnx").exists()


def test_restore_spares_an_unrelated_picture_and_skips_its_own(capsys):
    put("tue/b.jpg", noise(0))
    put("tue/b.png", noise(1))
    before = tree("tue")
    assert closeup("restore tue/b.jpg -o tue --overwrite") == 1 and tree("tue") == before
    assert "b.png: Closeup has no record" in capsys.readouterr().err
    for _ in range(2):
        closeup("restore tue -o tue")
    assert [file.name for file in sorted(tree("tue"))] == [
        "b-jpg.png",
        "b-png.png",
        "b.jpg",
        "b.png",
    ]


def test_each_camera_keeps_its_pictures_and_table_and_masks_are_left_alone(astronaut):
    photo = resize(astronaut, 48, 48)
    put("still.png", photo)
    for number in range(2):
        put(f"cam0{number}/0.png", photo // (2 + number))
        put(f"cam0{number}/masks/0.png", np.full((48, 48), 255, np.uint8))
    assert closeup("match-colour cam00 --to still.png -o out") == 0
    first = tree("out")
    assert closeup("match-colour cam01 --to still.png -o out") == 0
    assert first.items() <= tree("out").items()
    expected = ["0.png", "cam01/0.png", "cam01/colour.cube", "colour.cube"]
    assert sorted(tree("out")) == [Path("out", name) for name in expected]


def test_faces_of_other_photos_stay_listed_beside_other_pages(small_crop):
    put("mon/IMG_1.png", small_crop)
    put("tue/IMG_1.png", small_crop[:, ::-1])
    put_mesh("take/0.obj", 0)
    assert closeup("face mon -o out --aligned") == 0
    first = tree("out/IMG_1")
    assert closeup("face tue/IMG_1.png -o out --aligned") == closeup("capture take -o out") == 0
    assert tree("out/IMG_1") == first
    index, faces = (Path("out", name).read_text("utf-8") for name in ("index.html", "faces.html"))
    assert 'href="faces.html"' in index and 'href="capture.html"' in index
    assert '"IMG_1/face-00/head.glb' in faces and '"IMG_1-png/face-00/head.glb' in faces
    put("mon/IMG_1.png", small_crop[1:])
    assert closeup("face mon -o out --box 2,2,12,12") == 0
    listed = json.loads(Path("out/IMG_1/faces.json").read_bytes())["faces"]
    assert [(f["folder"], "outdated" in f) for f in listed] == [
        ("face-00", True),
        ("face-01", False),
    ]


def test_a_users_own_index_page_stays():
    put_mesh("take/0.obj", 0)
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    assert closeup("capture take -o site --overwrite") == 0
    assert Path("site/index.html").read_text() == "mine" and Path("site/capture.html").exists()


def test_each_take_keeps_its_check_and_each_pair_its_heat_map():
    for seed, name in enumerate("ab"):
        put_mesh(f"{name}/0.obj", seed)
        assert closeup(f"check {name}") == closeup(f"compare a/texture.png {name}/texture.png") == 0
    reports = [Path("closeup-check", name, "check.json") for name in ("", "b")]
    assert [Path(json.loads(path.read_bytes())["take"]).name for path in reports] == ["a", "b"]
    assert not np.array_equal(*(read_picture(f"closeup-heat{n}.png").rgb for n in ("", "-2")))
    again = "compare b/texture.png a/texture.png -o closeup-heat.png"
    assert (closeup(again), closeup(f"{again} --overwrite")) == (1, 0)


class Desk(RuleBasedStateMachine):
    """Commands into one folder, among a user's own files, edits, deletions and changed inputs."""

    INPUTS = st.sampled_from(["x/a.png", "x/a.jpg", "y/a.png", "y/b.jpg"])
    TAKES = st.sampled_from(["one", "two"])

    def __init__(self):
        super().__init__()
        os.chdir(tempfile.mkdtemp(dir=self.home))
        for seed, name in enumerate(["x/a.png", "x/a.jpg", "y/a.png", "y/b.jpg"]):
            put(name, noise(seed))
        put_mesh("one/a.obj", 4)
        put_mesh("two/a.obj", 5)
        self.steps = 10
        self.held = {}  # for each file in OUT: its bytes, who made it, and whether it was edited

    def run(self, line, maker, overwrite):
        """A run may change only what the same command made of the same input."""
        before = tree("out")
        status = closeup(f"{line} -o out" + " --overwrite" * overwrite)
        after = tree("out")
        # `restore` finds no face in noise, and says so, but still enlarges it.
        assert status == 0 or before == after or maker[0] == "restore"
        for file in before.keys() | after.keys():
            if before.get(file) != after.get(file):
                by = "page" if file.suffix == ".html" else maker
                _, earlier, edited = self.held.pop(file, (None, by, False))
                assert earlier == by and (overwrite or not edited), file
                self.held |= {file: (after[file], by, False)} if file in after else {}

    @rule(source=INPUTS | TAKES, scale=st.sampled_from([2, 4]), overwrite=st.booleans())
    def upscale(self, source, scale, overwrite):
        self.run(f"upscale {source} --scale {scale}", ("upscale", source), overwrite)

    @rule(source=INPUTS, overwrite=st.booleans())
    def restore(self, source, overwrite):
        self.run(f"restore {source}", ("restore", source), overwrite)

    @rule(take=TAKES, flags=st.sampled_from(["", "--glb", "--scale 1"]), overwrite=st.booleans())
    def capture(self, take, flags, overwrite):
        if not any(file.parent.name == "meshes" for file in self.held):
            # With its frames deleted, what is left of a take no longer keeps another out.
            for file, (content, maker, edited) in self.held.items():
                if maker[0] == "capture":
                    self.held[file] = content, ("capture", take), edited
        self.run(f"capture {take} {flags}", ("capture", take), overwrite)

    @rule(take=TAKES, overwrite=st.booleans())
    def check(self, take, overwrite):
        self.run(f"check {take}", ("check", take), overwrite)

    @rule(source=INPUTS, overwrite=st.booleans())
    def compare(self, source, overwrite):
        self.run(f"compare {source} x/a.png", ("compare", source), overwrite)

    @rule(source=INPUTS | TAKES.map("{}/texture.png".format))
    def change_an_input(self, source):
        self.steps += 1
        put(source, noise(self.steps))

    @rule(name=st.sampled_from(["a.png", "texture.png", "index.html", "report.json", "heat.png"]))
    def keep_a_file(self, name):
        if (file := Path("out", name)) not in self.held and file not in self.deleted:
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(b"mine")
            self.held[file] = b"mine", "user", False

    @rule(choice=st.integers(0, 99), delete=st.booleans())
    def edit_or_delete(self, choice, delete):
        if self.held:
            file = sorted(self.held)[choice % len(self.held)]
            content, maker, _ = self.held.pop(file)
            if delete:
                file.unlink()
                self.deleted |= {file}
            else:
                file.write_bytes(content + b"\n")
                self.held[file] = content + b"\n", maker, True

    deleted = frozenset()  # A file that takes the place of one of these counts as an edit.

    @invariant()
    def every_byte_is_accounted_for(self):
        assert tree("out") == {file: held[0] for file, held in self.held.items()}


def test_random_commands_edits_and_refusals_lose_no_byte(tmp_path, monkeypatch):
    from hypothesis.stateful import run_state_machine_as_test

    monkeypatch.setattr(Desk, "home", tmp_path, raising=False)
    run_state_machine_as_test(Desk, settings=settings(max_examples=8, stateful_step_count=16))
