"""From folders of photos, or packs of them, to labelled training photos."""

from collections.abc import Sequence
from pathlib import Path

from closeup.errors import CloseupError
from closeup.imaging.pictures import PICTURE_SUFFIXES, read_picture, to_uint8
from closeup.imaging.resample import shrink_to_fit
from closeup.jobs.batch import Batch, run_batch
from closeup.jobs.inputs import files_under
from closeup.options.common import CommonOptions
from closeup.training.data import codec, pack
from closeup.training.data.photos import Photo, PhotoLabel
from closeup.training.labelling.boxes import Labeller

_LONGEST_SIDE = 1024


def load_photos(
    data: Sequence[Path], options: CommonOptions, out: Path | None = None
) -> Batch[Photo]:
    """The photos of packs as they are; other photos labelled by the detector in use."""
    photos: list[Photo] = []
    names: dict[Path, str] = {}
    for path in data:
        if path.suffix == pack.SUFFIX:
            photos += pack.read_pack(path)
        elif path.is_dir():
            found = files_under(path, PICTURE_SUFFIXES, out)
            names |= {file: file.relative_to(path).as_posix() for file in found}
        else:
            names[path] = path.name
    failures = []
    if names:
        labeller = Labeller(options)
        read = run_batch(list(names), lambda file: _read(file, names[file], labeller), "Labelling")
        photos, failures = photos + read.results, read.failures
    if not photos:
        raise CloseupError(f"{data[0]}: holds no photo that can be read; name a folder of photos.")
    return Batch(photos, failures)


def _read(path: Path, name: str, labeller: Labeller) -> Photo:
    rgb = shrink_to_fit(to_uint8(read_picture(path).rgb), _LONGEST_SIDE)
    return Photo(PhotoLabel(name, rgb.shape[1], rgb.shape[0], labeller(rgb)), codec.encode(rgb))
