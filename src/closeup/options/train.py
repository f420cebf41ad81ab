"""Settings of `closeup train` and `closeup pack`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from closeup.errors import UsageError
from closeup.options.checks import Numbers, Options, Within

NetworkName = Literal[
    "detector",
    "restorer",
    "reconstructor",
    "parser",
    "upscaler",
    "enhancer",
    "head",
    "albedo",
    "appearance",
]
_Count = Annotated[int, Within(1, 10**9)]
_Seed = Annotated[int, Within(0, 2**32 - 1)]


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    """How long a network trains, and from where it starts."""

    minutes: Annotated[float, Within(0.001, 10**6)] = 30.0
    """The budget in wall time, loading included. The learning rate winds down to end with it."""
    steps: _Count | None = None
    """A budget in steps instead of minutes. With it, the same seed gives the same weights."""
    seed: _Seed = 0
    """Seeds the first weights and every batch."""
    batch: _Count | None = None
    """Examples a step. Each network has a default for a CPU, and 16 times that for a GPU."""
    rate: Annotated[float, Within(1e-4, 100)] = 1.0
    """Multiplies the network's usual learning rate."""
    scratch: bool = False
    """Start afresh instead of from the weights in --models or in the package."""
    models: Path | None = None
    """A folder of weights to start from and to label photos with."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` takes CUDA if PyTorch finds it."""
    threads: _Count | None = None
    """CPU threads. The default is all cores."""
    credit: str = "Not stated."
    """Whose data this is and on what terms, for the card."""
    overwrite: bool = False
    """Replace an earlier run in DIR that cannot be taken up, and files of it that you edited."""
    no_detail: bool = False
    """Restorer: train only the faithful estimate, which is twice as quick and needs no download."""
    generated: str = ""
    """Restorer: the folders inside DATA whose faces are generated, and count for less: A,B."""
    preset: Literal["compact", "paper"] = "compact"
    """Upscaler: the network that ships, or the paper's RCAN with its training protocol."""
    size: Numbers[int] | None = None
    """Upscaler: GROUPS,BLOCKS,CHANNELS instead of the preset's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None:
            self.refuse("minutes", because="--steps is the budget")
        if self.size is not None and (len(self.size) != 3 or min(self.size) < 1):
            raise UsageError("--size takes GROUPS,BLOCKS,CHANNELS, such as 10,20,64.")

    def refuse_idle(self, network: str) -> None:
        """Raise if an option is set that this network's training would ignore."""
        if network != "restorer":
            self.refuse("no_detail", "generated", because="only the restorer takes it")
        if network != "upscaler":
            self.refuse("preset", "size", because="only the upscaler has one")
        learning = "minutes", "steps", "batch", "rate", "device", "threads"
        if network == "appearance":
            self.refuse(*learning, because="the appearance model is solved for, in one go")
        if network == "head":
            self.refuse(
                *learning,
                "seed",
                "models",
                "credit",
                because="the head model is built, not trained",
            )
        if network == "albedo":
            self.refuse(
                *learning,
                "seed",
                "scratch",
                because="the albedo prior is an average, not a network",
            )


@dataclass(frozen=True, kw_only=True)
class PackOptions(Options):
    """How training photos are labelled and packed."""

    megabytes: Annotated[float, Within(0.001, 10**7)] | None = None
    """The most that the pack may hold. Photos are compressed harder, then left out at random."""
    models: Path | None = None
    """A folder with the detector and the reconstructor that label; `yunet.onnx` serves."""
    points: Path | None = None
    """Fit heads to these face points, from tools/label_with_mediapipe.py."""
    heads: bool = False
    """Let the reconstructor fit the heads that have no label, or a poor one in profile."""
    guides: bool = False
    """Add the appearance model's render of each sharp face, which the restorer learns to follow."""
    renders: Annotated[int, Within(0, 10**7)] = 0
    """Add so many rendered heads, in two views each, which the reconstructor learns shape from."""
    seed: _Seed = 0
    """Seeds the choice of photos."""
    overwrite: bool = False
    """Replace a pack that was made from other DATA, or edited."""
