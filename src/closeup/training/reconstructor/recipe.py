"""Training the reconstructor on model-labelled photos and on rendered heads of known shape."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.morphable.encoder import ENCODER_SIZE, OUTPUTS
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel, Part
from closeup.imaging.pictures import to_uint8
from closeup.training import backbone
from closeup.training.export import export_onnx
from closeup.training.head_examples import Example, ExampleMaker, shot_of
from closeup.training.photos import Photo, split
from closeup.training.recipe import Recipe, Validation
from closeup.training.reconstructor_network import Reconstructor
from closeup.training.rendered_heads import Studio

_LIDS_AND_LIPS = [37, 38, 43, 44, 62], [41, 40, 47, 46, 66]


class ReconstructorRecipe(Recipe):
    """DECA's landmark, closure, photometric and consistency losses, and the true shape's."""

    name = "reconstructor"
    batch = 24
    learning_rate = 1.2e-3
    backbones = f"{backbone.CREDIT}: its first three stages are the starting point."
    model: Reconstructor

    def __init__(self, photos: list[Photo], head: HeadModel) -> None:
        self.head, self.model, self.example = head, Reconstructor(head), ExampleMaker(head)
        labelled = [photo for photo in photos if photo.label.head]
        self.photos, self.held_out = split(labelled, "photos of one large face")
        scenes = [photo for photo in photos if not photo.label.head and photo.label.width > 320]
        self.studio = Studio(head, self.photos, scenes[:: 1 + len(scenes) // 400])
        self.shape_metric = torch.from_numpy(_shape_metric(head)).float()

    def start_afresh(self) -> None:
        self.model.backbone.load_pretrained()

    def _examples(
        self, photos: list[Photo], heads: int, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """Two renders of each head, side by side, and then the photos."""
        examples: list[Example] = []
        for _ in range(heads):
            shots = self.studio.shoot(rng, _looseness(rng))
            examples += [self.example(shot, True, rng) for shot in shots]
        for photo in photos:
            examples.append(
                self.example(shot_of(photo, self.head, rng, _looseness(rng)), False, rng)
            )
        stacked = {name: np.array([e[name] for e in examples], np.float32) for name in examples[0]}
        pictures = self.tensor(stacked.pop("picture"))
        targets = {name: torch.from_numpy(each).to(self.device) for name, each in stacked.items()}
        return targets | {"picture": pictures}

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        heads = max(1, round(0.22 * self.batch))
        chosen = rng.integers(len(self.photos), size=max(1, self.batch - 2 * heads))
        wanted = self._examples([self.photos[number] for number in chosen], heads, rng)
        got = self.model(wanted["picture"])
        with torch.autocast(self.device.type, enabled=False):
            return _landmark_losses(got, wanted) | self._model_losses(got, wanted, 2 * heads)

    def _model_losses(
        self, got: dict[str, Tensor], wanted: dict[str, Tensor], rendered: int
    ) -> dict[str, Tensor]:
        identity = got["identity"]
        error = (identity - wanted["identity"])[:rendered]
        pairs = identity[0:rendered:2] - identity[1:rendered:2]
        # A photo's label says little of depth, so it only nudges towards half of itself.
        bias = identity.new_tensor(self.studio.identity_bias)
        nudge = (identity - 0.5 * (wanted["identity"] - bias))[rendered:]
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
        return (identity_error @ self.shape_metric.to(self.device)).norm(dim=1)

    def validate(self, model: nn.Module) -> Validation:
        photos = self.held_out[:: 1 + len(self.held_out) // 128]
        heads = min(48, 4 * len(photos))
        wanted = self._examples(photos, heads, np.random.default_rng(0))
        got = model(wanted["picture"])
        miss = (got["landmarks"] - wanted["landmarks"]).norm(dim=2)[:, 17:IBUG_LANDMARKS].mean(1)
        truth = wanted["identity"][: 2 * heads]
        scores = {
            "landmark_px_photos": miss[2 * heads :].mean(),
            "landmark_px_renders": miss[: 2 * heads].mean(),
            "shape_mm_renders": self._millimetres(got["identity"][: 2 * heads] - truth).mean(),
            "shape_mm_mean_head": self._millimetres(truth).mean(),
        }
        tiles = []
        for number in np.linspace(0, len(miss) - 1, 40).astype(int):
            picture = to_uint8(wanted["picture"][number].permute(1, 2, 0).cpu().numpy())
            tile = cv2.resize(picture, None, None, 2, 2)
            for point in got["landmarks"][number, :IBUG_LANDMARKS].cpu().numpy():
                cv2.circle(tile, (2 * point + 1).astype(int).tolist(), 1, (0, 255, 0), -1)
            tiles.append(tile)
        sheet = np.vstack([np.hstack(tiles[row : row + 8]) for row in range(0, 40, 8)])
        return Validation({name: score.item() for name, score in scores.items()}, sheet)

    def export(self, model: nn.Module, folder: Path) -> None:
        exported = _Exported(self.head)
        exported.load_state_dict(model.state_dict())
        export_onnx(
            exported,
            {"pictures": (torch.zeros(2, 3, ENCODER_SIZE, ENCODER_SIZE), {0: "batch"})},
            {name: {0: "batch"} for name in OUTPUTS},
            folder / "reconstructor.onnx",
        )


class _Exported(Reconstructor):
    def forward(self, pictures: Tensor) -> list[Tensor]:  # type: ignore[override]
        outputs = super().forward(pictures)
        return [outputs[name] for name in OUTPUTS]


def _looseness(rng: np.random.Generator) -> float:
    """A second pass is framed well; a first, on a box of the user's, may be far off."""
    return 2.2 if rng.random() < 0.3 else 0.9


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


def _shape_metric(head: HeadModel) -> NDArray[np.float64]:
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

    def flattened(shapes: NDArray) -> NDArray:
        along = np.sum(shapes * mesh.normals, axis=2, keepdims=True)
        weighted = np.concatenate([along, 0.25 * shapes], 2) * np.sqrt(share / share.sum())[:, None]
        return weighted.reshape(len(shapes), -1).T

    modes, undone = flattened(head.identity), np.linalg.qr(flattened(np.array(rigid)))[0]
    return 1000 * np.linalg.qr(modes - undone @ (undone.T @ modes))[1].T
