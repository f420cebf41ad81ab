"""Settings that every job takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from closeup.options.checks import Options

Quality = Literal["fast", "standard", "best"]
Device = Literal["auto", "cpu", "cuda", "coreml"]


@dataclass(frozen=True, kw_only=True)
class CommonOptions(Options):
    """How hard a job works, and with which networks."""

    quality: Quality = "standard"
    """Trades time for quality."""
    models: Path | None = None
    """A folder of weights from `closeup train`. What it lacks comes from the package."""
    device: Device = "auto"
    """Where the networks run. `auto` takes CUDA if ONNX Runtime's GPU build is installed."""
    overwrite: bool = False
    """Replace Closeup's own outputs even if you have edited them. Other files never are."""
