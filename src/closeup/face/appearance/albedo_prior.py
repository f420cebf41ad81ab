"""The whole head's mean albedo, how it varies between people, and how light falls on it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Matrix3, Plane
from closeup.errors import CloseupError
from closeup.networks.files import find_weights
from closeup.networks.tensor_files import read_tensors, tensor_bytes

FILE_NAME = "albedo.safetensors"
MODE_SIZE = 128

type LogColour = Annotated[NDArray[np.float32], "H W 3"]
"""The logarithms of brightness, of red over green, and of green over blue.

Light multiplies colour, so here it adds, and white light moves the first channel alone.
"""

_BLACK = 0.03  # added to sRGB before the logarithm, which would blow up the noise in shadows
_OPPONENT = np.array([[0.3, 0.55, 0.15], [1, -1, 0], [0, 1, -1]], np.float32)


def to_log(rgb: Annotated[NDArray, "... 3"]) -> LogColour:
    """From sRGB of 0 to 1: a picture, or one colour."""
    return _transformed(np.log(np.maximum(rgb, 0, dtype=np.float32) + _BLACK), _OPPONENT)


def from_log(colour: LogColour) -> Annotated[NDArray[np.float32], "... 3"]:
    """Back to sRGB."""
    return as_gain(colour) - _BLACK


def as_gain(difference: LogColour) -> Annotated[NDArray[np.float32], "... 3"]:
    """The factor on red, green and blue that a difference of log colours stands for."""
    return np.exp(_transformed(difference, np.linalg.inv(_OPPONENT)))


def _transformed(
    colours: Annotated[NDArray, "... 3"], matrix: Matrix3
) -> Annotated[NDArray[np.float32], "... 3"]:
    return cv2.transform(colours, matrix) if colours.ndim == 3 else colours @ matrix.T


@dataclass(frozen=True, eq=False)
class AlbedoPrior:
    """Log colours over the atlas, against the plain skin's. A mode is one standard deviation."""

    mean: LogColour
    by_tone: LogColour
    """What is added to `mean` for each unit by which skin is lighter than `usual_tone`."""
    half_modes: Annotated[Floats, "K H W/2 3"]
    """The left half of each mode; they are symmetric."""
    light_modes: Annotated[Floats, "J H W"]
    """Log shading under sun, sky and floodlights, with cast shadows."""
    occlusion: Plane
    """The share of the sky that a texel sees."""
    tones: Annotated[Floats, "3 3"]
    """Plain skin in even white light, as log colours: the darkest, the usual and the palest."""

    @property
    def usual_tone(self) -> float:
        """The log brightness of the skin that `mean` describes."""
        return float(self.tones[1, 0])

    def to_bytes(self, credit: str) -> bytes:
        """The prior as a safetensors file."""
        arrays = {name: np.ascontiguousarray(a, np.float16) for name, a in vars(self).items()}
        return tensor_bytes(arrays, {"format": "1", "credit": credit})


def load_albedo_prior(models: Path | None = None) -> AlbedoPrior:
    """The prior in `models`, or else the one that ships."""
    return _read(find_weights(FILE_NAME, models))


@lru_cache(maxsize=2)
def _read(path: Path) -> AlbedoPrior:
    try:
        arrays, _ = read_tensors(path)
        return AlbedoPrior(**{name: array.astype(np.float32) for name, array in arrays.items()})
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise CloseupError(f"{path}: not a readable albedo prior; train it again.") from error
