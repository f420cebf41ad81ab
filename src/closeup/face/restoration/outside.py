"""A user's own restorer, of the signature that GFPGAN and CodeFormer are exported with."""

from pathlib import Path

import cv2
import numpy as np

from closeup.arrays import Points2, Rgb8, RgbFloat
from closeup.errors import CloseupError
from closeup.face.crop import Transform, chained, cut, inverse, moved, resizing
from closeup.face.restoration.paste import feathered
from closeup.face.restoration.protocol import FaceCrop, portrait_size
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize
from closeup.networks.runner import open_network
from closeup.options.face import PortraitOptions

_LARGEST = 2048  # pixels of a portrait
_FFHQ_SIZE = 512
# Where FFHQ's alignment puts the eyes, the nose tip and the mouth corners at that size.
_FFHQ_POINTS = np.array([[193, 240], [319, 240], [256.6, 314], [201.3, 371.4], [313.1, 371.2]])


class OutsideRestorer:
    """The restorer in an ONNX file, at whatever sizes it takes and gives. It has one candidate."""

    def __init__(self, path: Path, options: PortraitOptions) -> None:
        self._network = network = open_network(path, options.device)
        pictures = [name for name, axes in network.inputs.items() if len(axes) == 4]
        others = [name for name in network.inputs if name not in pictures]
        if len(pictures) != 1 or len(others) > 1 or _fixed(network.inputs[pictures[0]][1], 3) != 3:
            raise CloseupError(
                f"{path}: not a GFPGAN or CodeFormer export; it must take a picture (1, 3, H, W)."
            )
        self._input = pictures[0]
        self._shape = [_fixed(axis, _FFHQ_SIZE) for axis in network.inputs[self._input][2:]]
        # CodeFormer's second input is its own fidelity weight, which runs the same way as ours.
        self.weight = {n: np.full([1] * len(network.inputs[n]), options.fidelity) for n in others}

    def __call__(self, crop: FaceCrop, count: int) -> list[Rgb8]:
        # FFHQ's square lies in the middle of an input that is not one.
        size, (height, width) = max(self._shape), self._shape
        top, left = (size - height) // 2, (size - width) // 2
        aligned_from_crop = _alignment(crop.prediction.points, size)
        aligned = cut(crop.pixels, aligned_from_crop, size)[top : top + height, left : left + width]
        restored = self._run(aligned.clip(0, 1))
        zoom = len(restored) / height
        side = min(max(portrait_size(crop.side), *restored.shape[:2]), _LARGEST)
        from_portrait = chained(aligned_from_crop, resizing(crop.side / side))
        back = inverse(chained(resizing(zoom, (left, top)), from_portrait))
        cover = cv2.warpAffine(feathered(*restored.shape[:2]), back, (side, side))
        plain = resize(crop.pixels, side, side)
        return [to_uint8(cv2.blendLinear(cut(restored, back, side), plain, cover, 1 - cover))]

    def _run(self, aligned: RgbFloat) -> RgbFloat:
        network, planes = self._network, 2 * aligned.transpose(2, 0, 1)[None] - 1
        outputs = network(**{self._input: planes}, **self.weight).values()
        # GFPGAN may also give its smaller scales, and CodeFormer its codes.
        pictures = [each[0] for each in outputs if each.ndim == 4 and each.shape[1] == 3]
        restored = max(pictures, key=np.size, default=np.empty((3, 0, 0)))
        height, width = restored.shape[1:]
        if not height or height * aligned.shape[1] != width * len(aligned):
            raise CloseupError(f"{network.path}: gives no picture in its input's proportions.")
        return restored.astype(np.float32).transpose(1, 2, 0).clip(-1, 1) / 2 + 0.5


def require_restorer(options: PortraitOptions) -> None:
    """Refuse an unusable `--restorer`, or a `--fidelity` that it has no input for, before work."""
    if options.restorer and not OutsideRestorer(options.restorer, options).weight:
        options.refuse("fidelity", because=f"{options.restorer} takes no fidelity weight")


def _fixed(axis: int | str | None, otherwise: int) -> int:
    return axis if isinstance(axis, int) else otherwise


def _alignment(landmarks: Points2, size: int) -> Transform:
    """The similarity that takes 68 landmarks nearest to FFHQ's places in a square of `size`."""
    eyes = landmarks[36:42].mean(axis=0), landmarks[42:48].mean(axis=0)
    points = np.array([*eyes, *landmarks[[30, 48, 54]]])
    wanted = moved(_FFHQ_POINTS, resizing(size / _FFHQ_SIZE))
    return cv2.estimateAffinePartial2D(points, wanted, ransacReprojThreshold=size)[0]
