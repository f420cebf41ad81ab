"""The encoder's soft white light, as spherical harmonics up to the second order."""

from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Points3

LIGHT_TERMS = 8


def light_basis(normals: Points3) -> Annotated[Floats, "N 8"]:
    """The harmonics of normals in view axes, shifted to average about zero over a face."""
    x, y, z = normals.T
    return np.stack([x, y, z - 0.7, x * y, x * z, y * z, x * x - y * y, z * z - 0.55], axis=1)
