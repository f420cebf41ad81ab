"""Settings of `closeup upscale`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from closeup.options.common import CommonOptions


@dataclass(frozen=True, kw_only=True)
class UpscaleOptions(CommonOptions):
    """How pictures and atlases are enlarged."""

    scale: Annotated[int, (2, 4)] = 2
    """2 or 4 times the size."""
    tune: Literal["off", "fast", "full"] = "off"
    """First fit the network to these inputs, into `OUT/models`. `full` needs the `train` extra."""
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers see INPUT and OUT at the same paths."""
