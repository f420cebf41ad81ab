"""Enlarging a photo or a video, with its faces restored in place."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from closeup.arrays import Pixels
from closeup.errors import CloseupError, naming
from closeup.face.video.restore import restore_frames
from closeup.face.whole_picture import restore_photo
from closeup.formats.video import Frame, read_video, video_info
from closeup.formats.video_write import write_video
from closeup.geometry.parallel import one_blas_thread
from closeup.imaging.pictures import Picture, as_picture, read_picture
from closeup.jobs.atomic import atomic_file, save_picture
from closeup.jobs.batch import Batch, Failure
from closeup.jobs.drafts import run_drafts, sift
from closeup.jobs.inputs import Inputs, Source
from closeup.jobs.outputs import open_output
from closeup.jobs.placing import place_sources
from closeup.jobs.progress import complain, progress, say
from closeup.options.checks import checked
from closeup.options.face import RestoreOptions
from closeup.workflows.face.inputs import (
    NO_FACE,
    is_video,
    list_files,
    portable,
    require_for_arrays,
)

MAX_PIXELS = 1_000_000_000  # of an enlarged picture
MAX_VIDEO_PIXELS = 8192 * 4608  # of an enlarged frame; H.264's top level holds no more


@dataclass(frozen=True)
class Restored:
    """What was written for one input."""

    source: Path
    path: Path
    faces: int
    """How many faces were restored; in a video, the most in one frame."""
    out_of_focus: int = 0
    """How many more were left as blurred as the lens had them."""


@checked
def restore_picture(picture: Picture | Pixels, options: RestoreOptions | None = None) -> Picture:
    """The picture enlarged, with its faces restored. Alpha, grey and bit depth are kept."""
    options = options or RestoreOptions()
    require_for_arrays(options)
    with naming("The picture"), one_blas_thread():
        return _restore(as_picture(picture), options, "Faces")[0]


@checked
def restore_files(
    inputs: Inputs, out: Path | str, options: RestoreOptions | None = None
) -> Batch[Restored]:
    """What `closeup restore` does. A faceless input is still enlarged, but counts as failed."""
    options, out = portable(options or RestoreOptions()), Path(out)
    with open_output(out, options.overwrite) as ledger, one_blas_thread():

        def check(source: Source) -> None:
            ledger.check(f"restore/{source.name}", _outputs(source.path, source.name))

        def commit(source: Source, draft: Path, _: Restored) -> None:
            ledger.commit(f"restore/{source.name}", draft, origin=source.origin)

        files = list_files(ledger, "restore", inputs, options)
        if any(map(is_video, files)):
            options.refuse("faces", because="a video's faces have no numbers until it ends")
            options.refuse_candidates(because="a video gets one portrait a frame")
        origins = {file: ledger.origin(file) for file in files}
        sources, refused = sift(place_sources(ledger, "restore/", origins, _outputs), check)
        work = partial(_restore_file, out.absolute(), options)
        batch = run_drafts(ledger, sources, work, commit, "Inputs", options.cluster)
    faceless = [done.source for done in batch.results if not done.faces + done.out_of_focus]
    failures = [Failure(str(path), f"{path}: only enlarged: {NO_FACE}") for path in faceless]
    for failure in failures:
        complain(failure.message)
    if len(batch.results) > len(faceless):
        say(f"{sum(done.faces for done in batch.results)} face(s) restored in {out}")
    if defocused := sum(done.out_of_focus for done in batch.results):
        say(f"{defocused} face(s) are out of focus, and stay so; --box or --faces restores one.")
    return Batch(batch.results, refused + batch.failures + failures)


def _outputs(path: Path, name: str) -> list[str]:
    return [name + (".mp4" if is_video(path) else ".png")]


def _restore_file(out: Path, options: RestoreOptions, source: Source, draft: Path) -> Restored:
    (name,) = _outputs(source.path, source.name)
    if is_video(source.path):
        most = _restore_video(source.path, draft / name, options)
        return Restored(source.path, out / name, *most)
    photo = read_picture(source.path)
    with naming(str(source)):
        picture, *counts = _restore(photo, options, source.path.name)
    save_picture(draft / name, picture)
    return Restored(source.path, out / name, *counts)


def _restore(photo: Picture, options: RestoreOptions, label: str) -> tuple[Picture, int, int]:
    size = _enlarged_size(photo.rgb.shape, options.scale, MAX_PIXELS)
    return restore_photo(photo, size, options, label)


def _restore_video(source: Path, path: Path, options: RestoreOptions) -> tuple[int, int]:
    info, most = video_info(source), (0, 0)
    with naming(str(source)):
        size = _enlarged_size((info.height, info.width), options.scale, MAX_VIDEO_PIXELS)

    def frames() -> Iterator[Frame]:
        nonlocal most
        given = progress(read_video(source), source.name, info.frames)
        for frame, restored, defocused in restore_frames(given, size, options, str(source)):
            most = max(most[0], restored), max(most[1], defocused)
            yield frame

    with atomic_file(path) as unfinished:
        write_video(unfinished, frames(), info.rate, sound_from=source)
    return most


def _enlarged_size(shape: tuple[int, ...], scale: float, most: int) -> tuple[int, int]:
    width, height = round(shape[1] * scale), round(shape[0] * scale)
    if width * height > most:
        raise CloseupError(
            f"{width} x {height} px is over {most // 10**6} megapixels; lower --scale."
        )
    return width, height
