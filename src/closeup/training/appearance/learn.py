"""`closeup train appearance`: from photos to the model and its card."""

import time
from collections.abc import Sequence

import numpy as np

from closeup.face.appearance.prior import AppearanceModel
from closeup.face.morphable.model import load_head_model
from closeup.networks.card import Card, TrainingRun
from closeup.options.common import CommonOptions
from closeup.options.train import TrainOptions
from closeup.training.appearance.build import build_model
from closeup.training.appearance.chart import make_chart
from closeup.training.appearance.examples import Examples, make_examples
from closeup.training.data.photos import Photo

_MOST = 200


def learn_appearance(
    photos: Sequence[Photo], data: list[str], options: TrainOptions, started: float
) -> tuple[AppearanceModel, Card]:
    """The photos need fitted heads. `data` names them on the card."""
    head = load_head_model(options.models)
    chart = make_chart(head)
    examples = make_examples(photos, head, chart, CommonOptions(models=options.models))
    training, held_out = examples.chosen(held_out=False), examples.chosen(held_out=True)
    del examples  # gigabytes
    model = build_model(training, head, chart, options.seed)
    scores = {"faces": len(training.photos), "unexplained": _unexplained(model, training)}
    if held_out.photos:
        scores["unexplained_held_out"] = _unexplained(model, held_out)
    run = TrainingRun(
        command=f"closeup train appearance DATA -o DIR --seed {options.seed}",
        data=data,
        credit=options.credit,
        steps=1,
        minutes=round((time.monotonic() - started) / 60, 1),
        hardware="CPU",
    )
    size = (model.basis.size + model.precisions.size) // 2
    return model, Card(
        network="appearance", backbones="None.", parameters=size, runs=[run], scores=scores
    )


def _unexplained(model: AppearanceModel, examples: Examples) -> float:
    """The share of the faces' variance that no code reproduces.

    A model that had memorised people would leave much less of those that it learned from than of
    those that it never saw.
    """
    face = model.chart.cover == 1
    maps = examples.maps[:: 1 + len(examples.maps) // _MOST]
    gaps = (maps - model.mean)[:, face].reshape(len(maps), -1)
    span = np.linalg.qr(model.basis[face].reshape(gaps.shape[1], -1))[0]
    return round(float(1 - np.mean(np.sum((gaps @ span) ** 2, 1) / np.sum(gaps**2, 1))), 4)
