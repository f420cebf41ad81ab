"""`closeup check`: whether a take's files are whole and its calibration is right."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from closeup.capture.diagnostics.diagnose import diagnose
from closeup.capture.take.inspect import inspect_take
from closeup.capture.take.listing import Frame, Take, find_take
from closeup.capture.take.load import load_mesh, read_view
from closeup.errors import CloseupError
from closeup.geometry.camera import Camera
from closeup.geometry.parallel import ahead, one_blas_thread
from closeup.jobs.atomic import save_json, save_picture
from closeup.jobs.batch import Failure, run_batch
from closeup.jobs.ledger import drafting
from closeup.jobs.outputs import open_output
from closeup.jobs.placing import place_folder
from closeup.jobs.progress import complain, say
from closeup.options.capture import choose_frames
from closeup.options.checks import checked
from closeup.report.index import publish_page
from closeup.report.outline import mesh_over_picture
from closeup.report.page import render_page


@dataclass(frozen=True)
class CheckedView:
    """One camera at one frame."""

    frame: int
    camera: str
    right: bool
    verdict: str
    score: float | None  # the correlation of the mesh's edges with the picture's
    offset: float | None  # pixels
    picture: str  # inside OUT; empty if the frame could not be read


@dataclass(frozen=True)
class CheckResult:
    """What `check_take` found. `check.json` holds the same."""

    take: Path
    frames: int
    views: list[CheckedView] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


@checked
def check_take(
    take: Path | str,
    out: Path | str,
    frames: str | None = None,
    overwrite: bool = False,
    calibration: Path | None = None,
    exclude_cameras: str | None = None,
) -> CheckResult:
    """Look over all the take's files, and draw the mesh over the pictures of some frames."""
    found, out = find_take(Path(take), calibration, exclude_cameras), Path(out)
    chosen = choose_frames(frames, [frame.number for frame in found.frames])
    inspected = inspect_take(found)
    failures = inspected.failures(chosen)
    for failure in failures:
        complain(failure.message)
    for note in inspected.take.notes:
        say(note)
    usable = [frame for frame in inspected.take.frames if frame.number in chosen]
    if frames is None and len(usable) > 3:
        usable = [usable[0], usable[len(usable) // 2], usable[-1]]
    with open_output(out, overwrite) as ledger, drafting(out) as draft, one_blas_thread():
        whole = inspected.take.frames or found.frames
        ledger.protect(file for frame in whole for file in frame.files)
        origin = ledger.origin(found.folder, files=whole[0].files)
        folder = place_folder(ledger, "check/", origin, found.folder.resolve().name, "check.json")
        overlays = [_overlay(folder, frame, name) for frame in usable for name in frame.pictures]
        ledger.check(f"check/{folder}", [f"{folder}check.json", *overlays])
        work = partial(_check_frame, inspected.take, draft, folder)
        batch = run_batch(usable, work, "Checking")
        views = [view for checked in batch.results for view in checked]
        wrong = {view.camera: view for view in reversed(views) if not view.right}
        for name, view in sorted(wrong.items()):
            message = f"{found.calibration}: camera {name} at frame {view.frame}: {view.verdict}."
            failures.append(Failure(name, message))
            complain(message)
        result = CheckResult(
            found.folder.resolve(), len(found.frames), views, failures + batch.failures
        )
        save_json(draft / folder / "check.json", vars(result))
        ledger.commit(f"check/{folder}", draft, origin=origin)
        html, name = render_page("check.html", result=result), f"check-{folder}".rstrip("-/")
        page = publish_page(ledger, name, html, f"Check of {result.take.name}")
    say(f"{len(result.failures) or 'No'} problem(s); see {page}")
    return result


def _overlay(folder: str, frame: Frame, camera: str) -> str:
    return f"{folder}overlays/{camera}-{frame.number:04d}.jpg"


def _check_frame(take: Take, draft: Path, folder: str, frame: Frame) -> list[CheckedView]:
    scene = load_mesh(frame)[1]

    def check(camera: Camera) -> CheckedView:
        try:
            view = read_view(frame, camera)
        except CloseupError as error:
            return CheckedView(
                frame.number, camera.name, False, str(error).rstrip("."), None, None, ""
            )
        size = camera.width, camera.height
        others = [c for c in take.cameras if c is not camera and (c.width, c.height) == size]
        picture = _overlay(folder, frame, camera.name)
        save_picture(draft / picture, mesh_over_picture(scene.mesh, view))
        found = diagnose(scene, view, others)
        return CheckedView(frame.number, camera.name, **vars(found), picture=picture)

    return list(ahead(check, [camera for camera in take.cameras if camera.name in frame.pictures]))
