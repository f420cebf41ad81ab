"""Reading the stills, and finding the performer in each."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from closeup.arrays import Mask, Pixels, Rgb8
from closeup.capture.matching.shots import Shot, make_shot
from closeup.capture.take.matte import cut_out
from closeup.capture.take.person import choose_mask, find_person
from closeup.errors import CloseupError
from closeup.imaging.filters import grey
from closeup.imaging.pictures import PICTURE_SUFFIXES, Picture, read_picture
from closeup.jobs.inputs import files_under
from closeup.options.common import CommonOptions

_SIDE_FOLDERS = ("masks", "iuv")


def list_stills(place: Path, out: Path | None = None) -> list[Path]:
    """One picture, or those under a folder but for their masks and DensePose pictures."""
    if place.is_file():
        return [place]
    files = files_under(place, PICTURE_SUFFIXES, out)
    return [file for file in files if not is_side_file(file)]


def is_side_file(file: Path) -> bool:
    """Whether a picture is another's mask or DensePose picture."""
    return file.parent.name.lower() in _SIDE_FOLDERS


def require_stills(place: Path, out: Path) -> list[Path]:
    """The stills that the user has pointed at."""
    if stills := list_stills(place, out):
        return stills
    raise CloseupError(f"{place}: no pictures here; name a folder of stills of the performer.")


def side_files(still: Path) -> dict[str, Path]:
    """The still's namesakes in `masks/` and `iuv/` beside it."""
    return {
        side: file
        for side in _SIDE_FOLDERS
        for file in files_under(still.parent / side, PICTURE_SUFFIXES)
        if file.stem in (still.stem, still.name, f"{still.stem}_IUV")
    }


def read_mask(picture: Picture) -> Mask:
    """Where a mask is set. Its alpha counts if it has one; 0 and 1 do as well as 0 and 255."""
    values = grey(picture.rgb) if picture.alpha is None else picture.alpha
    return values > values.max() // 2


def read_iuv(path: Path) -> Rgb8:
    """Part, U and V. DensePose writes the part to blue; some other tools write it to red."""
    iuv = read_picture(path).rgb
    if iuv.dtype != np.uint8 or min(iuv[..., 0].max(), iuv[..., 2].max()) > 24:
        raise CloseupError(f"{path}: not a DensePose IUV picture; save it as an 8-bit PNG.")
    return np.ascontiguousarray(iuv if iuv[..., 0].max() <= 24 else iuv[..., ::-1])


def read_still(
    path: Path, options: CommonOptions | None = None
) -> tuple[Picture, Mask | None, Rgb8 | None]:
    """The picture, where its performer is if that can be told, and its DensePose if it has one."""
    picture, sides = read_picture(path), side_files(path)
    iuv = fitted_to(picture, read_iuv(sides["iuv"]), sides["iuv"]) if "iuv" in sides else None
    if "masks" in sides:
        mask = read_mask(read_picture(sides["masks"])).view(np.uint8)
        return picture, fitted_to(picture, mask, sides["masks"]).view(bool), iuv
    if iuv is not None and picture.alpha is None:
        return picture, iuv[..., 0] > 0, iuv
    return picture, find_performer(picture, options), iuv


def find_performer(picture: Picture, options: CommonOptions | None = None) -> Mask | None:
    """From the alpha, a plain backdrop or the person network. None where they leave a doubt."""
    if picture.alpha is not None:
        return read_mask(picture)
    keyed, person = cut_out(picture.rgb), find_person(picture.rgb, options or CommonOptions())
    return choose_mask(keyed, person)


def still_shot(path: Path, name: str, options: CommonOptions | None = None) -> Shot | None:
    """The performer in a still; None if nobody is found."""
    picture, mask, iuv = read_still(path, options)
    return None if mask is None else make_shot(name, picture.rgb, mask, iuv)


def still_names(paths: Sequence[Path]) -> list[str]:
    """File names, with the folder's where two are the same."""
    names = [path.name for path in paths]
    return [p.name if names.count(p.name) == 1 else f"{p.parent.name}/{p.name}" for p in paths]


def fitted_to(picture: Picture, layer: Pixels, path: Path) -> Pixels:
    """The mask or IUV from `path` at the size of its picture."""
    height, width = picture.rgb.shape[:2]
    if abs(layer.shape[1] * height / (len(layer) * width) - 1) > 0.02:
        raise CloseupError(f"{path}: not the shape of its {width} x {height} picture; remake it.")
    return cv2.resize(layer, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
