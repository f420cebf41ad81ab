"""Tuning the upscaler, by whichever method was asked for."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from closeup.errors import UsageError
from closeup.jobs.progress import say
from closeup.options.common import CommonOptions
from closeup.superres.tune import Example, Tuning, choose_patches, tune_last_layer

_PATCHES_FOR_TRAINING = 2000


def tune_upscaler(
    examples: Iterable[Example], method: str, folder: Path, options: CommonOptions
) -> Tuning:
    """Tune by `fast` or `full`. The weights are saved in `folder` only if they win."""
    if method == "fast":
        tuning = tune_last_layer(choose_patches(examples), folder, options)
    elif find_spec("torch") is None:
        raise UsageError(
            "--tune full needs PyTorch; install the `train` extra, or use --tune fast."
        )
    else:
        from closeup.training.upscaler import tune_whole_network

        tuning = tune_whole_network(
            choose_patches(examples, _PATCHES_FOR_TRAINING), folder, options
        )
    verdict = "kept" if tuning.weights else "not kept"
    say(f"Tuned the upscaler on {tuning.patches} patches: {tuning.gain_db:+.2f} dB, {verdict}")
    return tuning
