"""Training the parser on model-labelled portraits and on rendered figures."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.errors import CloseupError
from closeup.face.regions import Region
from closeup.options.train import TrainOptions
from closeup.training import backbone
from closeup.training.data.photos import Photo, pick, split
from closeup.training.export import export_onnx
from closeup.training.optimise import muon_and_adam
from closeup.training.parser.backdrops import Backdrops
from closeup.training.parser.faces import FaceExamples
from closeup.training.parser.figures import WIDTH, FigureExamples
from closeup.training.parser.network import BACKBONE, Parser
from closeup.training.recipe import Batch, Recipe, Validation, contact_sheet

_BACKBONE_RATE = 0.13  # Faster, it forgets ImageNet before the decoder can make use of it.
# Further weight for each region: what covers few pixels is otherwise learned last.
_EMPHASIS = [{Region.GLASSES: 3, Region.SUNGLASSES: 3, Region.OBJECT: 1}.get(r, 0) for r in Region]
# fmt: off
COLOURS = np.array([(0, 0, 0), (0, 4, 0), (4, 2, 0), (0, 4, 4), (0, 0, 4), (4, 0, 4), (4, 0, 0),
                    (4, 4, 0), (2, 2, 2)]) / 4
# fmt: on


class ParserRecipe(Recipe):
    """Half of each batch teaches the regions of a face, and half the outline of a person."""

    name = "parser"
    batch = 24
    learning_rate = 2e-3
    backbones = (
        f"MobileNetV4-Conv-S ({BACKBONE}; Qin et al. and Wightman, Apache-2.0; trained on "
        "ImageNet-1k) is the starting point."
    )
    model: Parser

    def __init__(self, photos: Sequence[Photo], options: TrainOptions) -> None:
        super().__init__(options)
        labelled = [photo for photo in photos if photo.label.regions]
        if not labelled:
            raise CloseupError(
                "The data holds no labelled regions; see the parser's part of docs/training.md."
            )
        self.portraits = split([p for p in labelled if p.label.head], "portraits with regions")
        self.figures = split([p for p in labelled if not p.label.head], "rendered figures")
        scenery = [photo for photo in photos if not photo.label.regions]
        backdrops = Backdrops(split(scenery, "photos to serve as backdrops")[0], self.device)
        self.face_examples = FaceExamples(backdrops, self.device)
        self.figure_examples = FigureExamples(backdrops, self.device)
        self.model = Parser()

    def start_afresh(self) -> None:
        published = backbone.pretrained_weights(self.options.models, BACKBONE)
        self.model.load_backbone({name: torch.tensor(each) for name, each in published.items()})

    def optimisers(self) -> list[torch.optim.Optimizer]:
        parts = dict(self.model.named_children())
        pretrained = [parts.pop("stem"), parts.pop("blocks")]
        slow = muon_and_adam(pretrained, _BACKBONE_RATE * self.learning_rate)
        return slow + muon_and_adam([nn.ModuleDict(parts)], self.learning_rate)

    def draw(self, rng: np.random.Generator) -> Batch:
        half = max(1, self.batch // 2)
        real = int(rng.binomial(half, 0.06))
        people = pick(self.figures[0], half - real, rng) + pick(self.portraits[0], real, rng)
        return self._batch(pick(self.portraits[0], half, rng), people, rng)

    def _batch(
        self, portraits: list[Photo], people: list[Photo], rng: np.random.Generator
    ) -> Batch:
        faces, labels = self.face_examples(portraits, rng)
        figures, alpha = self.figure_examples(people, rng)
        return {"faces": faces, "labels": labels, "figures": figures, "alpha": alpha}

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        return self._region_losses(batch) | self._person_losses(batch)

    def _region_losses(self, batch: Batch) -> dict[str, Tensor]:
        """The likelihood of either of a pixel's two regions."""
        faces = batch["faces"].contiguous(memory_format=torch.channels_last)
        chances = self.model(faces)[0].softmax(1)
        # Two of the four labels under each output pixel, which keeps them centred on it.
        labels = torch.cat([batch["labels"][..., n::2, n::2] for n in (0, 1)], dim=1)
        first, second = labels % 16, labels // 16
        either = chances.gather(1, first) + chances.gather(1, second) * (first != second)
        emphasis = 1 + (first == second) * self.tensor(_EMPHASIS)[first]
        return {"regions": -(emphasis * (either + 1e-6).log()).mean()}

    def _person_losses(self, batch: Batch) -> dict[str, Tensor]:
        person = self.model(batch["figures"].contiguous(memory_format=torch.channels_last))[1]
        alpha = functional.avg_pool2d(batch["alpha"], 2)
        return {
            "person": 2 * functional.binary_cross_entropy_with_logits(person, alpha),
            "overlap": 0.5 * (1 - _overlap(person.sigmoid(), alpha, slack=30).mean()),
        }

    def validate(self, model: nn.Module) -> Validation:
        portraits, people = (self.portraits[1] * 3)[:144], self.figures[1][:64]
        batch = self._batch(portraits, people, np.random.default_rng(0))
        logits = model(batch["faces"])[0], model(batch["figures"])[1]
        regions, person = (
            functional.interpolate(x, scale_factor=2, mode="bilinear") for x in logits
        )
        found, labels = regions.argmax(1, keepdim=True), batch["labels"]
        sure = labels % 17 == 0
        scores = {}
        for region in Region:
            ours, true = found[sure] == region, labels[sure] == 17 * region
            scores[f"iou_{region.name.lower()}"] = (ours & true).sum() / (ours | true).sum().clamp(
                1
            )
        scores["iou_person"] = _overlap((person > 0).float(), batch["alpha"].round(), 1).mean()
        tinted = self.tensor(COLOURS)[found[:, 0]].permute(0, 3, 1, 2)
        shown = min(12, len(portraits), len(people))
        faces = batch["faces"], batch["faces"].lerp(tinted, 0.5)
        rows = *(functional.interpolate(row, WIDTH) for row in faces), batch["figures"]
        cut_out = batch["figures"].lerp(self.tensor(COLOURS[5])[:, None, None], (-person).sigmoid())
        sheet = contact_sheet([row[:shown] for row in (*rows, cut_out)])
        return Validation({name: score.item() for name, score in scores.items()}, sheet)

    def export(self, model: nn.Module, folder: Path) -> None:
        axes = {0: "batch", 2: "half_height", 3: "half_width"}
        export_onnx(
            model,
            {"pictures": (torch.zeros(1, 3, 64, 64), {0: "batch", 2: "height", 3: "width"})},
            {"regions": axes, "person": axes},
            folder / "parser.onnx",
        )


build = ParserRecipe


def _overlap(found: Tensor, true: Tensor, slack: float) -> Tensor:
    """Each picture's intersection over union; `slack` pixels are added to both."""
    both, either = (f(found, true).sum((1, 2, 3)) for f in (torch.minimum, torch.maximum))
    return (both + slack) / (either + slack)
