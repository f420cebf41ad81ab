"""`closeup check`: whether a take's files are whole and its calibration is right."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from closeup.capture.diagnostics.diagnose import Diagnosis, agreed_cameras, diagnose
from closeup.capture.take.inspect import inspect_take
from closeup.capture.take.listing import Frame, Take, find_take
from closeup.capture.take.load import load_mesh, read_view
from closeup.errors import CloseupError
from closeup.formats.calibration.native import MENDED_CAMERAS, encode_cameras
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera
from closeup.geometry.parallel import ahead, one_blas_thread
from closeup.jobs.atomic import save_bytes, save_json, save_picture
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
    offset: float | None  # the RMS pixels by which it is off
    picture: str  # inside OUT; empty if the frame could not be read
    certain: bool = True  # False where the pictures cannot tell


@dataclass(frozen=True)
class CheckResult:
    """What `check_take` found. `check.json` holds the same."""

    take: Path
    frames: int
    views: list[CheckedView] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    mended: str | None = None  # the mended calibration inside OUT, if a camera could be mended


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
        mended = f"{folder}{MENDED_CAMERAS}"
        ledger.check(f"check/{folder}", [f"{folder}check.json", mended, *overlays])
        work = partial(_check_frame, inspected.take, draft, folder)
        batch = run_batch(usable, work, "Checking")
        views = [view for checked, _ in batch.results for view in checked]
        if cameras := agreed_cameras(inspected.take.cameras, [each for _, each in batch.results]):
            save_bytes(draft / mended, encode_cameras(cameras))
        wrong = {view.camera: view for view in reversed(views) if not view.right}
        for name, view in sorted(wrong.items()):
            message = f"{found.calibration}: camera {name} at frame {view.frame}: {view.verdict}."
            failures.append(Failure(name, message))
            complain(message)
        result = CheckResult(
            found.folder.resolve(),
            len(found.frames),
            views,
            failures + batch.failures,
            mended if cameras else None,
        )
        save_json(draft / folder / "check.json", vars(result))
        ledger.commit(f"check/{folder}", draft, origin=origin)
        html, name = render_page("check.html", result=result), f"check-{folder}".rstrip("-/")
        page = publish_page(ledger, name, html, f"Check of {result.take.name}")
    if unsure := sorted({view.camera for view in views if view.right and not view.certain}):
        say(f"Cannot tell whether these cameras are exact: {', '.join(unsure)}")
    if result.mended:
        say(f"A mended calibration is in {out / result.mended}")
    say(f"{len(result.failures) or 'No'} problem(s); see {page}")
    return result


def _overlay(folder: str, frame: Frame, camera: str) -> str:
    return f"{folder}overlays/{camera}-{frame.number:04d}.jpg"


def _check_frame(
    take: Take, draft: Path, folder: str, frame: Frame
) -> tuple[list[CheckedView], dict[str, Diagnosis]]:
    scene, unread = load_mesh(frame)[1], {}

    def read(camera: Camera) -> View | None:
        try:
            view = read_view(frame, camera)
        except CloseupError as error:
            unread[camera.name] = Diagnosis(False, True, str(error).rstrip("."), None, None)
            return None
        overlay = mesh_over_picture(scene.mesh, view)
        save_picture(draft / _overlay(folder, frame, camera.name), overlay)
        return view

    cameras = [camera for camera in take.cameras if camera.name in frame.pictures]
    views = [view for view in ahead(read, cameras) if view]
    found = diagnose(replace(scene, views=views), take.cameras)

    def entry(name: str) -> CheckedView:
        one = found.get(name) or unread[name]
        picture = _overlay(folder, frame, name) if name in found else ""
        facts = one.right, one.verdict, one.score, one.offset, picture, one.certain
        return CheckedView(frame.number, name, *facts)

    return [entry(camera.name) for camera in cameras], found
