import errno
import json
import math
from pathlib import Path

import numpy as np
import pytest

from closeup import CloseupError
from closeup.jobs import atomic
from closeup.jobs.lock import lock_folder


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_a_full_disk_leaves_the_old_file(tmp_path):
    atomic.save_bytes(tmp_path / "a.txt", b"old")
    with pytest.raises(atomic.DiskFullError), atomic.atomic_file(tmp_path / "a.txt") as partial:
        partial.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert names(tmp_path) == ["a.txt"] and (tmp_path / "a.txt").read_text() == "old"


def test_unwritable_place_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CloseupError, match="out: cannot be written"):
        atomic.make_folder(tmp_path / "file" / "out")


def test_json_is_strict(tmp_path):
    atomic.save_json(tmp_path / "a.json", {"a": np.array([1, math.inf]), "b": Path("x")})
    assert json.loads((tmp_path / "a.json").read_text()) == {"format": 1, "a": [1, None], "b": "x"}


def test_one_run_at_a_time_and_leftovers_go(tmp_path):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes" / f"{atomic.PARTIAL_PREFIX}1.png").touch()
    with lock_folder(tmp_path), pytest.raises(CloseupError, match="another run"):
        lock_folder(tmp_path).__enter__()
    with lock_folder(tmp_path):
        assert names(tmp_path / "meshes") == []
