"""Finding a network's weights and running them with ONNX Runtime."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from closeup.errors import CloseupError, UsageError
from closeup.networks.files import SHIPPED as SHIPPED
from closeup.networks.files import find_weights as find_weights
from closeup.options.common import CommonOptions, Device

# Read as the library loads, so it has to be set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from typing import Annotated

import onnxruntime

from closeup.arrays import Floats

onnxruntime.disable_telemetry_events()

_KINDS = {"tensor(double)": np.float64, "tensor(float16)": np.float16}
_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}


class Network:
    """An ONNX file, called with named arrays of floats."""

    def __init__(self, path: Path, device: Device = "auto") -> None:
        self.path = path
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4
        # Several networks and Numba take turns on the cores; spinning would starve the next one.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        # An arena keeps each network's peak for good, and the peaks of several would add up.
        settings.enable_cpu_mem_arena = False
        providers = _providers(device)
        try:
            self._session = onnxruntime.InferenceSession(path, settings, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CloseupError(
                f"{path}: not a readable ONNX network; copy or train it again."
            ) from error
        self.inputs: dict[str, list[int | str | None]] = {
            port.name: port.shape for port in self._session.get_inputs()
        }
        self._kinds = {
            port.name: _KINDS.get(port.type, np.float32) for port in self._session.get_inputs()
        }
        self.outputs: list[str] = [port.name for port in self._session.get_outputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(
        self, **inputs: Annotated[Floats, "..."]
    ) -> dict[str, Annotated[NDArray[np.float32], "..."]]:
        try:
            feed = {name: np.asarray(inputs[name], kind, "C") for name, kind in self._kinds.items()}
            results = self._session.run(None, feed)
        except Exception as error:
            cause = " ".join(str(error).split())
            raise CloseupError(
                f"{self.path}: this network did not run ({cause}); use weights from closeup train."
            ) from error
        if not all(np.isfinite(result).all() for result in results):
            raise CloseupError(f"{self.path}: damaged weights gave NaN; copy or train them again.")
        return dict(zip(self.outputs, results, strict=True))


def load_network(name: str, options: CommonOptions) -> Network:
    """The network in `<name>.onnx`, loaded once for as long as its file stays the same."""
    return open_network(find_weights(f"{name}.onnx", options.models), options.device)


def open_network(path: Path, device: Device) -> Network:
    """The network in a file, loaded once for as long as the file stays the same."""
    if not path.is_file():
        raise CloseupError(f"{path}: these weights are missing; check the path, or reinstall.")
    return _cached_network(path, device, path.stat().st_mtime_ns)


@lru_cache(maxsize=12)
def _cached_network(path: Path, device: Device, _modified_ns: int) -> Network:
    return Network(path, device)


def _providers(device: Device) -> list[str]:
    available = onnxruntime.get_available_providers()
    if device == "auto":
        device = "cuda" if _PROVIDERS["cuda"] in available else "cpu"
    if _PROVIDERS[device] not in available:
        raise UsageError(
            f"--device {device}: this ONNX Runtime lacks that provider; "
            "install a build that has it, or use --device cpu."
        )
    return list(dict.fromkeys([_PROVIDERS[device], _PROVIDERS["cpu"]]))
