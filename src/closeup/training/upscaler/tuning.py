"""Tuning every weight of the upscaler to one performer (SRAT, section 2)."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from closeup.imaging.pictures import to_float
from closeup.networks.runner import open_network
from closeup.options.common import CommonOptions
from closeup.options.train import TrainOptions
from closeup.superres.tune import FEWEST_PATCHES, Patches, Tuning, keep_if_better
from closeup.superres.upscale import upscaler_weights
from closeup.training.loop import Data, train
from closeup.training.recipe import Batch
from closeup.training.upscaler.recipe import Pairs, UpscalerRecipe, recipe_class

_STEPS = 1000
_RATE = 0.4  # of the usual learning rate


def tune_whole_network(
    patches: Patches, folder: Path, options: CommonOptions, steps: int = _STEPS
) -> Tuning:
    """The paper's tuning: go on training every weight, on the performer's own patches."""
    if len(patches) < FEWEST_PATCHES:
        return Tuning(None, 0.0, len(patches))
    start = upscaler_weights(options)
    metadata = open_network(start, "cpu").metadata
    kind = recipe_class(metadata["preset"])
    settings = TrainOptions(
        steps=steps,
        batch=kind.batch,
        rate=_RATE,
        models=options.models,
        device="cpu" if options.device == "coreml" else options.device,
        size=[int(number) for number in metadata["size"].split(",")],
    )
    recipe = kind(settings)
    recipe.training, recipe.held_out = (_pairs(recipe, part) for part in patches.split())
    with TemporaryDirectory() as scratch:
        train(recipe, Path(scratch), Data(["the performer's own pictures"]))
        tuned = onnx.load(Path(scratch, start.name)).SerializeToString()
    return keep_if_better(tuned, patches, folder, options)


def _pairs(recipe: UpscalerRecipe, patches: Patches) -> Pairs:
    def draw(count: int, rng: np.random.Generator) -> Batch:
        chosen = patches[rng.integers(len(patches), size=count)]
        parts = {"small": chosen.small, "large": chosen.large, "counts": chosen.counts[..., None]}
        return {
            name: recipe.tensor(to_float(part)).permute(0, 3, 1, 2) for name, part in parts.items()
        }

    return draw
