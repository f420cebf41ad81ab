"""The encoder's soft white light, as spherical harmonics up to the second order."""

import numpy as np
from numpy.typing import NDArray

LIGHT_TERMS = 8


def light_basis(normals: NDArray[np.floating]) -> NDArray[np.floating]:
    """The harmonics (N, 8) of normals in view axes, shifted to average about zero over a face."""
    x, y, z = normals.T
    return np.stack([x, y, z - 0.7, x * y, x * z, y * z, x * x - y * y, z * z - 0.55], axis=1)
