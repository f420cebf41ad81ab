"""Finding a calibration, telling its format, and checking what it says."""

import json
import struct
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from yaml import YAMLError

from closeup.errors import CloseupError
from closeup.formats.calibration import colmap, metashape, native, nerfstudio, opencv
from closeup.formats.links import folded, read_text
from closeup.geometry.camera import Camera
from closeup.imaging.files import require_file

_FOLDERS = (".", "calibration", "colmap", "sparse/0", "sparse", "colmap/sparse/0")
_NAMES = ("cameras.json", "transforms.json", "extri.yml", "cameras.bin", "cameras.txt")
_MAX_SIDE = 32_000  # pixels
_MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError),
    *(struct.error, ParseError, YAMLError),
)


def find_calibration(folder: Path) -> Path | None:
    """The calibration in a take's folder, wherever its tool leaves it."""
    for place in (folder / name for name in _FOLDERS):
        for name in _NAMES:
            if (place / name).is_file():
                return place / name
        for file in sorted(place.glob("[!.]*.xml")):
            if metashape.looks_like(file):
                return file
    if opencv.camera_files(folder / "calibration"):
        return folder / "calibration"
    files = (file for place in _FOLDERS[:2] for file in (folder / place).glob("[!.]*.json"))
    others = sorted(filter(_holds_cameras, files))
    if len(others) > 1:
        raise CloseupError(
            f"{folder}: both {others[0].name} and {others[1].name} are calibrations; "
            "name one with --calibration."
        )
    return others[0] if others else None


def _holds_cameras(file: Path) -> bool:
    try:
        return bool(read_cameras(file))
    except CloseupError:
        return False


def read_cameras(path: Path) -> list[Camera]:
    """The cameras in a calibration file, or in a folder that holds one.

    Where the format does not state a camera's size, its width and height are 0.
    """
    if path.is_dir():
        path = find_calibration(path) or path
    try:
        with np.errstate(all="ignore"):
            cameras = [_checked(path, camera) for camera in _parse(path)]
    except _MALFORMED as error:
        cause = f"no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise CloseupError(
            f"{path}: not a whole calibration ({cause[:160]}); export it again."
        ) from error
    if not cameras:
        raise CloseupError(f"{path}: holds no calibrated camera; export it again.")
    if len({folded(camera.name) for camera in cameras}) < len(cameras):
        raise CloseupError(f"{path}: two cameras share a name; give each its own.")
    return cameras


def _parse(path: Path) -> list[Camera]:
    if path.is_dir():
        return [opencv.read_camera(file) for file in opencv.camera_files(path)]
    suffix = require_file(path).suffix.lower()
    if suffix == ".json":
        content = json.loads(read_text(path))
        is_nerf = isinstance(content, dict) and "frames" in content
        return nerfstudio.parse(content) if is_nerf else native.parse(content)
    if suffix == ".xml":
        return metashape.read(path)
    if suffix in (".bin", ".txt"):
        return colmap.read(path)
    if path.stem in ("intri", "extri"):
        return opencv.read_easymocap(path)
    return [opencv.read_camera(path)]


def _checked(path: Path, camera: Camera) -> Camera:
    if (fault := _fault(camera)) is not None:
        raise CloseupError(f"{path}: camera '{camera.name}' {fault}; correct the calibration.")
    left, _, right = np.linalg.svd(camera.R)  # Files round their rotations.
    return replace(camera, R=left @ right)


def _fault(camera: Camera) -> str | None:
    K, R, name = camera.K, camera.R, camera.name
    lens = np.zeros(4) if camera.distortion is None else camera.distortion
    if not name.strip(". ") or not name.isprintable() or set(name) & set("/\\:"):
        return "has a name that no file can have"
    if not all((np.abs(values) < 1e15).all() for values in (K, R, camera.t, lens)):
        return "holds NaN or an infinite number"
    if not (0 <= camera.width <= _MAX_SIDE and 0 <= camera.height <= _MAX_SIDE):
        return f"has a size outside 1 to {_MAX_SIDE} pixels"
    if min(K[0, 0], K[1, 1]) < 1e-6:
        return "has a singular K: its focal length is not positive"
    if not np.allclose([*K[2], K[1, 0]], [0, 0, 1, 0]):
        return "has a K whose last row is not 0, 0, 1; it may be transposed"
    if np.abs(R @ R.T - np.eye(3)).max() > 0.01:
        return "has an R that is singular or scaled, and so no rotation"
    if np.linalg.det(R) < 0:
        return "has an R that mirrors"
    if lens[12:].any():
        return "has a tilted sensor, which is not supported"
    return None
