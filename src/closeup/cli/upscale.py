"""`closeup upscale`."""

from typing import Annotated, Any

from closeup.cli.parameters import FLAGS, InputPaths, OutFolder
from closeup.jobs.progress import say
from closeup.options.upscale import UpscaleOptions


def upscale(
    inputs: InputPaths,
    /,
    *,
    out: OutFolder,
    options: Annotated[UpscaleOptions | None, FLAGS] = None,
) -> Any:
    """Enlarge pictures, atlases and textured meshes."""
    from closeup.workflows.upscale import run as workflow

    result = workflow.upscale(inputs, out, options)
    if result.results:
        say(f"Enlarged {len(result.results)} into {out}")
    return result
