"""Training the detector and its verifier on model-labelled scenes and on pasted, degraded faces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.detection.boxes import CONFIRM, OUTPUTS, Rows
from closeup.face.network_inputs import VERIFIER_SIZE
from closeup.networks.files import find_weights
from closeup.options.train import TrainOptions
from closeup.training import backbone
from closeup.training.data.photos import Photo, split
from closeup.training.data.store import PictureStore
from closeup.training.detector.collage import Collages
from closeup.training.detector.mining import false_alarms
from closeup.training.detector.network import KEYPOINTS, Detector, WithYuNetOutputs, cells_of
from closeup.training.detector.targets import CELLS, cell_targets, padded
from closeup.training.detector.verifier_examples import VerifierExamples
from closeup.training.export import export_onnx, load_onnx_weights, under_name
from closeup.training.recipe import Batch, Recipe, Validation, contact_sheet

_CROPS_A_PICTURE = 16
_VALIDATION_BATCHES = 8
_MINED_A_PICTURE = 250  # scenes at most, and as many portraits, for each picture of a batch


class DetectorRecipe(Recipe):
    """Focal loss on each cell's score, and L1 on the boxes and keypoints of those near a face.

    The verifier learns from crops of its own, against the false alarms of the starting detector.
    """

    name = "detector"
    batch = 6
    learning_rate = 2e-3
    backbones = f"{backbone.CREDIT}: its first two stages are the verifier's starting point."
    model: Detector

    def __init__(self, photos: Sequence[Photo], options: TrainOptions) -> None:
        super().__init__(options)
        self.model, self.cells, store = Detector(), self.tensor(CELLS), PictureStore(self.device)
        portraits = [photo for photo in photos if photo.crop_width > 0.55 * photo.label.width]
        scenes = [photo for photo in photos if photo.crop_width <= 0.55 * photo.label.width]
        # For each of the two, those to train on and those held out.
        scene_parts = split(scenes if len(scenes) > 1 else photos, "photos")
        portrait_parts = split(portraits or [p for p in photos if p.label.faces], "faces")
        self.collages = Collages(scene_parts[0], portrait_parts[0], store)
        self.examples, self.held_out = (
            VerifierExamples(*part, self._mine(*part), store)
            for part in zip(scene_parts, portrait_parts, strict=True)
        )

    def _mine(self, *kinds: list[Photo]) -> dict[Photo, Rows]:
        """Even from scratch it takes a trained detector, whose mistakes are worth learning from."""
        miner = WithYuNetOutputs()
        load_onnx_weights(miner, [find_weights(self.files()[0], self.options.models)], whole=False)
        most = _MINED_A_PICTURE * self.batch
        photos = [photo for kind in kinds for photo in kind[:: 1 + len(kind) // most]]
        with self.mixed_precision():
            return dict(zip(photos, false_alarms(miner, photos, self.device), strict=True))

    def files(self) -> list[str]:
        return ["detector.onnx", "detector-verifier.onnx"]

    def start_afresh(self) -> None:
        self.model.verifier.backbone.load_pretrained(self.options.models)

    def draw(self, rng: np.random.Generator) -> Batch:
        pictures, faces = self.collages(self.batch, rng)
        bgr = (255 * pictures.flip(1)).contiguous(memory_format=torch.channels_last)
        targets = cell_targets(padded(faces, self.device), self.cells)
        return {"input": bgr} | targets | self.examples(_CROPS_A_PICTURE * self.batch, rng)

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        cells = torch.cat(cells_of(self.model(batch["input"])), dim=1).float()
        verdicts = self.model.verifier(batch["crops"])
        return _cell_losses(cells, batch) | _verifier_losses(verdicts, batch["verdicts"])

    def validate(self, model: nn.Module) -> Validation:
        """The verifier at even odds, on the faces and false alarms of held-out photos."""
        assert isinstance(model, Detector)
        count = min(1024, _VALIDATION_BATCHES * _CROPS_A_PICTURE * self.batch)
        crops, wanted = self.held_out(count, np.random.default_rng(0)).values()
        verdicts = model.verifier(crops)
        accepted, certain = verdicts[:, 0] > 0, wanted[:, 0] > 0.85
        agreement = functional.cosine_similarity(verdicts[:, 1:3], wanted[:, 1:3]).clamp(-1, 1)
        scores = {
            "recall": accepted[certain].float().mean(),
            "precision": (wanted[accepted, 0] > 0).float().mean(),
            "roll_degrees": agreement[certain].acos().rad2deg().mean(),
        }
        ranks = np.linspace(0, len(crops) - 1, 24 * 12).astype(int).tolist()
        sheet = contact_sheet(crops[verdicts[:, 0].argsort(descending=True)[ranks]].split(24))
        return Validation({name: one.nan_to_num().item() for name, one in scores.items()}, sheet)

    def export(self, model: nn.Module, folder: Path) -> None:
        assert isinstance(model, Detector)
        proposer = WithYuNetOutputs()
        proposer.load_state_dict(model.state_dict())
        export_onnx(
            proposer,
            {"input": (torch.zeros(1, 3, 64, 64), {2: "height", 3: "width"})},
            {name: {1: f"cells_{name.split('_')[1]}"} for name in OUTPUTS},
            folder / self.files()[0],
            {CONFIRM: "yes"},
        )
        export_onnx(
            under_name("verifier", model.verifier),
            {"crops": (torch.zeros(2, 3, VERIFIER_SIZE, VERIFIER_SIZE), {0: "batch"})},
            {"verdicts": {0: "batch"}},
            folder / self.files()[1],
        )


build = DetectorRecipe


def _cell_losses(cells: Tensor, batch: Batch) -> dict[str, Tensor]:
    wanted, logits = batch["wanted"], cells[..., 0]
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted[..., 0], reduction="none")
    focus = (logits.sigmoid() - wanted[..., 0]).square() * batch["score_counts"]
    shares = batch["box_counts"] / batch["box_counts"].sum().clamp(min=1)
    error = (cells - wanted).abs() * shares[..., None]
    strides_across = wanted[..., 3:5].amax(2, keepdim=True).exp()
    return {
        "score": 2 * (entropy * focus).sum() / wanted[..., 0].sum().clamp(min=len(cells)),
        "box": (error[..., 1:3] * 2 / strides_across + error[..., 3:5]).sum(),
        "keypoints": 0.08 * (error[..., KEYPOINTS] / strides_across).sum(),
    }


def _verifier_losses(verdicts: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    shares, error = wanted[:, :1] / wanted[:, 0].sum().clamp(min=1), verdicts - wanted
    return {
        "verdict": 3 * functional.binary_cross_entropy_with_logits(verdicts[:, 0], wanted[:, 0]),
        # Squared, since under L1 it settles for calling every face upright.
        "roll": 1.5 * (shares * error[:, 1:3].square()).sum(),
        "framing": (shares * error[:, 3:].abs()).sum(),
    }
