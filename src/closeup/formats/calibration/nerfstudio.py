"""nerfstudio's transforms.json (docs.nerf.studio/quickstart/data_conventions.html).

Poses take the camera to the world, with OpenGL's axes: Y up, looking down -Z. The first pixel's
centre is at (0.5, 0.5).
"""

from typing import Any

import numpy as np

from closeup.arrays import Matrix4
from closeup.formats.calibration import convert
from closeup.geometry.camera import Camera

_OPENGL_FROM_OPENCV = np.diag([1.0, -1, -1, 1])


def parse(content: dict[str, Any]) -> list[Camera]:
    """The cameras, in the world of the reconstruction that the file was converted from."""
    applied = _square(content.get("applied_transform", np.eye(4)))
    applied[:3] *= content.get("applied_scale", 1)
    original_from_saved = np.linalg.inv(applied)
    cameras = [_camera(content | frame, original_from_saved) for frame in content["frames"]]
    return convert.name_by_pictures(cameras)


def _camera(frame: dict[str, Any], original_from_saved: Matrix4) -> Camera:
    pose = original_from_saved @ _square(frame["transform_matrix"]) @ _OPENGL_FROM_OPENCV
    K = convert.corner_based_intrinsics(*(float(frame[k]) for k in ("fl_x", "fl_y", "cx", "cy")))
    size = int(frame["w"]), int(frame["h"])
    camera = Camera(*size, K, *convert.invert_pose(pose), name=frame["file_path"])
    listed = [frame.get(key, 0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")]
    *radial, p1, p2 = map(float, frame.get("distortion_params", listed))
    model = frame.get("camera_model", "OPENCV")
    if model == "OPENCV_FISHEYE":
        return convert.with_fisheye_lens(camera, radial)
    if model not in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"):
        raise ValueError(f"camera model {model} is not supported")
    return convert.with_polynomial_lens(camera, radial, p1, p2)


def _square(rows: Any) -> Matrix4:
    return np.vstack([np.array(rows, float)[:3], [0, 0, 0, 1]])
