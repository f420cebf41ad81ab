"""Finding faces with any network of YuNet's signature, in pictures of any size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Rgb8
from closeup.errors import CloseupError
from closeup.face.crop import Box
from closeup.face.detection.boxes import CONFIRM, OUTPUTS, Rows, decode, merge
from closeup.face.detection.verifier import notable, verify
from closeup.networks.runner import Network, find_weights, open_network
from closeup.options.common import CommonOptions
from closeup.options.face_presets import FACE_PRESETS

MIN_CONFIDENCE = 0.45
_WORTH_A_LOOK = 0.3
_YUNET_CONFIDENCE = 0.7
_TILE = 1280
_OVERLAP = 192  # pixels; a face too large to fit in it is found on the next level of the pyramid
_PYRAMID_STEP = 3
_SMALLEST_FACE = 11  # pixels, a little under the 12 that are promised, since boxes are estimates


@dataclass(frozen=True)
class Detection:
    """A face's box, `(x, y, width, height)` from forehead to chin, and a confidence from 0 to 1."""

    box: Box
    confidence: float
    roll: float = 0.0
    """Degrees anticlockwise, to about 20. It is 0 for a roughly upright face."""


def detector_for(options: CommonOptions) -> Network:
    """`detector.onnx` or `yunet.onnx` from the user's models, or else the shipped detector."""
    path = find_weights("detector.onnx", options.models)
    if path.parent != options.models:
        path = next(
            iter(sorted(options.models.glob("*yunet*.onnx")) if options.models else []), path
        )
    network = open_network(path, options.device)
    if list(network.inputs) != ["input"] or not set(OUTPUTS) <= set(network.outputs):
        raise CloseupError(f"{path}: not a detector of YuNet's signature; take it out of --models.")
    return network


def propose_boxes(
    network: Network, rgb: Rgb8, options: CommonOptions, min_confidence: float
) -> Rows:
    """What the network takes for faces, the most confident first."""
    height, width = rgb.shape[:2]
    found = []
    for zoom, lowest, highest in _levels(
        rgb.shape[:2], FACE_PRESETS[options.quality].doubled_pixels
    ):
        size = np.maximum(1, np.round([width * zoom, height * zoom])).astype(int)
        interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        level = rgb if zoom == 1 else cv2.resize(rgb, size.tolist(), interpolation=interpolation)
        rows = _detect_in_tiles(network, np.asarray(level), 0.8 * min_confidence)
        sizes = rows[:, 2:4].max(axis=1)
        rows = rows[(sizes >= lowest) & (sizes <= highest)]
        rows[:, :4] /= np.tile(size / (width, height), 2)
        found.append(rows)
    faces = merge(np.concatenate(found))
    return faces[faces[:, 4] >= min_confidence]


def find_boxes(rgb: Rgb8, options: CommonOptions) -> list[Detection]:
    """The faces, largest first. Our own detector only proposes, and the verifier decides."""
    network = detector_for(options)
    if CONFIRM in network.metadata:
        faces = _verified(network, rgb, 0, options)
        # Upright faces are found far more surely, so a picture on its side is searched again.
        turns = (faces[:, 5] / 90).round().astype(int) % 4
        if usual := int(np.bincount(turns, faces[:, 4], 1).argmax()):
            faces = merge(np.concatenate([faces, _verified(network, rgb, usual, options)]))
    else:
        faces = propose_boxes(network, rgb, options, _YUNET_CONFIDENCE)
    centres, sizes = faces[:, :2] + faces[:, 2:4] / 2, faces[:, 2:4].max(axis=1)
    inside = np.all((centres > 0) & (centres < rgb.shape[1::-1]), axis=1)
    faces = faces[inside & (sizes >= _SMALLEST_FACE)]
    faces = faces[np.argsort(-faces[:, 2] * faces[:, 3], kind="stable")]
    return [Detection((x, y, w, h), p, *map(notable, r)) for x, y, w, h, p, *r in faces.tolist()]


def _verified(
    network: Network, rgb: Rgb8, turns: int, options: CommonOptions
) -> Annotated[NDArray[np.float64], "N 6"]:
    """Boxes, confidences and rolls, from a search of the picture turned clockwise by quarters."""
    turned = np.ascontiguousarray(np.rot90(rgb, -turns))
    faces = verify(turned, propose_boxes(network, turned, options, _WORTH_A_LOOK), options)
    faces = merge(faces[faces[:, 4] >= MIN_CONFIDENCE])
    for done in range(turns):
        x, y, width, height, confidence, roll = faces.T
        top = turned.shape[1 - done % 2] - 1 - x - width
        faces = np.column_stack([y, top, height, width, confidence, (roll + 270) % 360 - 180])
    return faces


def _levels(shape: tuple[int, ...], enlarged_pixels: float) -> Iterator[tuple[float, float, float]]:
    """Each zoom to search at, with the face sizes in its own pixels that it answers for."""
    if shape[0] * shape[1] <= enlarged_pixels:
        yield 2.0, 0, 80
    yield 1.0, 0, _OVERLAP
    zoom = 1.0
    while min(shape) * zoom > 0.6 * _OVERLAP:
        zoom /= _PYRAMID_STEP
        yield zoom, 0.6 * _OVERLAP / _PYRAMID_STEP, _OVERLAP


def _detect_in_tiles(network: Network, rgb: Rgb8, min_confidence: float) -> Rows:
    # YuNet's published file takes one size only.
    fixed = [side if isinstance(side, int) else None for side in network.inputs["input"][2:]]
    tall, wide = (side or _TILE for side in fixed)
    found = []
    for top in range(0, max(1, rgb.shape[0] - _OVERLAP), max(32, tall - _OVERLAP)):
        for left in range(0, max(1, rgb.shape[1] - _OVERLAP), max(32, wide - _OVERLAP)):
            tile = rgb[top : top + tall, left : left + wide]
            shape = [f or side + -side % 32 for f, side in zip(fixed, tile.shape, strict=False)]
            bgr = np.zeros((1, 3, *shape), np.float32)
            bgr[0, :, : tile.shape[0], : tile.shape[1]] = tile.transpose(2, 0, 1)[::-1]
            rows = decode(network(input=bgr), tuple(shape), min_confidence)
            rows[:, :2] += left, top
            # A face in the overlap belongs to the tile that holds its centre more deeply.
            x, y = (rows[:, :2] + rows[:, 2:4] / 2).T
            margin = 0.45 * _OVERLAP
            owned = (left == 0) | (x > left + margin)
            owned &= (top == 0) | (y > top + margin)
            owned &= (left + wide >= rgb.shape[1]) | (x < left + wide - margin)
            owned &= (top + tall >= rgb.shape[0]) | (y < top + tall - margin)
            found.append(rows[owned])
    return np.concatenate(found)
