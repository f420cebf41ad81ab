"""The face job: photos and videos in; portraits, heads and a page out."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from numpy.typing import NDArray

from closeup.errors import CloseupError, UsageError, naming
from closeup.face.detection.detector import Detection
from closeup.face.detection.locate import (
    Target,
    detect_faces,
    locate_faces,
    require_few,
    visible_pixels,
)
from closeup.face.pipeline import Face, RestoredFace, finish_faces, make_face, restore_face
from closeup.geometry.parallel import ahead, one_blas_thread
from closeup.imaging.pictures import Picture, as_picture, read_picture
from closeup.jobs.batch import Batch, run_batch
from closeup.jobs.inputs import InputGuard, Inputs, Source
from closeup.jobs.lock import lock_folder
from closeup.jobs.progress import progress, say
from closeup.options.common import CommonOptions
from closeup.options.face import FaceOptions
from closeup.report.head_renders import number_faces
from closeup.report.page import write_page
from closeup.workflows.face_folder import Entry, FaceReport, listed, write_face, write_report
from closeup.workflows.face_inputs import NO_FACE, is_video, list_sources, portable

_MOST_PHOTOS_OF_ONE_PERSON = 200


def find_faces(picture: Picture | NDArray, options: CommonOptions | None = None) -> list[Detection]:
    """The faces in a picture, largest first."""
    return detect_faces(picture, options or CommonOptions())


def reconstruct_faces(picture: Picture | NDArray, options: FaceOptions | None = None) -> list[Face]:
    """A restored portrait and a textured head for each face of a picture."""
    options, photo = options or FaceOptions(), as_picture(picture)
    with naming("The picture"):
        targets = require_few(locate_faces(photo, options))
    with one_blas_thread():
        return list(ahead(partial(make_face, visible_pixels(photo), options=options), targets))


def reconstruct_person(
    pictures: list[Picture | NDArray], options: FaceOptions | None = None
) -> list[Face]:
    """The largest face of each picture, all sharing one shape and one texture."""
    options = options or FaceOptions()
    if not pictures:
        raise UsageError("No picture; give at least one.")
    with one_blas_thread():
        sightings = [
            _sight_largest(as_picture(picture), f"Picture {number}", options)
            for number, picture in enumerate(pictures)
        ]
        return finish_faces(sightings, options)


def face_files(
    inputs: Inputs, out: Path | str, options: FaceOptions | None = None
) -> Batch[FaceReport]:
    """What `closeup face` does: a folder for each photo or video, and `index.html`."""
    options, out = portable(options or FaceOptions()), Path(out)
    sources = list_sources(inputs, out, options)
    guard = InputGuard(sources)
    with lock_folder(out), one_blas_thread():
        if options.same_person and not options.list:
            batch = _one_person(sources, out, options, guard)
        else:
            work = partial(_one_input, out.absolute(), options, guard)
            batch = run_batch(sources, work, "Inputs", cluster=options.cluster)
        if batch.results:
            page = write_page(
                out / "index.html", "faces.html", reports=batch.results, failures=batch.failures
            )
            say(f"{sum(len(report.faces) for report in batch.results)} face(s): open {page}")
    return batch


def _one_input(out: Path, options: FaceOptions, guard: InputGuard, source: Source) -> FaceReport:
    folder = out / source.name
    guard.check(folder)
    if is_video(source.path):
        from closeup.workflows.face_video import faces_of_video

        return faces_of_video(source, folder, options)
    photo = read_picture(source.path)
    targets = _targets(photo, str(source), options)
    pixels = visible_pixels(photo)

    def entry_of(target: Target) -> Entry:
        if options.list:
            return listed(target.number, target.box, target.confidence or 1.0)
        return write_face(folder, make_face(pixels, target, options), options)

    entries = list(progress(ahead(entry_of, targets), source.path.name, len(targets)))
    return write_report(source, folder, entries, number_faces(pixels, entries), options)


def _one_person(
    sources: list[Source], out: Path, options: FaceOptions, guard: InputGuard
) -> Batch[FaceReport]:
    if len(sources) > _MOST_PHOTOS_OF_ONE_PERSON:
        raise UsageError(f"--same-person takes up to {_MOST_PHOTOS_OF_ONE_PERSON} photos.")
    for source in sources:
        guard.check(out / source.name)
    seen = run_batch(sources, partial(_sight_file, options), "Photos", cluster=options.cluster)
    if not seen.results:
        return Batch([], seen.failures)
    faces = finish_faces([sighting for _, sighting in seen.results], options)
    reports = []
    for (source, _), face in zip(seen.results, faces, strict=True):
        entries = [write_face(out / source.name, face, options)]
        numbered = number_faces(visible_pixels(read_picture(source.path)), entries)
        reports.append(write_report(source, out / source.name, entries, numbered, options))
    return Batch(reports, seen.failures)


def _sight_file(options: FaceOptions, source: Source) -> tuple[Source, RestoredFace]:
    if is_video(source.path):
        raise CloseupError(f"{source}: a video's frames are fused anyway; omit --same-person.")
    return source, _sight_largest(read_picture(source.path), str(source), options)


def _sight_largest(photo: Picture, name: str, options: FaceOptions) -> RestoredFace:
    target = _targets(photo, name, replace(options, list=True))[0]
    return restore_face(visible_pixels(photo), target, options)


def _targets(photo: Picture, name: str, options: FaceOptions) -> list[Target]:
    with naming(name):
        targets = locate_faces(photo, options)
        if not targets:
            raise CloseupError(NO_FACE)
        return targets if options.list else require_few(targets)
