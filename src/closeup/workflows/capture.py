"""`closeup capture`: a volumetric video takes on the colours and detail of a few stills."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from closeup.capture.take.inspect import inspect_take
from closeup.capture.take.listing import Frame, Take, find_take
from closeup.capture.take.stills import list_stills, require_stills, side_files
from closeup.errors import CloseupError, UsageError
from closeup.geometry.parallel import one_blas_thread
from closeup.jobs.atomic import save_json
from closeup.jobs.batch import Failure, run_batch
from closeup.jobs.inputs import InputGuard
from closeup.jobs.ledger import Ledger, fingerprint
from closeup.jobs.lock import lock_folder
from closeup.jobs.progress import complain, say
from closeup.options.capture import CaptureOptions, choose_frames
from closeup.report.capture_figures import Pair, save_comparison, save_turntable
from closeup.report.page import write_page
from closeup.superres.upscale import upscaler_weights
from closeup.workflows.capture_frame import FrameResult, FrameTask, do_frame, frame_tasks
from closeup.workflows.capture_plan import Plan, key_candidates, make_plan

_PLAN = "colour and tuning"
_OUTPUTS = ("meshes", "luts", "glb", "models", "report", "report.json", "turntable.mp4")


@dataclass(frozen=True)
class CaptureResult:
    """What `capture_take` made. `report.json` holds the same."""

    take: Path
    plan: Plan
    frames: list[FrameResult]  # every finished frame in OUT, from this run or an earlier one
    failures: list[Failure]


def capture_take(
    take: Path | str, out: Path | str, options: CaptureOptions | None = None
) -> CaptureResult:
    """Write `meshes/`, `luts/`, `report.json` and `index.html`, going on from any earlier run."""
    options, out = options or CaptureOptions(), Path(out).absolute()
    options = replace(options, models=options.models and Path(options.models).absolute())
    whole, wanted, failures = _preflight(Path(take).absolute(), options)
    stills = (
        require_stills(Path(options.stills), out)
        if options.stills
        else list_stills(whole.folder / "stills", out)
    )
    _protect(whole, stills, out, options)
    tasks = frame_tasks(whole, wanted)
    with lock_folder(out), one_blas_thread():
        pieces = {task.frame.mesh.name: _piece(task) for task in tasks}
        ledger = Ledger(out, _job(whole, stills, options), {_PLAN: "", **pieces})
        plan = _plan(ledger, whole, stills, out, options)
        failures += plan.failures + _run(ledger, tasks, whole, plan, out, options)
        finished = [result for name, result in ledger.results().items() if name != _PLAN]
        frames = TypeAdapter(list[FrameResult]).validate_python(finished)
        frames.sort(key=lambda frame: frame.number)
        failures += [Failure(f.source, p) for f in frames if f.source in pieces for p in f.problems]
        result = CaptureResult(whole.folder, plan, frames, failures)
        _report(result, whole, out, options)
    return result


def _preflight(folder: Path, options: CaptureOptions) -> tuple[Take, list[Frame], list[Failure]]:
    found = find_take(folder)
    chosen = choose_frames(options.frames, [frame.number for frame in found.frames])
    inspected = inspect_take(found)
    failures = inspected.failures(chosen)
    wanted = [frame for frame in inspected.take.frames if frame.number in chosen]
    lost_cameras = inspected.take.cameras and not any(f.pictures for f in inspected.take.frames)
    if not wanted or lost_cameras:
        raise CloseupError(failures[0].message)
    for failure in failures:
        complain(failure.message)
    return inspected.take, wanted, failures


def _protect(take: Take, stills: list[Path], out: Path, options: CaptureOptions) -> None:
    meshes = take.frames[0].mesh.parent.resolve()
    if out.resolve() in (take.folder.resolve(), meshes) or (out / "meshes").resolve() == meshes:
        raise UsageError(f"{out}: the output would overwrite the take; give -o another folder.")
    inputs = [*stills, *(file for frame in take.frames for file in frame.files)]
    if options.models and options.models.resolve() == (out / "models").resolve():
        inputs.append(upscaler_weights(options))
    InputGuard(set(inputs)).check(*(out / name for name in _OUTPUTS))


def _piece(task: FrameTask) -> str:
    indices = [footage.index for footage in task.frame.pictures.values()]
    return fingerprint([indices, len(task.sharers), len(task.borrowed)], task.frame.files)


def _job(take: Take, stills: list[Path], options: CaptureOptions) -> str:
    """Everything that all frames depend on. Which are done, and where, changes none of them."""
    settings = replace(
        options, frames=None, cluster=None, turntable=False, stills=None, models=None
    )
    files = [
        *(file for still in stills for file in (still, *side_files(still).values())),
        *(file for frame in key_candidates(take, options) for file in frame.files),
        upscaler_weights(options),
        *(sorted(options.models.glob("*.onnx")) if options.models else []),
    ]
    return fingerprint([settings, take.cameras], files)


def _plan(
    ledger: Ledger, take: Take, stills: list[Path], out: Path, options: CaptureOptions
) -> Plan:
    if not ledger.is_finished(_PLAN):
        plan, files = make_plan(take, stills, out, options)
        ledger.record(_PLAN, files, plan)
    plan = TypeAdapter(Plan).validate_python(ledger.results()[_PLAN])
    for failure in plan.failures:
        complain(failure.message)
    for note in plan.notes:
        say(note)
    return plan


def _run(
    ledger: Ledger,
    tasks: list[FrameTask],
    take: Take,
    plan: Plan,
    out: Path,
    options: CaptureOptions,
) -> list[Failure]:
    def record(task: FrameTask, result: FrameResult) -> None:
        ledger.record(task.frame.mesh.name, [out / name for name in result.files], result)
        for problem in result.problems:
            complain(problem)

    left = [task for task in tasks if not ledger.is_finished(task.frame.mesh.name)]
    if len(left) < len(tasks):
        say(f"{len(tasks) - len(left)} of {len(tasks)} frames are finished already")
    work = partial(do_frame, cameras=take.cameras, plan=plan, out=out, options=options)
    return run_batch(left, work, "Frames", cluster=options.cluster, on_result=record).failures


def _report(result: CaptureResult, take: Take, out: Path, options: CaptureOptions) -> None:
    sources = {frame.mesh.name: frame.mesh for frame in take.frames}
    pairs = [Pair(sources[f.source], out / f.mesh) for f in result.frames if f.source in sources]
    summary = {"take": result.take, "method": options.method, "scale": options.scale}
    content = summary | asdict(result.plan) | {"frames": result.frames, "failures": result.failures}
    save_json(out / "report.json", content)
    renders = bool(pairs) and options.quality != "fast"
    if renders:
        save_comparison(out, pairs[0], result.plan.up)
    if pairs and options.turntable:
        save_turntable(out / "turntable.mp4", pairs, result.plan.up)
    write_page(out / "index.html", "capture.html", result=result, options=options, renders=renders)
