"""The appearance model: a mixture of Gaussians over face maps, and its file.

A map is `light * (mean + basis @ code) - BLACK`. The smooth `light` holds the skin's colour and
the broad shading, so the code only has to describe brows, eyes, nose, lips, teeth and beard.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from closeup.arrays import Floats, Plane, RgbFloat, Vector
from closeup.errors import CloseupError
from closeup.face.appearance.chart import MAP_SIZE, Chart
from closeup.face.morphable.pose import HeadFit
from closeup.networks.files import find_weights

FILE_NAME = "appearance.safetensors"
BLACK = np.float32(0.06)  # added before dividing, so that noise in the dark is not magnified
_LIGHT_CELLS, _LIGHT_SIGMA = 18, 1.7  # a sigma of about 17 mm
_HALF = MAP_SIZE // 2
_SHAPE_TERMS = 20


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    """K basis maps, M kinds of face and C conditions. It holds no example, nor any one's code."""

    chart: Chart
    mean: RgbFloat
    basis: Annotated[Floats, "H W 3 K"]  # each map is even or odd from left to right
    shares: Annotated[Floats, "M"]
    conditions: Annotated[Floats, "M C"]  # the mean of `conditions_of` in each kind
    condition_precision: Annotated[Floats, "C C"]
    centres: Annotated[Floats, "M K"]  # each kind's mean code
    slope: Annotated[Floats, "K C"]  # how the code follows the conditions, within a kind
    precisions: Annotated[Floats, "M K K"]  # of the code, given its kind and the conditions

    @cached_property
    def log_determinants(self) -> Annotated[Floats, "M"]:
        """Of the precisions."""
        return np.linalg.slogdet(self.precisions).logabsdet

    def maps(self, codes: Annotated[Floats, "N K"]) -> Annotated[Floats, "N H W 3"]:
        """The maps of these codes, under a light of 1."""
        flat = np.asarray(codes, np.float32) @ self.basis.reshape(self.mean.size, -1).T
        return self.mean + flat.reshape(-1, *self.mean.shape)

    def to_bytes(self) -> bytes:
        """The model as a safetensors file: half of each basis map, in 8 bits."""
        left, right = self.basis[:, :_HALF], self.basis[:, : _HALF - 1 : -1]
        steps = np.abs(left).max(axis=(0, 1, 2)) / 127 + 1e-12
        arrays = {name: np.float32(getattr(self, name)) for name in _PLAIN} | vars(self.chart)
        arrays = {name: arrays[name] for name in (*_PLAIN, "vertices", "triangles", "places")}
        arrays["roots"] = np.linalg.cholesky(self.precisions).astype(np.float16)
        arrays["basis"], arrays["steps"] = np.rint(left / steps).astype(np.int8), steps
        arrays["parity"] = np.sign(np.sum(left * right, axis=(0, 1, 2))).astype(np.int8)
        return save({name: np.ascontiguousarray(each) for name, each in arrays.items()})


_PLAIN = ("mean", "shares", "conditions", "condition_precision", "centres", "slope")


def load_appearance_model(models: Path | None = None) -> AppearanceModel:
    """The appearance model in `models`, or else the one that ships."""
    path = find_weights(FILE_NAME, models)
    return _read(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _read(path: Path, _modified_ns: int) -> AppearanceModel:
    try:
        with safe_open(path, "np") as file:
            get = file.get_tensor
            left, roots = get("basis"), get("roots").astype(np.float32)
            return AppearanceModel(
                Chart(get("vertices"), get("triangles"), get("places")),
                basis=np.hstack([left, left[:, ::-1] * get("parity")]) * get("steps"),
                precisions=roots @ roots.mT,
                **{name: get(name) for name in _PLAIN},
            )
    except (OSError, SafetensorError, ValueError) as error:
        raise CloseupError(f"{path}: not a readable appearance model; train it again.") from error


def light_of(face_map: RgbFloat, weight: Plane, mean: RgbFloat) -> RgbFloat:
    """The smooth gain that takes the mean map to this one, carried on where it is unseen."""

    def spread(layer: RgbFloat) -> RgbFloat:
        cells = (_LIGHT_CELLS, _LIGHT_CELLS)
        small = cv2.resize(layer * weight[..., None], cells, interpolation=cv2.INTER_AREA)
        near = cv2.GaussianBlur(small, (0, 0), _LIGHT_SIGMA)
        # What is unseen takes the light of its mirror image, and failing that of the whole face.
        return near + 0.1 * near[:, ::-1] + 0.02 * small.mean(axis=(0, 1)) + 1e-9

    gain = spread(face_map.clip(0) + BLACK) / spread(mean)
    return cv2.resize(gain, (MAP_SIZE, MAP_SIZE), interpolation=cv2.INTER_CUBIC).clip(1e-2)


def conditions_of(fit: HeadFit, light: RgbFloat) -> Vector:
    """What is known of a face before its map is looked at: shape, expression, tilt and skin."""
    middle = slice(MAP_SIZE // 3, 2 * MAP_SIZE // 3)
    red, green, blue = np.log(light[middle, middle].mean(axis=(0, 1)))
    skin = 2 * green, 4 * (red - green), 4 * (green - blue)
    tilt = fit.angles[1] / 15
    return np.concatenate([fit.identity[:_SHAPE_TERMS], 5 * fit.expression, [tilt, *skin]])
