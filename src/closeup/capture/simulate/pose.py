"""Another pose for a scan that has no skeleton."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from scipy.spatial.transform import Rotation

from closeup.arrays import Floats, Vector3
from closeup.geometry.mesh import Mesh


def repose(mesh: Mesh, up: Vector3, amount: float = 1.0) -> Mesh:
    """Twist the trunk, turn the head, lean, and swing out the arms and legs, by bending space."""
    height = mesh.vertices @ up
    tall = np.ptp(height)
    level = ((height - height.min()) / tall)[:, None]  # 0 at the feet, 1 at the crown
    outward = mesh.vertices - height[:, None] * up
    outward -= outward.mean(axis=0)
    reach = np.linalg.norm(outward, axis=1, keepdims=True) / tall
    arms = _ramp(reach, 0.08, 0.15) * _ramp(level, 0.84, 0.5) * _ramp(level, 0.3, 0.42)
    spread = outward * (1 + amount * (0.5 * arms + 0.35 * _ramp(level, 0.45, 0.0)))
    angle = amount * np.radians(20 * (level - 0.55) + 15 * _ramp(level, 0.82, 0.88))
    turned = Rotation.from_rotvec(angle * up).apply(spread)
    sideways = np.cross(up, (0.6, 0.6, 0.6))
    shift = amount * tall * (0.035 * np.sin(4 * level) * sideways + 0.04 * arms * up)
    return replace(mesh, vertices=mesh.vertices + turned - outward + shift)


def _ramp(values: Annotated[Floats, "V 1"], start: float, end: float) -> Annotated[Floats, "V 1"]:
    share = np.clip((values - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)
