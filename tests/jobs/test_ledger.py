import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from closeup import CloseupError
from closeup.jobs import digests
from closeup.jobs.ledger import Ledger
from closeup.jobs.outputs import open_output


def contents(out):
    return {p.relative_to(out).as_posix(): p.read_bytes() for p in out.glob("**/[!.]*.x")}


def test_a_result_replaces_its_earlier_self_and_nothing_else(tmp_path):
    (tmp_path / "mine.x").write_bytes(b"mine")
    Ledger(tmp_path).save("job/a", {"a.x": b"1", "old/b.x": b"1"})
    Ledger(tmp_path).save("job/a", {"a.x": b"2"}, recipe="r", summary=(1, Path("p")))
    ledger = Ledger(tmp_path, overwrite=True)
    for key, name, why in (("job/a", "mine.x", "no record"), ("job/b", "a.x", "belongs to")):
        with pytest.raises(CloseupError, match=why):
            ledger.save(key, {"new.x": b"3", name: b"3"})
    assert contents(tmp_path) == {"mine.x": b"mine", "a.x": b"2"}
    assert not (tmp_path / "old").exists()
    assert ledger.is_current("job/a", "r") and not ledger.is_current("job/a", "other")
    assert ledger.under("job/")["a"].summary == [1, "p"]


def test_an_edit_of_the_same_size_and_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_NS", 20_000_000)
    ledger, file = Ledger(tmp_path), tmp_path / "a.x"
    ledger.save("job/a", {"a.x": b"1"})
    before = file.stat()
    while not ledger.digests._known:
        assert not ledger.edited("job/a")
    file.write_bytes(b"2")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(CloseupError, match="--overwrite"):
        ledger.check("job/a")
    Ledger(tmp_path, overwrite=True).save("job/a", {"a.x": b"3"})
    assert file.read_bytes() == b"3"


def test_an_input_stays_even_if_closeup_wrote_it(tmp_path):
    Ledger(tmp_path).save("job/a", {"a.x": b"1"})
    ledger = Ledger(tmp_path, overwrite=True)
    (tmp_path / "link").symlink_to(tmp_path)
    ledger.protect([tmp_path / "link/a.x"])
    with pytest.raises(CloseupError, match="overwrite this input"):
        ledger.check("job/a", ["a.x"])
    ledger.save("job/a", {"b.x": b"2"})
    assert (tmp_path / "a.x").read_bytes() == b"1"


def test_a_shared_file_goes_with_its_last_user(tmp_path):
    ledger, both = Ledger(tmp_path), {"job/a", "job/b"}
    for name, content in (("a", b"1"), ("b", b"2")):
        ledger.save(f"job/{name}", {f"{name}.x": b"0", "shared.x": content}, shares=both)
    ledger.save("job/b", {"b.x": b"0"})
    assert (tmp_path / "shared.x").exists() and not ledger.edited("job/a")
    ledger.save("job/a", {"a.x": b"0"})
    assert not (tmp_path / "shared.x").exists()


def test_the_next_run_completes_a_commit_but_spares_later_edits(tmp_path, monkeypatch):
    Ledger(tmp_path).save("job/a", dict.fromkeys(["a.x", "b.x", "c.x", "gone.x"], b"old"))
    rename = Path.replace

    def dying(self, target):
        return sys.exit() if target == tmp_path / "b.x" else rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        Ledger(tmp_path).save("job/a", dict.fromkeys(["a.x", "b.x", "c.x"], b"new"))
    (tmp_path / "c.x").write_bytes(b"edit")
    with open_output(tmp_path) as ledger:
        assert contents(tmp_path) == {"a.x": b"new", "b.x": b"new", "c.x": b"edit"}
        assert ledger.edited("job/a") == ["c.x"]


@pytest.mark.parametrize("damage", [lambda text: text[:40], lambda t: t.replace("a.x", "../a.x")])
def test_a_damaged_record_claims_nothing(tmp_path, damage):
    (tmp_path / "a.x").write_bytes(b"1")
    Ledger(out := tmp_path / "out").save("job/a", {"a.x": b"1"})
    (record,) = out.glob(".closeup/results/*")
    record.write_text(damage(record.read_text()))
    Ledger(out).save("job/a", {"b.x": b"2"})
    assert contents(tmp_path) == {"a.x": b"1", "out/a.x": b"1", "out/b.x": b"2"}


def test_the_ledger_runs_on_a_bare_training_host():
    script = (
        "import json, sys, closeup; before = set(sys.modules); import closeup.jobs.ledger;"
        "import closeup.jobs.migrate; new = set(sys.modules) - before;"
        "print(json.dumps({n: getattr(sys.modules[n], '__file__', 0) for n in new}))"
    )
    modules = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"closeup"}
    for name in filter(lambda name: name.startswith("closeup"), modules):
        ast.parse(Path(modules[name]).read_text("utf-8"), feature_version=(3, 12))
