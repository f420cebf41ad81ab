"""Array types that say their shape. Any other is written `Annotated[Floats, "N 68 2"]`.

H and W are a picture's height and width, V counts vertices, T triangles, and N anything else.
C counts channels, and `...` stands for any number of axes.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Integers = NDArray[np.integer]
type Elementwise = Annotated[NDArray, "..."]
"""Any shape, for a function that treats each value alone."""

type Pixels = Annotated[NDArray, "H W ..."]
"""A picture at any depth, with or without an axis of channels."""
type Layers = Annotated[NDArray, "H W C"]
type LayersFloat = Annotated[NDArray[np.float32], "H W C"]
type Grey = Annotated[NDArray, "H W"]
type Grey8 = Annotated[NDArray[np.uint8], "H W"]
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
type Matrix4 = Annotated[Floats, "4 4"]
type Colours = Annotated[Floats, "N 3"]
type Indices = Annotated[Integers, "N"]
type Triangles = Annotated[NDArray[np.int32], "T 3"]
