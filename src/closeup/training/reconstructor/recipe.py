"""Training the reconstructor on model-labelled photos and on rendered heads of known shape."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from closeup.arrays import Floats
from closeup.errors import CloseupError
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel, Part, load_head_model
from closeup.face.network_inputs import ENCODER_OUTPUTS, ENCODER_SIZE
from closeup.options.train import TrainOptions
from closeup.training import backbone
from closeup.training.data.photos import Photo, pick, split
from closeup.training.export import export_onnx
from closeup.training.recipe import Batch, Recipe, Validation, contact_sheet, mark
from closeup.training.reconstructor.examples import ExampleMaker
from closeup.training.reconstructor.network import Reconstructor

_LIDS_AND_LIPS = [37, 38, 43, 44, 62], [41, 40, 47, 46, 66]


class ReconstructorRecipe(Recipe):
    """DECA's landmark, closure, photometric and consistency losses, and the true shape's."""

    name = "reconstructor"
    batch = 24
    learning_rate = 1.2e-3
    backbones = f"{backbone.CREDIT}: its first three stages are the starting point."
    model: Reconstructor

    def __init__(self, photos: Sequence[Photo], options: TrainOptions) -> None:
        super().__init__(options)
        self.head = load_head_model(options.models)
        self.model, self.examples = Reconstructor(self.head), ExampleMaker(self.head, self.device)
        real = [photo for photo in photos if photo.label.head and not photo.rendered]
        self.photos, self.held_out = split(real, "photos of one large face")
        views = defaultdict(list)
        for photo in photos:
            if photo.rendered:
                views[photo.person].append(photo)
        if len(views) < 2:
            raise CloseupError("The data holds no rendered heads; add some with pack --renders.")
        # A pack that was cut to size may have kept only one view of a head.
        self.heads, self.held_out_heads = (
            [(view, views[view.person][-1]) for view in part]
            for part in split([each[0] for each in views.values()], "rendered heads")
        )
        identities = [photo.label.head.identity for photo in self.photos if photo.label.head]
        self.identity_bias = self.tensor(np.mean(identities, axis=0))
        self.shape_metric = self.tensor(_shape_metric(self.head))
        self.heads_a_batch = max(1, round(0.22 * self.batch))

    def start_afresh(self) -> None:
        self.model.backbone.load_pretrained(self.options.models)

    def draw(self, rng: np.random.Generator) -> Batch:
        photos = pick(self.photos, max(1, self.batch - 2 * self.heads_a_batch), rng)
        return self._batch(pick(self.heads, self.heads_a_batch, rng), photos, rng)

    def _batch(
        self, heads: list[tuple[Photo, Photo]], photos: list[Photo], rng: np.random.Generator
    ) -> Batch:
        """Two renders of each head, side by side and mirrored alike, and then the photos."""
        chances = np.concatenate([rng.random(len(heads)).repeat(2), rng.random(len(photos))])
        return self.examples(
            [view for views in heads for view in views] + photos, chances < 0.5, rng
        )

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        got = self.model(batch["picture"].contiguous(memory_format=torch.channels_last))
        with torch.autocast(self.device.type, enabled=False):
            return _landmark_losses(got, batch) | self._model_losses(
                got, batch, 2 * self.heads_a_batch
            )

    def _model_losses(
        self, got: dict[str, Tensor], wanted: dict[str, Tensor], rendered: int
    ) -> dict[str, Tensor]:
        identity = got["identity"]
        error = (identity - wanted["identity"])[:rendered]
        pairs = identity[0:rendered:2] - identity[1:rendered:2]
        # A photo's label says little of depth, so it only nudges towards half of itself.
        nudge = (identity - 0.5 * (wanted["identity"] - self.identity_bias))[rendered:]
        turn = (got["rotation"] - wanted["rotation"]).abs().mean((1, 2))
        lit = got["skin"][:, None] * (1 + wanted["harmonics"] @ got["light"][..., None])
        miss = (lit - wanted["colours"]).abs().mean(2) * wanted["lit"]
        return {
            "shape": 0.8 * self._millimetres(error).mean() + 0.4 * error.square().mean(),
            "consistency": 0.05 * self._millimetres(pairs).mean(),
            "prior": 0.2 * self._millimetres(nudge).mean() + 0.3 * nudge.square().mean(),
            "expression": 8
            * functional.huber_loss(got["expression"], wanted["expression"], delta=0.1)
            / 0.1,
            "rotation": (turn * (2 + 3 * wanted["exact"]) * wanted["weights"].mean(1)).mean(),
            "photometric": 3 * miss.sum() / wanted["lit"].sum().clamp(min=1)
            + 0.1 * got["light"].square().mean(),
            "person": functional.binary_cross_entropy_with_logits(got["person"], wanted["person"]),
        }

    def _millimetres(self, identity_error: Tensor) -> Tensor:
        return (identity_error @ self.shape_metric).norm(dim=1)

    def validate(self, model: nn.Module) -> Validation:
        photos = self.held_out[:: 1 + len(self.held_out) // 128]
        heads = len(self.held_out_heads[:48])
        wanted = self._batch(self.held_out_heads[:48], photos, np.random.default_rng(0))
        got = model(wanted["picture"])
        miss = (got["landmarks"] - wanted["landmarks"]).norm(dim=2)[:, 17:IBUG_LANDMARKS].mean(1)
        truth = wanted["identity"][: 2 * heads]
        scores = {
            "landmark_px_photos": miss[2 * heads :].mean(),
            "landmark_px_renders": miss[: 2 * heads].mean(),
            "shape_mm_renders": self._millimetres(got["identity"][: 2 * heads] - truth).mean(),
            "shape_mm_mean_head": self._millimetres(truth).mean(),
        }
        shown = np.linspace(0, len(miss) - 1, 40).astype(int).tolist()
        tiles = functional.interpolate(wanted["picture"][shown], scale_factor=2, mode="bilinear")
        mark(tiles, 2 * got["landmarks"][shown, :IBUG_LANDMARKS] + 0.5)
        sheet = contact_sheet(tiles.split(8))
        return Validation({name: score.item() for name, score in scores.items()}, sheet)

    def export(self, model: nn.Module, folder: Path) -> None:
        exported = _Exported(self.head)
        exported.load_state_dict(model.state_dict())
        export_onnx(
            exported,
            {"pictures": (torch.zeros(2, 3, ENCODER_SIZE, ENCODER_SIZE), {0: "batch"})},
            {name: {0: "batch"} for name in ENCODER_OUTPUTS},
            folder / "reconstructor.onnx",
        )


build = ReconstructorRecipe


class _Exported(Reconstructor):
    def forward(self, pictures: Tensor) -> list[Tensor]:  # type: ignore[override]
        outputs = super().forward(pictures)
        return [outputs[name] for name in ENCODER_OUTPUTS]


def _landmark_losses(got: dict[str, Tensor], wanted: dict[str, Tensor]) -> dict[str, Tensor]:
    def distance(name: str) -> Tensor:
        return ((got[name] - wanted["landmarks"]).square().sum(2) + 0.01).sqrt()

    weights, deviations = wanted["weights"], got["deviations"]
    # A two-dimensional Laplace likelihood, scaled by the deviation so that hard points still learn.
    surprise = 1.732 * distance("landmarks") / deviations + 2 * deviations.log()
    upper, lower = _LIDS_AND_LIPS
    gap, true_gap = (p[:, upper] - p[:, lower] for p in (got["landmarks"], wanted["landmarks"]))
    return {
        "guess": 0.25 * (weights * distance("guessed")).mean(),
        "projection": 0.25 * (weights * distance("projected")).mean(),
        "landmarks": 0.6 * (weights * surprise * deviations.detach().sqrt()).mean(),
        "closure": 0.6 * (gap - true_gap).abs().mean(),
    }


def _shape_metric(head: HeadModel) -> Annotated[NDArray[np.float64], "K K"]:
    """A matrix M such that |identity @ M| is about the face's RMS distance from the mean, in mm.

    What a similarity transform can undo is left out, and sliding along the skin counts for little.
    """
    mesh = head.mesh(head.mean)
    areas = np.linalg.norm(mesh.area_vectors, axis=1) * (head.parts == Part.SKIN)
    share = head.face * np.bincount(head.triangles.ravel(), areas.repeat(3))
    rigid = [
        *np.cross(np.eye(3)[:, None], head.mean),
        head.mean,
        *(np.eye(3)[:, None] + 0 * head.mean),
    ]

    def flattened(shapes: Annotated[Floats, "K V 3"]) -> Annotated[Floats, "V*4 K"]:
        along = np.sum(shapes * mesh.normals, axis=2, keepdims=True)
        weighted = np.concatenate([along, 0.25 * shapes], 2) * np.sqrt(share / share.sum())[:, None]
        return weighted.reshape(len(shapes), -1).T

    modes, undone = flattened(head.identity), np.linalg.qr(flattened(np.array(rigid)))[0]
    return 1000 * np.linalg.qr(modes - undone @ (undone.T @ modes))[1].T
