"""Soft white light, as spherical harmonics up to the second order."""

import numpy as np
from numpy.typing import NDArray

from closeup.face.morphable.harmonics import LIGHT_TERMS as LIGHT_TERMS
from closeup.face.morphable.harmonics import light_basis


def shading(normals: NDArray[np.floating], light: NDArray[np.floating]) -> NDArray[np.floating]:
    """How bright a surface looks, on sRGB values, against the face's average of 1."""
    return 1 + light_basis(normals) @ light
