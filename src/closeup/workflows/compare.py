"""`closeup compare`: the papers' measures between two pictures or two meshes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from closeup.arrays import Pixels, Rgb8
from closeup.errors import CloseupError, UsageError, naming
from closeup.formats.meshes import is_mesh, read_mesh
from closeup.geometry.distance import mesh_distance
from closeup.geometry.mesh import Mesh
from closeup.imaging import measure
from closeup.imaging.pictures import Picture, as_picture, encode_picture, read_picture
from closeup.imaging.resample import bicubic
from closeup.jobs.atomic import make_folder
from closeup.jobs.outputs import read_ledger
from closeup.jobs.placing import numbered
from closeup.options.checks import checked
from closeup.report.heat import heat_with_scale, mesh_heat


@dataclass(frozen=True)
class PictureComparison:
    """Measured where neither picture is clear. PSNRs are in dB, and infinite for equal pictures."""

    psnr: float
    psnr_y: float
    ssim_y: float
    ciede2000: float
    jensen_shannon: float
    chi_squared: float
    heat_map: Rgb8 = field(repr=False)  # of CIEDE2000, with its scale below


@dataclass(frozen=True)
class MeshComparison:
    """From each mesh's vertices to the other's surface, as they lie, in the meshes' own units."""

    hausdorff: float  # the largest distance, either way
    rmshd: float  # the root mean square, from A to B
    rmshd_b_to_a: float
    mean: float  # from A to B
    heat_map: Rgb8 = field(repr=False)  # A from four sides, with its scale below


@checked
def compare(
    a: Path | str,
    b: Path | str,
    heat_map: Path | str | None = None,
    resize: bool = False,
    overwrite: bool = False,
) -> PictureComparison | MeshComparison:
    """Compare two files, and save the heat map as the picture `heat_map`, if that is given."""
    a, b = Path(a), Path(b)
    if is_mesh(a) != is_mesh(b):
        raise UsageError(f"{a} and {b}: only one is a mesh; give two pictures or two meshes.")
    if resize and is_mesh(a):
        raise UsageError("--resize would do nothing: meshes are never scaled; leave it out.")
    if heat_map is None:
        return _compare_files(a, b, resize)
    path = Path(heat_map)
    ledger, key = read_ledger(path.parent, overwrite), f"compare/{path.name}"
    ledger.protect([a, b])
    ledger.check(key, [path.name])
    ledger.require_same_input(key, origin := ledger.origin(a, b))
    result = _compare_files(a, b, resize)
    ledger.save(key, {path.name: encode_picture(result.heat_map, path.suffix)}, origin=origin)
    return result


def free_heat_map(a: Path, b: Path, wanted: Path, overwrite: bool = False) -> Path:
    """`wanted`, or the first numbered name beside it that is free or holds this pair's heat map."""
    ledger = read_ledger(wanted.parent, overwrite)
    origin = ledger.origin(a, b)

    def is_free(name: str) -> bool:
        old = ledger.get(key := f"compare/{name}")
        return ledger.can_write(key, [name]) and (not old or old.origin.is_same_input(origin))

    return make_folder(wanted.parent) / next(filter(is_free, numbered(wanted.name)))


def _compare_files(a: Path, b: Path, resize: bool) -> PictureComparison | MeshComparison:
    if is_mesh(a):
        return compare_meshes(read_mesh(a).mesh, read_mesh(b).mesh)
    pictures = read_picture(a), read_picture(b)
    with naming(f"{a} and {b}"):
        return compare_pictures(*pictures, resize=resize)


@checked
def compare_pictures(
    a: Picture | Pixels, b: Picture | Pixels, resize: bool = False
) -> PictureComparison:
    """SRAT's measures and CIEDE2000. With `resize`, the smaller is enlarged by bicubic first."""
    first, second = as_picture(a), as_picture(b)
    sizes = [picture.rgb.shape[1::-1] for picture in (first, second)]
    if sizes[0] != sizes[1] and not resize:
        named = " and ".join(f"{width} x {height}" for width, height in sizes)
        raise CloseupError(f"their sizes differ ({named}); add --resize to enlarge the smaller.")
    size = max(sizes, key=np.prod)
    one, other = (bicubic(picture.rgb, *size) for picture in (first, second))
    shown = [bicubic(p.alpha, *size) > 0 for p in (first, second) if p.alpha is not None]
    mask = np.all(shown, axis=0) if shown else None
    if mask is not None:
        if not mask.any():
            raise CloseupError("no pixel is opaque in both; compare pictures that overlap.")
        # SSIM's windows reach past the mask, and must not see what is hidden there.
        one, other = one * mask[..., None], other * mask[..., None]
    differences = measure.ciede2000_map(one, other)
    histograms = [measure.colour_histograms(picture, mask) for picture in (one, other)]
    return PictureComparison(
        psnr=measure.psnr(one, other, mask),
        psnr_y=measure.psnr_y(one, other, mask),
        ssim_y=measure.ssim_y(one, other, mask),
        ciede2000=float(differences[... if mask is None else mask].mean(dtype=np.float64)),
        jensen_shannon=measure.jensen_shannon(*histograms),
        chi_squared=measure.chi_squared(*histograms),
        heat_map=heat_with_scale(differences, mask, "CIEDE2000"),
    )


@checked
def compare_meshes(a: Mesh, b: Mesh) -> MeshComparison:
    """The thesis's distances. Nothing is aligned or scaled first."""
    distance = mesh_distance(a, b)
    on_a, on_b = distance.a_to_b[np.unique(a.triangles)], distance.b_to_a[np.unique(b.triangles)]
    return MeshComparison(
        hausdorff=distance.hausdorff,
        rmshd=distance.rmshd,
        rmshd_b_to_a=float(np.sqrt(np.mean(on_b**2))),
        mean=float(on_a.mean()),
        heat_map=mesh_heat(a, distance.a_to_b),
    )
