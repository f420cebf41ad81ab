"""Training the detector and its verifier on model-labelled scenes and on pasted, degraded faces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.detection.boxes import CONFIRM, OUTPUTS
from closeup.face.network_inputs import VERIFIER_SIZE
from closeup.options.train import TrainOptions
from closeup.training import backbone
from closeup.training.data.photos import Photo, split
from closeup.training.data.store import PictureStore
from closeup.training.detector.collage import Collages
from closeup.training.detector.network import KEYPOINTS, Detector, WithYuNetOutputs, cells_of
from closeup.training.detector.proposals import proposals
from closeup.training.detector.targets import CELLS, cell_targets, padded
from closeup.training.export import export_onnx, under_name
from closeup.training.recipe import Batch, Recipe, Validation, contact_sheet

_PROPOSALS_A_PICTURE = 7
_VALIDATION_PICTURES = 192


class DetectorRecipe(Recipe):
    """Focal loss on each cell's score, and L1 on the boxes and keypoints of those near a face.

    The verifier learns from the same pictures, by cross-entropy and L1.
    """

    name = "detector"
    batch = 12
    learning_rate = 2e-3
    backbones = f"{backbone.CREDIT}: its first two stages are the verifier's starting point."
    model: Detector

    def __init__(self, photos: Sequence[Photo], options: TrainOptions) -> None:
        super().__init__(options)
        self.model, self.cells, store = Detector(), self.tensor(CELLS), PictureStore(self.device)
        portraits = [photo for photo in photos if photo.crop_width > 0.55 * photo.label.width]
        scenes = [photo for photo in photos if photo.crop_width <= 0.55 * photo.label.width]
        self.training, self.held_out = (
            Collages(*parts, store)
            for parts in zip(
                split(scenes if len(scenes) > 1 else photos, "photos"),
                split(portraits or [photo for photo in photos if photo.label.faces], "faces"),
                strict=True,
            )
        )

    def files(self) -> list[str]:
        return ["detector.onnx", "detector-verifier.onnx"]

    def start_afresh(self) -> None:
        self.model.verifier.backbone.load_pretrained(self.options.models)

    def draw(self, rng: np.random.Generator) -> Batch:
        return self._batch(self.training, self.batch, rng)

    def _batch(self, collages: Collages, count: int, rng: np.random.Generator) -> Batch:
        pictures, labels = collages(count, rng)
        faces = padded(labels, self.device)
        bgr = (255 * pictures.flip(1)).contiguous(memory_format=torch.channels_last)
        return {"pictures": pictures, "input": bgr, "faces": faces} | cell_targets(
            faces, self.cells
        )

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        maps = self.model(batch["input"])
        proposed = self._proposals(maps, batch, rng)
        verdicts = self.model.verifier(proposed["crops"])
        cells = torch.cat(cells_of(maps), dim=1).float()
        return _cell_losses(cells, batch) | _verifier_losses(verdicts, proposed)

    def _proposals(self, maps: list[Tensor], batch: Batch, rng: np.random.Generator) -> Batch:
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            return proposals(maps, self.cells, batch, _PROPOSALS_A_PICTURE * len(maps[0]), rng)

    def validate(self, model: nn.Module) -> Validation:
        """The verifier's verdicts on the proposals in held-out collages, at even odds."""
        assert isinstance(model, Detector)
        rng = np.random.default_rng(0)
        batch = self._batch(self.held_out, min(_VALIDATION_PICTURES, 16 * self.batch), rng)
        proposed = self._proposals(model(batch["input"]), batch, rng)
        crops, wanted = (proposed[name][proposed["counts"]] for name in ("crops", "wanted"))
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
        return Validation(
            {name: score.nan_to_num().item() for name, score in scores.items()}, sheet
        )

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


def _verifier_losses(verdicts: Tensor, proposed: Batch) -> dict[str, Tensor]:
    wanted, counts = proposed["wanted"], proposed["counts"].float()
    shares = wanted[:, :1] / wanted[:, 0].sum().clamp(min=1)
    error = (verdicts - wanted).abs() * shares
    entropy = functional.binary_cross_entropy_with_logits(verdicts[:, 0], wanted[:, 0], counts)
    return {
        "verdict": 3 * entropy,
        "roll": 0.5 * error[:, 1:3].sum(),
        "framing": error[:, 3:].sum(),
    }
