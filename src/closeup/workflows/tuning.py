"""Tuning the upscaler, by whichever method was asked for."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from closeup.errors import UsageError
from closeup.jobs.ledger import Ledger
from closeup.jobs.placing import numbered
from closeup.jobs.progress import say
from closeup.networks.card import card_path
from closeup.options.common import CommonOptions
from closeup.superres.tune import Example, Tuning, choose_patches, tune_last_layer
from closeup.superres.upscale import upscaler_weights

_PATCHES_FOR_TRAINING = 2000


def require_tuner(method: str) -> None:
    """Refuse a method that is not installed, before any work starts."""
    if method == "full" and find_spec("torch") is None:
        raise UsageError(
            "--tune full needs PyTorch; install the `train` extra, or use --tune fast."
        )


def free_models_folder(ledger: Ledger, key: str, options: CommonOptions) -> str:
    """`models`, or `models-2` and so on if it has weights that this result must not replace."""
    weights = Path(upscaler_weights(options).name)

    def is_free(folder: str) -> bool:
        names = [f"{folder}/{file}" for file in (weights, card_path(weights))]
        return ledger.can_write(key, names)

    return next(filter(is_free, numbered("models")))


def tune_upscaler(
    examples: Iterable[Example], method: str, folder: Path, options: CommonOptions
) -> Tuning:
    """Tune by `fast` or `full`. The weights are saved in `folder` only if they win."""
    if method == "fast":
        tuning = tune_last_layer(choose_patches(examples), folder, options)
    else:
        from closeup.training.upscaler.tuning import tune_whole_network

        tuning = tune_whole_network(
            choose_patches(examples, _PATCHES_FOR_TRAINING), folder, options
        )
    verdict = "kept" if tuning.weights else "not kept"
    say(f"Tuned the upscaler on {tuning.patches} patches: {tuning.gain_db:+.2f} dB, {verdict}")
    return tuning
