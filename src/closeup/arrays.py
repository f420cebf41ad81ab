"""Array types that say their shape. Any other is written `Annotated[Floats, "N 68 2"]`.

H and W are a picture's height and width, V counts vertices, T triangles, and N anything else.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Integers = NDArray[np.integer]

type Rgb = Annotated[NDArray, "H W 3"]
"""A picture at any depth: uint8, uint16, or floats from 0 to 1."""
type Rgb8 = Annotated[NDArray[np.uint8], "H W 3"]
type RgbFloat = Annotated[NDArray[np.float32], "H W 3"]
"""sRGB from 0 to 1."""
type Plane = Annotated[NDArray[np.float32], "H W"]
type Mask = Annotated[NDArray[np.bool_], "H W"]

type Points2 = Annotated[Floats, "N 2"]
type Points3 = Annotated[Floats, "N 3"]
type Vector = Annotated[Floats, "N"]
type Vector3 = Annotated[Floats, "3"]
type Matrix3 = Annotated[Floats, "3 3"]
type Triangles = Annotated[NDArray[np.int32], "T 3"]
