import errno
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from closeup import CaptureOptions, CloseupError, capture_take, read_picture, write_picture
from closeup.jobs.lock import lock_folder
from closeup.workflows.capture.plan import read_tables

FAST = CaptureOptions(quality="fast")
DIES_AT_THE_SECOND_MESH = """
import os, sys, pathlib, closeup
rename = pathlib.Path.replace
def dying(self, target):
    arrives = target.match("meshes/mesh-f0001.obj") and "drafts" not in target.parts
    return os._exit(9) if arrives else rename(self, target)
pathlib.Path.replace = dying
closeup.capture_take(*sys.argv[1:], closeup.CaptureOptions(quality="fast"))
"""


def products(out):
    files = [*(out / "meshes").glob("[!.]*"), *(out / "luts").iterdir()]
    return {file.relative_to(out): file.read_bytes() for file in files}


def test_a_killed_run_goes_on_and_ends_with_identical_files(master, reference, tmp_path):
    killed = subprocess.run([sys.executable, "-c", DIES_AT_THE_SECOND_MESH, master, tmp_path])
    assert killed.returncode == 9
    finished = (tmp_path / "meshes" / "mesh-f0000.png").stat().st_mtime_ns
    assert len(capture_take(master, tmp_path, FAST).frames) == 3
    assert (tmp_path / "meshes" / "mesh-f0000.png").stat().st_mtime_ns == finished
    assert products(tmp_path) == products(reference)
    assert not list(tmp_path.rglob(".closeup-partial*")) and not list(tmp_path.rglob("drafts"))


def test_saved_tables_without_a_doubt_still_open(reference, tmp_path):
    (saved,) = reference.rglob("*.npz")
    (copy := tmp_path / saved.relative_to(reference)).parent.mkdir(parents=True)
    with np.load(saved) as arrays:
        np.savez(copy, **{name: arrays[name] for name in arrays if name != "atlas_doubt"})
    tables = read_tables(tmp_path)
    assert tables.blend_weight == 1
    np.testing.assert_array_equal(tables.atlas, read_tables(reference).atlas)


def test_a_full_disk_stops_the_run_and_the_next_one_finishes(bare, tmp_path, monkeypatch):
    write = Path.write_bytes

    def filling(self, content):
        if list(tmp_path.glob("out/meshes/*.obj")) and self.suffix == ".png":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(self, content)

    with monkeypatch.context() as patch, pytest.raises(CloseupError, match="disk is full"):
        patch.setattr(Path, "write_bytes", filling)
        capture_take(bare, tmp_path / "out", FAST)
    for out in ("out", "clean"):
        capture_take(bare, tmp_path / out, FAST)
    assert products(tmp_path / "out") == products(tmp_path / "clean")


def test_changed_settings_or_inputs_are_never_mixed_with_old_results(bare, tmp_path):
    out, atlas = tmp_path / "out", "mesh-f0001.png"
    capture_take(bare, out, FAST)
    with pytest.raises(CloseupError, match="other settings"):
        capture_take(bare, out, replace(FAST, scale=1, frames="0"))
    capture_take(bare, out, replace(FAST, scale=1))
    write_picture(bare / atlas, 255 - read_picture(bare / atlas).rgb)
    capture_take(bare, out, replace(FAST, scale=1))
    assert (read_picture(out / "meshes" / atlas).rgb == read_picture(bare / atlas).rgb).all()


def test_a_second_run_is_kept_out(bare, tmp_path):
    with lock_folder(tmp_path / "out"), pytest.raises(CloseupError, match="another run"):
        capture_take(bare, tmp_path / "out", FAST)


def test_a_cluster_that_loses_a_worker_gives_the_same_files(master, reference, tmp_path):
    distributed = pytest.importorskip("distributed")

    class DieOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        with cluster.get_client() as client:
            client.register_plugin(DieOnce())
        options = replace(FAST, cluster=cluster.scheduler_address)
        assert not capture_take(master, tmp_path / "out", options).failures
    assert (tmp_path / "died").exists()
    assert products(tmp_path / "out") == products(reference)
