"""`closeup compare`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from closeup.cli.output import print_text
from closeup.jobs.progress import say

_LABELS = {
    "psnr": "PSNR on RGB (dB)",
    "psnr_y": "PSNR on Y (dB)",
    "ssim_y": "SSIM on Y",
    "ciede2000": "CIEDE2000",
    "jensen_shannon": "Jensen-Shannon",
    "chi_squared": "Chi-squared",
    "hausdorff": "Hausdorff",
    "rmshd": "RMSHD, A to B",
    "rmshd_b_to_a": "RMSHD, B to A",
    "mean": "Mean, A to B",
}


def compare(
    a: Path,
    b: Path,
    /,
    *,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    resize: bool = False,
    overwrite: bool = False,
) -> Any:
    """Measure how far apart two pictures or two meshes are.

    Parameters
    ----------
    a
        A picture or a mesh.
    b
        Another of the same kind.
    out
        The heat map's PNG file, or a folder for `heat.png`. By default `closeup-heat.png`.
    resize
        Enlarge the smaller picture to the size of the other, by bicubic interpolation.
    overwrite
        Replace the heat map in that file even if it is of another pair, or was edited.
    """
    from closeup.workflows import compare as workflow

    if out is not None and out.suffix.lower() in (".png", ".jpg"):
        heat_map = out
    else:
        wanted = out / "heat.png" if out else Path("closeup-heat.png")
        heat_map = workflow.free_heat_map(a, b, wanted, overwrite)
    result = workflow.compare(a, b, heat_map, resize, overwrite)
    for name in (field.name for field in fields(result) if field.repr):
        print_text(f"{_LABELS[name]:<18}{getattr(result, name):.5g}")
    say(f"Heat map: {heat_map}")
    return result
