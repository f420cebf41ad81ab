"""The face job: photos and videos in; portraits, heads and a page out."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from closeup.arrays import Pixels, Rgb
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
from closeup.jobs.batch import Batch, Failure, run_batch
from closeup.jobs.drafts import run_drafts, sift
from closeup.jobs.inputs import Inputs
from closeup.jobs.ledger import Ledger
from closeup.jobs.outputs import open_output
from closeup.jobs.placing import place_sources
from closeup.jobs.progress import progress, say
from closeup.options.checks import checked
from closeup.options.common import CommonOptions
from closeup.options.face import FaceOptions
from closeup.report.head_renders import number_faces
from closeup.report.index import publish_page
from closeup.report.page import render_page
from closeup.workflows.face.earlier import Entry, FaceFolders, recognise_sources
from closeup.workflows.face.folder import FaceReport, listed, write_face, write_report
from closeup.workflows.face.inputs import (
    NO_FACE,
    is_video,
    list_files,
    portable,
    require_for_arrays,
)

_MOST_PHOTOS_OF_ONE_PERSON = 200


@checked
def find_faces(picture: Picture | Pixels, options: CommonOptions | None = None) -> list[Detection]:
    """The faces in a picture, largest first."""
    options = options or CommonOptions()
    options.refuse_all_but("quality", "models", "device", "list", because="faces are only found")
    return detect_faces(picture, options)


@checked
def reconstruct_faces(picture: Picture | Pixels, options: FaceOptions | None = None) -> list[Face]:
    """A restored portrait and a textured head for each face of a picture."""
    options, photo = options or FaceOptions(), as_picture(picture)
    require_for_arrays(options, "same_person")
    with naming("The picture"):
        targets = require_few(locate_faces(photo, options))
    with one_blas_thread():
        return list(ahead(partial(make_face, visible_pixels(photo), options=options), targets))


@checked
def reconstruct_person(
    pictures: list[Picture | Pixels], options: FaceOptions | None = None
) -> list[Face]:
    """The largest face of each picture, all sharing one shape and one texture."""
    options = options or FaceOptions()
    require_for_arrays(options)
    if not pictures:
        raise UsageError("No picture; give at least one.")
    with one_blas_thread():
        sightings = [
            _sight_largest(as_picture(picture), f"Picture {number}", options)
            for number, picture in enumerate(pictures)
        ]
        return finish_faces(sightings, options)


@checked
def face_files(
    inputs: Inputs, out: Path | str, options: FaceOptions | None = None
) -> Batch[FaceReport]:
    """What `closeup face` does: a folder for each photo or video, and a page of them all."""
    options = portable(options or FaceOptions())
    with open_output(Path(out), options.overwrite) as ledger, one_blas_thread():
        origins = {
            file: ledger.origin(file) for file in list_files(ledger, "face", inputs, options)
        }
        recognise_sources(ledger, origins)
        sources = place_sources(ledger, "face/", origins, lambda _, name: [name, *_reports(name)])
        tasks = [FaceFolders.of(ledger, source, options) for source in sources]
        tasks, refused = sift(tasks, partial(_check, ledger, options))
        if options.same_person and not options.list:
            batch = _one_person(ledger, tasks, options)
        else:
            work, commit = partial(_one_input, options), partial(_commit, ledger)
            batch = run_drafts(ledger, tasks, work, commit, "Inputs", options.cluster)
        batch = Batch(batch.results, refused + batch.failures)
        if batch.results:
            page = _publish(ledger, batch.failures)
            say(f"{sum(len(report.faces) for report in batch.results)} face(s): open {page}")
    return batch


def _reports(name: str) -> list[str]:
    return [f"{name}/faces.json", f"{name}/faces.jpg"]


def _check(ledger: Ledger, options: FaceOptions, folders: FaceFolders) -> None:
    name, kept = folders.source.name, folders.files_kept(ledger, folders.at_stake(options))
    ledger.check(f"face/{name}", _reports(name), keep=kept)


def _commit(ledger: Ledger, folders: FaceFolders, draft: Path, report: FaceReport) -> None:
    source = folders.source
    ledger.commit(
        f"face/{source.name}",
        draft,
        origin=source.origin,
        summary={"source": source.path.name, "faces": folders.with_earlier(report.faces)},
        keep=folders.files_kept(ledger, {f["folder"] for f in report.faces if "files" in f}),
    )


def _publish(ledger: Ledger, failures: list[Failure]) -> Path:
    """The page shows every input that OUT has faces of, and marks those that have changed since."""
    reports = []
    for name, entry in ledger.under("face/").items():
        path, faces = Path(entry.origin.path), entry.summary["faces"]
        if path.is_file() and ledger.origin(path).digest != entry.origin.digest:
            faces = [face | {"outdated": True} for face in faces]
        reports.append(FaceReport(Path(entry.summary["source"]), name, faces))
    html = render_page("faces.html", reports=reports, failures=failures)
    return publish_page(ledger, "faces", html, "Faces", [report.name for report in reports])


def _one_input(options: FaceOptions, folders: FaceFolders, draft: Path) -> FaceReport:
    source = folders.source
    if is_video(source.path):
        from closeup.workflows.face.video import faces_of_video

        return FaceReport(source.path, source.name, faces_of_video(folders, draft, options))
    photo = read_picture(source.path)
    targets = _targets(photo, str(source), options)
    pixels = visible_pixels(photo)

    def entry_of(placed: tuple[Target, Entry]) -> Entry:
        target, place = placed
        if options.list:
            return listed(target.number, target.box, target.confidence or 1.0) | place
        face = make_face(pixels, target, options)
        return write_face(draft / source.name / place["folder"], face, options) | place

    placed = [(target, _place(folders, target, options)) for target in targets]
    entries = list(progress(ahead(entry_of, placed), source.path.name, len(targets)))
    return _report(folders, draft, entries, pixels)


def _place(folders: FaceFolders, face: Target | Face, options: FaceOptions) -> Entry:
    pointed_at = bool(options.box or options.aligned)
    return folders.give({"number": face.number, "box": face.box}, pointed_at)


def _report(folders: FaceFolders, draft: Path, entries: list[Entry], pixels: Rgb) -> FaceReport:
    source, faces = folders.source, folders.with_earlier(entries)
    shown = {face["folder"]: face for face in (*faces, *entries) if not face.get("outdated")}
    write_report(source, draft, faces, number_faces(pixels, list(shown.values())))
    return FaceReport(source.path, source.name, entries)


def _one_person(
    ledger: Ledger, tasks: list[FaceFolders], options: FaceOptions
) -> Batch[FaceReport]:
    if len(tasks) > _MOST_PHOTOS_OF_ONE_PERSON:
        raise UsageError(f"--same-person takes up to {_MOST_PHOTOS_OF_ONE_PERSON} photos.")
    seen = run_batch(tasks, partial(_sight_file, options), "Photos", cluster=options.cluster)
    if not seen.results:
        return Batch([], seen.failures)
    fused = finish_faces([sighting for _, sighting in seen.results], options)
    faces = {task.source: face for (task, _), face in zip(seen.results, fused, strict=True)}

    def write(folders: FaceFolders, draft: Path) -> FaceReport:
        source, face = folders.source, faces[folders.source]
        place = _place(folders, face, options)
        entry = write_face(draft / source.name / place["folder"], face, options) | place
        return _report(folders, draft, [entry], visible_pixels(read_picture(source.path)))

    tasks = [task for task, _ in seen.results]
    batch = run_drafts(ledger, tasks, write, partial(_commit, ledger), "Heads")
    return Batch(batch.results, seen.failures + batch.failures)


def _sight_file(options: FaceOptions, folders: FaceFolders) -> tuple[FaceFolders, RestoredFace]:
    source = folders.source
    if is_video(source.path):
        raise CloseupError(f"{source}: a video's frames are fused anyway; omit --same-person.")
    return folders, _sight_largest(read_picture(source.path), str(source), options)


def _sight_largest(photo: Picture, name: str, options: FaceOptions) -> RestoredFace:
    target = _targets(photo, name, replace(options, list=True))[0]
    return restore_face(visible_pixels(photo), target, options)


def _targets(photo: Picture, name: str, options: FaceOptions) -> list[Target]:
    with naming(name):
        targets = locate_faces(photo, options)
        if not targets:
            raise CloseupError(NO_FACE)
        return targets if options.list else require_few(targets)
