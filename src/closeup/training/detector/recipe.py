"""Training the detector on model-labelled scenes and on pasted, degraded faces."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.detection.detector import (
    CONFIRM,
    OUTPUTS,
    STRIDES,
    cell_corners,
    decode,
    match_boxes,
    merge,
)
from closeup.training.collage import Faces, collage
from closeup.training.crops import crop_width
from closeup.training.detector_network import BOX, KEYPOINTS, Detector, WithYuNetOutputs, cells_of
from closeup.training.export import export_onnx
from closeup.training.photos import Photo, split
from closeup.training.recipe import Recipe, Validation

_SIZE = 192
_CONFIDENCES = 0.5, 0.88  # the labeller's, over which the wanted score rises from 0 to 1
_SMALLEST = 9  # pixels; a smaller face counts neither as face nor as background
_HEIGHTS = ((0, 44), (32, 104), (76, np.inf))  # of the faces that each stride answers for


class DetectorRecipe(Recipe):
    """Focal loss on each cell's score; L1 on the boxes and keypoints of the cells near a face."""

    name = "detector"
    batch = 16
    learning_rate = 3e-3

    def __init__(self, photos: list[Photo]) -> None:
        self.model = Detector()
        is_portrait = [crop_width(photo) > 0.55 * photo.label.width for photo in photos]
        portraits = [photo for photo, close in zip(photos, is_portrait, strict=True) if close]
        scenes = [photo for photo, close in zip(photos, is_portrait, strict=True) if not close]
        self.portraits, _ = split(portraits or [p for p in photos if p.label.faces], "faces")
        self.scenes, self.held_out = split(scenes if len(scenes) > 1 else photos, "photos")

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        examples = [collage(self.scenes, self.portraits, _SIZE, rng) for _ in range(self.batch)]
        pictures = self.tensor(np.stack([picture[..., ::-1] for picture, _ in examples]))
        wanted = torch.from_numpy(np.stack([_targets(faces) for _, faces in examples]))
        wanted = wanted.to(self.device)
        cells = torch.cat(cells_of(self.model(pictures.float())), dim=1).float()
        is_face, counts, near = wanted[..., 0], wanted[..., 15], wanted[..., 16] > 0
        entropy = functional.binary_cross_entropy_with_logits(
            cells[..., 0], is_face, reduction="none"
        )
        focus = (cells[..., 0].sigmoid() - is_face).square()
        error = (cells[near] - wanted[near][:, :15]).abs()
        strides_across = wanted[near][:, 4:5].exp()
        share = 1 / max(1, len(error))
        return {
            "score": 2 * (entropy * focus * counts).sum() / is_face.sum().clamp(min=self.batch),
            "box": share * (error[:, 1:3] * 2 / strides_across + error[:, 3:5]).sum(),
            "keypoints": 0.15 * share * (error[:, KEYPOINTS] / strides_across).sum(),
        }

    def validate(self, model: nn.Module) -> Validation:
        network = _with_yunet_outputs(model).to(self.device)
        found_certain = certain = confirmed = reported = 0
        tiles = []
        for photo in self.held_out[:60]:
            rgb = photo.pixels()
            padded = np.pad(rgb, [(0, -rgb.shape[0] % 32), (0, -rgb.shape[1] % 32), (0, 0)])
            outputs = network(self.tensor(padded[None, ..., ::-1]).float())
            named = {name: each.cpu().numpy() for name, each in zip(OUTPUTS, outputs, strict=True)}
            boxes = merge(decode(named, padded.shape[:2], 0.5))[:, :4]
            labels = np.array([[*f.box, f.confidence] for f in photo.label.faces]).reshape(-1, 5)
            wanted = labels[(labels[:, 4] >= 0.75) & (labels[:, 3] >= 12), :4]
            found_certain += len(match_boxes(boxes, wanted))
            confirmed += len(match_boxes(boxes, labels[:, :4]))
            certain, reported = certain + len(wanted), reported + len(boxes)
            for box in boxes.round().astype(int):
                cv2.rectangle(rgb, box.tolist(), (0, 255, 0), 2)
            tiles.append(cv2.resize(rgb, (384, 288), interpolation=cv2.INTER_AREA))
        scores = {
            "recall": found_certain / max(certain, 1),
            "precision": confirmed / max(reported, 1),
        }
        sheet = np.vstack([np.hstack((tiles * 16)[row : row + 4]) for row in range(0, 16, 4)])
        return Validation(scores, sheet)

    def export(self, model: nn.Module, folder: Path) -> None:
        export_onnx(
            _with_yunet_outputs(model),
            {"input": (torch.zeros(1, 3, 64, 64), {2: "height", 3: "width"})},
            {name: {1: f"cells_{name.split('_')[1]}"} for name in OUTPUTS},
            folder / "detector.onnx",
            {CONFIRM: "yes"},
        )


def _with_yunet_outputs(model: nn.Module) -> nn.Module:
    network = WithYuNetOutputs().eval()
    network.load_state_dict(model.state_dict())
    return network


def _targets(faces: Faces) -> NDArray[np.float32]:
    """For each cell: its score, its box and keypoints, does its score count, does its box."""
    faces = faces[np.all(np.abs(faces[:, :2] - _SIZE / 2) < (_SIZE + faces[:, 2:4]) / 2, axis=1)]
    levels = []
    for stride, (lowest, highest) in zip(STRIDES, _HEIGHTS, strict=True):
        corners = cell_corners((_SIZE, _SIZE), stride)
        cells = np.zeros((len(corners), 17), np.float32)
        cells[:, 15] = 1
        for face in faces[np.argsort(faces[:, -1])]:
            centre, height = face[:2], face[3]
            if not 0.7 * lowest <= height <= 1.4 * highest:
                continue
            # A strided convolution's cell looks at its own top left corner.
            distance = np.abs(corners - centre).max(axis=1)
            near = distance < max(1.1 * stride, 0.35 * height)
            cells[near & (cells[:, 0] == 0), 15] = 0
            inside = np.all(np.abs(centre - _SIZE / 2) < _SIZE / 2 - 0.1 * height)
            if height < _SMALLEST or not inside:
                continue
            offsets = (centre - corners[near]) / stride
            sizes = np.tile(np.log(np.maximum(face[2:4], 1) / stride), (len(offsets), 1))
            cells[near, BOX] = np.hstack([offsets, sizes])
            cells[near, KEYPOINTS] = (face[4:14] - np.tile(corners[near], 5)) / stride
            score = np.interp(face[-1], _CONFIDENCES, (0, 1))
            cells[near, 16] = score > 0.4
            if lowest <= height <= highest:
                hit = distance < max(0.62 * stride, 0.2 * height)
                cells[hit, 0], cells[hit, 15] = score, 1
        levels.append(cells)
    return np.concatenate(levels)
