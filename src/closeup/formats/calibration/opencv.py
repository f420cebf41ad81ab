"""OpenCV's YAML: a file for each camera, or EasyMocap's intri.yml and extri.yml.

The conventions are ours already.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from closeup.arrays import Vector
from closeup.formats.calibration import convert
from closeup.formats.links import read_text
from closeup.geometry.camera import Camera
from closeup.imaging.files import require_file

# OpenCV fixes no names; these are from its samples, from ROS and from EasyMocap.
_KEYS = {
    "K": ("K", "camera_matrix", "cameraMatrix"),
    "R": ("Rot", "R", "rotation_matrix", "rvec", "rotation"),
    "T": ("T", "t", "translation_vector", "tvec", "translation"),
    "dist": ("dist", "D", "distortion_coefficients", "dist_coeffs", "distCoeffs"),
    "W": ("W", "image_width", "width"),
    "H": ("H", "image_height", "height"),
}
_LARGEST_MATRIX = 16


def camera_files(folder: Path) -> list[Path]:
    """The YAML files in a folder."""
    return sorted([*folder.glob("[!.]*.yml"), *folder.glob("[!.]*.yaml")])


def read_camera(path: Path) -> Camera:
    """The camera in one file, named after it."""
    content = _load(path)
    camera = _camera(content, path.stem, "")
    if content.get("fisheye_model") == "1" or content.get("distortion_model") == "equidistant":
        return convert.with_fisheye_lens(camera, _numbers(_find(content, "dist", "")))
    return camera


def read_easymocap(path: Path) -> list[Camera]:
    """The cameras that have a pose, given either file of the pair."""
    poses = _load(path.with_stem("extri"))
    content = _load(path.with_stem("intri")) | poses
    return [_camera(content, name, f"_{name}") for name in poses["names"]]


def _load(path: Path) -> dict[str, Any]:
    # OpenCV's "%YAML:1.0" is not YAML. The base loader builds only strings, lists and mappings,
    # so it ignores OpenCV's tags and keeps a camera "01" from becoming 1.
    text = re.sub(r"^%YAML.*", "", read_text(require_file(path, 50_000_000)))
    return yaml.load(text, yaml.BaseLoader)


def _camera(content: dict[str, Any], name: str, ending: str) -> Camera:
    K, R, t = (_numbers(_find(content, key, ending)) for key in "KRT")
    if R.size == 3:
        from scipy.spatial.transform import Rotation

        R = Rotation.from_rotvec(R).as_matrix()
    lens = _numbers(_find(content, "dist", ending, default=[]))
    # EasyMocap writes -1 for a size that it does not know.
    width, height = (max(int(float(_find(content, key, ending, default=0))), 0) for key in "WH")
    matrices = K.reshape(3, 3), R.reshape(3, 3), t.reshape(3)
    return Camera(width, height, *matrices, lens if lens.size else None, name)


def _find(content: dict[str, Any], key: str, ending: str, default: Any = None) -> Any:
    found = next((content[k + ending] for k in _KEYS[key] if k + ending in content), default)
    if found is None:
        raise KeyError(key + ending)
    return found


def _numbers(value: Any) -> Vector:
    rows = value["data"] if isinstance(value, dict) else value
    if not isinstance(rows, list):
        raise ValueError("a matrix is no list of numbers")
    # Counted first and only two deep, since aliases let a tiny file nest billions of numbers.
    rows = [row if isinstance(row, list) else [row] for row in rows]
    if sum(map(len, rows)) > _LARGEST_MATRIX:
        raise ValueError("a matrix is too large")
    return np.array([float(cell) for row in rows for cell in row])
