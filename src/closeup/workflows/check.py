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
from closeup.jobs.inputs import InputGuard
from closeup.jobs.lock import lock_folder
from closeup.jobs.progress import complain
from closeup.options.capture import choose_frames
from closeup.report.outline import mesh_over_picture
from closeup.report.page import write_page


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


def check_take(take: Path | str, out: Path | str, frames: str | None = None) -> CheckResult:
    """Look over all the take's files, and draw the mesh over the pictures of some frames."""
    found, out = find_take(Path(take)), Path(out)
    chosen = choose_frames(frames, [frame.number for frame in found.frames])
    inspected = inspect_take(found)
    failures = inspected.failures(chosen)
    for failure in failures:
        complain(failure.message)
    usable = [frame for frame in inspected.take.frames if frame.number in chosen]
    if frames is None and len(usable) > 3:
        usable = [usable[0], usable[len(usable) // 2], usable[-1]]
    InputGuard({file for frame in found.frames for file in frame.files}).check(out / "overlays")
    with lock_folder(out), one_blas_thread():
        batch = run_batch(usable, partial(_check_frame, inspected.take, out), "Checking")
        views = [view for checked in batch.results for view in checked]
        wrong = {view.camera: view for view in reversed(views) if not view.right}
        for name, view in sorted(wrong.items()):
            message = f"{found.calibration}: camera {name} at frame {view.frame}: {view.verdict}."
            failures.append(Failure(name, message))
            complain(message)
        result = CheckResult(
            found.folder.resolve(), len(found.frames), views, failures + batch.failures
        )
        save_json(out / "check.json", vars(result))
        write_page(out / "index.html", "check.html", result=result)
    return result


def _check_frame(take: Take, out: Path, frame: Frame) -> list[CheckedView]:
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
        picture = f"overlays/{camera.name}-{frame.number:04d}.jpg"
        save_picture(out / picture, mesh_over_picture(scene.mesh, view))
        found = diagnose(scene, view, others)
        return CheckedView(frame.number, camera.name, **vars(found), picture=picture)

    return list(ahead(check, [camera for camera in take.cameras if camera.name in frame.pictures]))
