"""A user's own restorer, of the signature that GFPGAN and CodeFormer are exported with."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from closeup.arrays import Points2, Rgb8, RgbFloat
from closeup.errors import CloseupError
from closeup.face.crop import cut, inverse
from closeup.face.restoration.paste import feathered
from closeup.face.restoration.protocol import FaceCrop, portrait_size
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize
from closeup.networks.runner import open_network
from closeup.options.face import PortraitOptions

OUTSIDE_SIZE = 512
# Where FFHQ's alignment puts the eyes, the nose tip and the mouth corners at that size.
_FFHQ_POINTS = np.array([[193, 240], [319, 240], [256.6, 314], [201.3, 371.4], [313.1, 371.2]])


@dataclass(frozen=True)
class OutsideRestorer:
    """The restorer in an ONNX file. It gives one candidate."""

    path: Path
    options: PortraitOptions

    def __call__(self, crop: FaceCrop, count: int) -> list[Rgb8]:
        size = max(portrait_size(crop.side), OUTSIDE_SIZE)
        enlarged = resize(crop.pixels, size, size).clip(0, 1)
        return [_restore(self.path, enlarged, crop.prediction_at(size).points, self.options)]


def _restore(path: Path, portrait: RgbFloat, landmarks: Points2, options: PortraitOptions) -> Rgb8:
    """Align an enlarged crop by its 68 landmarks, restore it, and blend the result back."""
    network = open_network(path, options.device)
    (name, shape), *others = network.inputs.items()
    if len(shape) != 4 or shape[1] != 3 or len(others) > 1:
        raise CloseupError(
            f"{path}: not a GFPGAN or CodeFormer export; it must take a picture (1, 3, 512, 512)."
        )
    size = shape[2] if isinstance(shape[2], int) else OUTSIDE_SIZE
    points = [
        landmarks[36:42].mean(axis=0),
        landmarks[42:48].mean(axis=0),
        *landmarks[[30, 48, 54]],
    ]
    aligned_from_portrait = np.asarray(
        cv2.estimateAffinePartial2D(
            np.array(points), _FFHQ_POINTS * size / OUTSIDE_SIZE, ransacReprojThreshold=size
        )[0]
    )
    aligned = cut(portrait, aligned_from_portrait, size).clip(0, 1)
    # CodeFormer's second input is its own fidelity weight, which runs the same way as ours.
    weight = {key: np.full([1] * len(axes), options.fidelity) for key, axes in others}
    outputs = network(**{name: 2 * aligned.transpose(2, 0, 1)[None] - 1}, **weight)
    restored = outputs[network.outputs[0]].astype(np.float32)
    if restored.shape != (1, 3, size, size):
        raise CloseupError(f"{path}: its first output is not a picture of its input's size.")
    back = inverse(aligned_from_portrait)
    face = cut(cv2.merge(list(restored[0])) / 2 + 0.5, back, len(portrait))
    cover = cv2.warpAffine(feathered(size), back, portrait.shape[:2])
    return to_uint8(cv2.blendLinear(face, portrait, cover, 1 - cover))
