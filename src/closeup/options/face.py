"""Settings of `closeup face` and `closeup restore`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from closeup.errors import UsageError
from closeup.options.checks import Numbers, Within
from closeup.options.common import CommonOptions
from closeup.options.face_presets import FACE_PRESETS


@dataclass(frozen=True, kw_only=True)
class PortraitOptions(CommonOptions):
    """Which faces are restored, and how."""

    aligned: bool = False
    """Each picture is already a crop of one face, which spans half to two thirds of it."""
    box: Numbers[float] | None = None
    """Point at one face, forehead to chin, instead of detecting: X,Y,W,H in pixels."""
    faces: Numbers[int] | None = None
    """Only these faces, as --list numbers them: 0,2."""
    samples: Annotated[int, Within(1, 100)] | None = None
    """How many candidates to draw and choose from. The default is 10; `fast` draws 1."""
    steps: Annotated[int, Within(1, 2000)] = 1
    """Diffusion steps, up to 2000. More make the candidates differ more."""
    seed: Annotated[int, Within(0, 2**63 - 1)] = 0
    """The same seed gives the same result."""
    fidelity: Annotated[float, Within(0, 1)] = 0.25
    """1 is the most faithful estimate (highest PSNR), 0 the most detailed."""
    alpha: Annotated[float, Within(0, 10**6)] = 0.5
    """The weight of the portraits' agreement in a candidate's score."""
    beta: Annotated[float, Within(0, 10**6)] = 0.5
    """The weight of the shapes' agreement in a candidate's score."""
    restorer: Path | None = None
    """An ONNX restorer of GFPGAN's or CodeFormer's signature, to use instead of ours."""
    cluster: str | None = None
    """The address of a Dask scheduler to spread the inputs over."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha == self.beta == 0:
            raise UsageError("--alpha and --beta are both 0; give one of them a weight.")
        if self.aligned + (self.box is not None) + (self.faces is not None) > 1:
            raise UsageError("--aligned, --box and --faces each choose the face; give only one.")
        box = self.box
        if box is not None and not (
            len(box) == 4 and math.isfinite(sum(box)) and min(box[2:]) >= 4
        ):
            raise UsageError("--box takes X,Y,W,H, with a width and a height of 4 pixels or more.")
        if self.faces is not None and min(self.faces, default=-1) < 0:
            raise UsageError("--faces takes numbers from 0, such as 0,2; --list shows them.")
        if self.restorer is not None:
            self.refuse_candidates("steps", "seed", because="--restorer gives one fixed portrait")

    def refuse_candidates(self, *also: str, because: str) -> None:
        """Stop a call that asks for a choice among portraits where only one is made."""
        several = [] if self.samples == 1 else ["samples"]
        self.refuse(*several, "alpha", "beta", *also, because=because)

    @property
    def candidate_count(self) -> int:
        """`samples`, or its default at this quality."""
        return self.samples or (1 if self.restorer else FACE_PRESETS[self.quality].samples)


@dataclass(frozen=True, kw_only=True)
class FaceOptions(PortraitOptions):
    """Settings of the face job."""

    list: bool = False
    """Only find the faces, and number them on the picture."""
    no_sr: bool = False
    """The thesis's baseline: reconstruct straight from the input."""
    keep_candidates: bool = False
    """Also write every candidate's portrait and mesh, exactly as they were scored."""
    same_person: bool = False
    """All the photos show one person, as their largest face: fuse them into one head."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.no_sr:
            idle = "steps", "seed", "fidelity", "restorer"
            self.refuse_candidates(*idle, because="--no-sr restores nothing")

    @property
    def candidate_count(self) -> int:
        """`samples`, or its default at this quality."""
        return 1 if self.no_sr else super().candidate_count


@dataclass(frozen=True, kw_only=True)
class RestoreOptions(PortraitOptions):
    """Settings of restoring faces in place."""

    scale: Annotated[float, Within(1, 16)] = 4
    """How many times larger the picture becomes, from 1 to 16."""
