"""Training from a pack must run on Python 3.12 with only NumPy, PyTorch and ONNX."""

import ast
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
LIBRARIES = {"numpy", "torch", "onnx", "filelock"}  # PyTorch depends on filelock.


def imported_by(file):
    """The modules, with their packages, that load with this one; and the names taken from them."""
    for node in ast.parse(file.read_text("utf-8"), feature_version=(3, 12)).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = [
                    *filter(None, getattr(node, "module", "").split(".")),
                    *alias.name.split("."),
                ]
                yield from (parts[: length + 1] for length in range(len(parts)))


def test_all_that_training_loads_is_portable():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    linted = [
        re.compile(re.sub(r"\*+", ".*", glob).translate(str.maketrans("{,}", "(|)")))
        for glob, version in settings["tool"]["ruff"]["per-file-target-version"].items()
        if version == "py312"
    ]
    training = SOURCE / "closeup/training"
    files = [training / "__main__.py", training / "loop.py", training / "data/pack.py"]
    files += training.glob("*/recipe.py")
    for file in files:
        text, name = file.read_text("utf-8"), file.relative_to(ROOT).as_posix()
        if len(ast.parse(text).body) > 1:
            assert any(glob.fullmatch(name) for glob in linted), f"ruff must hold {name} to py312"
        assert "TYPE_CHECKING" not in text or "from __future__ import annotations" in text, name
        for parts in imported_by(file):
            assert parts[0] in {"closeup", *LIBRARIES, *sys.stdlib_module_names}, (name, parts)
            path = SOURCE.joinpath(*parts)
            found = (path.with_suffix(".py"), path / "__init__.py")
            files += [each for each in found if each.exists() and each not in files]
    assert SOURCE / "closeup/face/morphable/model.py" in files


def test_a_kit_keeps_to_its_size_and_trains_without_other_libraries(pack, tmp_path, monkeypatch):
    kit = tmp_path / "kit"
    arguments = ["upscaler", str(pack), "-o", str(kit), "--megabytes", "3"]
    monkeypatch.setattr(sys, "argv", ["training_kit", *arguments])
    runpy.run_path(str(ROOT / "tools/training_kit.py"), run_name="__main__")
    assert sum(file.stat().st_size for file in kit.rglob("*")) < 3e6
    missing = ["cv2", "PIL", "onnxruntime", "pydantic", "safetensors", "lazy_loader", "cyclopts"]
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({missing}));"
        "runpy.run_module('closeup.training', run_name='__main__')"
    )
    flags = "upscaler data.pack -o out --steps 1 --batch 1 --rate 0.5"
    subprocess.run([sys.executable, "-c", program, *flags.split()], cwd=kit, check=True)
    assert "--rate 0.5" in (kit / "out/upscaler.card.json").read_text()
