"""Enlarging a photo or a video, with its faces restored in place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from closeup.errors import CloseupError, naming
from closeup.face.candidates import best_portrait
from closeup.face.detection.locate import Target, locate_faces, require_few, visible_pixels
from closeup.face.restoration.paste import paste_portraits
from closeup.face.restoration.protocol import FaceCrop
from closeup.face.video.steady import SteadyRestorer
from closeup.face.video.track import Track, Tracker
from closeup.formats.video import Frame, read_video, video_info
from closeup.formats.video_write import write_video
from closeup.geometry.parallel import ahead, one_blas_thread
from closeup.imaging.pictures import Picture, as_picture, read_picture
from closeup.imaging.resample import bicubic, resize
from closeup.jobs.atomic import atomic_file, save_picture
from closeup.jobs.batch import Batch, Failure
from closeup.jobs.drafts import run_drafts, sift
from closeup.jobs.inputs import Inputs, Source
from closeup.jobs.outputs import open_output
from closeup.jobs.placing import place_sources
from closeup.jobs.progress import complain, progress, say
from closeup.options.checks import checked
from closeup.options.face import RestoreOptions
from closeup.workflows.face.inputs import NO_FACE, is_video, list_files, portable

MAX_PIXELS = 1_000_000_000  # of an enlarged picture
MAX_VIDEO_PIXELS = 8192 * 4608  # of an enlarged frame; H.264's top level holds no more


@dataclass(frozen=True)
class Restored:
    """What was written for one input."""

    source: Path
    path: Path
    faces: int
    """How many faces were restored; in a video, the most in one frame."""


@checked
def restore_picture(picture: Picture | NDArray, options: RestoreOptions | None = None) -> Picture:
    """The picture enlarged, with its faces restored. Alpha, grey and bit depth are kept."""
    with naming("The picture"), one_blas_thread():
        return _restore(as_picture(picture), options or RestoreOptions(), "Faces")[0]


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
        origins = {file: ledger.origin(file) for file in files}
        sources, refused = sift(place_sources(ledger, "restore/", origins, _outputs), check)
        work = partial(_restore_file, out.absolute(), options)
        batch = run_drafts(ledger, sources, work, commit, "Inputs", options.cluster)
    faceless = [done.source for done in batch.results if not done.faces]
    failures = [Failure(str(path), f"{path}: only enlarged: {NO_FACE}") for path in faceless]
    for failure in failures:
        complain(failure.message)
    if len(batch.results) > len(faceless):
        say(f"{sum(done.faces for done in batch.results)} face(s) restored in {out}")
    return Batch(batch.results, refused + batch.failures + failures)


def _outputs(path: Path, name: str) -> list[str]:
    return [name + (".mp4" if is_video(path) else ".png")]


def _restore_file(out: Path, options: RestoreOptions, source: Source, draft: Path) -> Restored:
    (name,) = _outputs(source.path, source.name)
    if is_video(source.path):
        return Restored(source.path, out / name, _restore_video(source.path, draft / name, options))
    photo = read_picture(source.path)
    with naming(str(source)):
        picture, count = _restore(photo, options, source.path.name)
    save_picture(draft / name, picture)
    return Restored(source.path, out / name, count)


def _restore(photo: Picture, options: RestoreOptions, label: str) -> tuple[Picture, int]:
    size = _enlarged_size(photo.rgb.shape, options.scale, MAX_PIXELS)
    targets = require_few(locate_faces(photo, options))
    pixels = visible_pixels(photo)
    drawn = ahead(lambda target: (target.window, _portrait(pixels, target, options)), targets)
    portraits = list(progress(drawn, label, len(targets)))
    canvas = bicubic(photo.rgb, *size)
    paste_portraits(canvas, pixels, portraits)
    alpha = None if photo.alpha is None else bicubic(photo.alpha, *size)
    return replace(photo, rgb=canvas, alpha=alpha), len(targets)


def _portrait(photo: NDArray, target: Target, options: RestoreOptions) -> NDArray[np.uint8]:
    size, window = (photo.shape[1], len(photo)), target.window
    return best_portrait(
        FaceCrop.around(window.crop(photo), window, target.box, size, options), options
    )


def _restore_video(source: Path, path: Path, options: RestoreOptions) -> int:
    if options.restorer is not None or options.faces is not None:
        raise CloseupError(f"{source}: --restorer and --faces take photos only; point with --box.")
    info = video_info(source)
    with naming(str(source)):
        size = _enlarged_size((info.height, info.width), options.scale, MAX_VIDEO_PIXELS)
    most = 0

    def frames() -> Iterator[Frame]:
        nonlocal most
        tracker = Tracker(options)
        restorers: dict[Track, SteadyRestorer] = {}
        for frame in progress(read_video(source), source.name, info.frames):
            with naming(str(source)):
                tracks = tracker.step(frame.rgb)
            restorers = {t: restorers.get(t) or SteadyRestorer(options) for t in tracks}
            windows = [track.target(frame.rgb.shape, options.aligned).window for track in tracks]
            portraits = [
                (window, restorers[track](window.crop(frame.rgb), window))
                for track, window in zip(tracks, windows, strict=True)
            ]
            canvas = resize(frame.rgb, *size)
            paste_portraits(canvas, frame.rgb, portraits)
            most = max(most, len(tracks))
            yield Frame(frame.time, canvas)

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
