"""`closeup capture`: a volumetric video takes on the colours and detail of a few stills."""

from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from closeup.capture.take.inspect import Inspected, inspect_take
from closeup.capture.take.listing import Frame, Take, find_take
from closeup.capture.take.load import load_mesh
from closeup.capture.take.stills import list_stills, require_stills
from closeup.errors import CloseupError, UsageError, naming
from closeup.face.restoration.outside import require_restorer
from closeup.formats.links import name_inside
from closeup.formats.texture_sets import overlapping_share
from closeup.geometry.parallel import one_blas_thread
from closeup.geometry.unwrap import require_unwrapper
from closeup.jobs.batch import Failure
from closeup.jobs.drafts import run_drafts
from closeup.jobs.ledger import Ledger, drafting
from closeup.jobs.outputs import open_output
from closeup.jobs.progress import complain, say
from closeup.options.capture import CaptureOptions, choose_frames
from closeup.options.checks import checked
from closeup.options.face import PortraitOptions
from closeup.workflows.capture.earlier import FRAME, PLAN, REPORT, Earlier, glb_name
from closeup.workflows.capture.frame import FrameResult, do_frame
from closeup.workflows.capture.plan import Plan, make_plan
from closeup.workflows.capture.report import CaptureResult, gather_result, write_report
from closeup.workflows.capture.tasks import FrameTask, frame_tasks, in_waves, sharing_notes
from closeup.workflows.tuning import free_models_folder, require_tuner

_OVERLAP = 0.1  # of the UV area


@checked
def capture_take(
    take: Path | str, out: Path | str, options: CaptureOptions | None = None
) -> CaptureResult:
    """Write `meshes/`, `luts/`, `report.json` and `index.html`, going on from any earlier run."""
    options, out = options or CaptureOptions(), Path(out).absolute()
    options = options.with_absolute_paths()
    require_restorer(PortraitOptions(restorer=options.restorer, device=options.device))
    if options.scale == 1 and options.tune != "off":
        options.refuse("tune", because="--scale 1 enlarges nothing")
    if options.atlas_size:
        options.refuse("scale", because="--atlas-size sets the size")
    require_tuner(options.tune)
    inspected, wanted, failures = _preflight(Path(take).absolute(), options)
    whole = inspected.take
    stills = (
        require_stills(Path(options.stills), out)
        if options.stills
        else list_stills(whole.folder / "stills", out)
    )
    _require_other_folder(whole, out)
    with open_output(out, options.overwrite) as ledger, one_blas_thread():
        earlier = Earlier(ledger, whole, stills, options)
        earlier.require_same_take()
        earlier.require_no_mixing(wanted)
        earlier.require_no_poorer(graded=bool(stills))
        all_tasks = frame_tasks(whole)
        tasks = _tasks_left(earlier, all_tasks, wanted, options)
        earlier.require_writable([task.frame for task in tasks])
        plan = _plan(ledger, earlier, whole, stills, options)
        notes = [*whole.notes, *sharing_notes(all_tasks), *_uv_notes(wanted), *plan.notes]
        plan = replace(plan, notes=notes)
        for note in notes:
            say(note)
        if len(tasks) < len(wanted):
            say(f"{len(wanted) - len(tasks)} of {len(wanted)} frames are finished already")
        if tasks and ledger.get(REPORT):  # If this run dies, no old frame is to pass as current.
            write_report(
                ledger, gather_result(ledger, earlier, whole, plan, failures), None, options
            )
        failures += plan.failures
        written = earlier.shared_atlases_made(all_tasks)
        for wave in in_waves(tasks, written):
            failed = _run(ledger, earlier, wave, inspected, plan, options)
            written.update(*(t.writes for t in wave if str(t) not in {f.input for f in failed}))
            failures += failed
        result = gather_result(ledger, earlier, whole, plan, failures)
        chosen = {frame.mesh.name for frame in wanted}
        done = [frame for frame in result.frames if frame.source in chosen]
        result.failures.extend(Failure(f.source, problem) for f in done for problem in f.problems)
        page = write_report(ledger, result, whole, options)
        if edited := [name for f in done for name in ledger.edited(FRAME + f.source)]:
            say(f"Kept {len(edited)} edited file(s), such as {edited[0]}; --overwrite redoes them")
    if result.outdated:
        say(f"{len(result.outdated)} frame(s) in {out} are out of date; the page lists them")
    say(f"{len(result.frames)} frame(s) finished; see {page}")
    return result


def _preflight(
    folder: Path, options: CaptureOptions
) -> tuple[Inspected, list[Frame], list[Failure]]:
    found = find_take(folder, options.calibration, options.exclude_cameras)
    chosen = choose_frames(options.frames, [frame.number for frame in found.frames])
    inspected = inspect_take(found, options.rebake)
    failures = inspected.failures(chosen)
    wanted = [frame for frame in inspected.take.frames if frame.number in chosen]
    lost_cameras = inspected.take.cameras and not any(f.pictures for f in inspected.take.frames)
    if not wanted or lost_cameras:
        raise CloseupError(failures[0].message)
    if not inspected.take.cameras:
        options.refuse("rebake", because="the take has no camera frames")
    for mesh in inspected.unmapped[:1]:
        with naming(str(mesh)):
            require_unwrapper()
    for failure in failures:
        complain(failure.message)
    return inspected, wanted, failures


def _require_other_folder(take: Take, out: Path) -> None:
    meshes = take.frames[0].mesh.parent.resolve()
    if out.resolve() in (take.folder.resolve(), meshes) or (out / "meshes").resolve() == meshes:
        raise UsageError(f"{out}: the output would overwrite the take; give -o another folder.")


def _uv_notes(frames: list[Frame]) -> list[str]:
    """Mirrored, stacked or tiled UVs give different parts of the performer the same texels."""
    for frame in [frame for frame in frames if frame.pictures][:1]:
        with suppress(CloseupError):  # It is reported in its turn.
            mesh = load_mesh(frame)[1].mesh
            if mesh.uvs is not None and (share := overlapping_share(mesh)) > _OVERLAP:
                return [
                    f"{share:.0%} of the UVs of {frame.mesh.name} lie on texels that other "
                    "triangles use too, and only one of each can show what the cameras saw."
                ]
    return []


def _tasks_left(
    earlier: Earlier, tasks: list[FrameTask], wanted: list[Frame], options: CaptureOptions
) -> list[FrameTask]:
    """A frame that has a GLB keeps one, so that none goes stale."""
    left, chosen = [], {frame.mesh for frame in wanted}
    for task in (task for task in tasks if task.frame.mesh in chosen):
        has_glb = earlier.has(task.frame, glb := glb_name(task.frame))
        if not earlier.is_current(task.frame) or (options.glb and not has_glb):
            left.append(replace(task, glb=glb if options.glb or has_glb else None))
    return left


def _plan(
    ledger: Ledger, earlier: Earlier, take: Take, stills: list[Path], options: CaptureOptions
) -> Plan:
    if (entry := ledger.get(PLAN)) is None or not ledger.is_current(PLAN, earlier.job):
        with drafting(ledger.out) as draft:
            models = free_models_folder(ledger, PLAN, options)
            plan = make_plan(take, stills, draft, models, options)
            earlier.require_no_poorer(graded=bool(plan.couples))
            entry = ledger.commit(PLAN, draft, recipe=earlier.job, summary=plan)
    plan = TypeAdapter(Plan).validate_python(entry.summary)
    for failure in plan.failures:
        complain(failure.message)
    return plan


def _run(
    ledger: Ledger,
    earlier: Earlier,
    tasks: list[FrameTask],
    inspected: Inspected,
    plan: Plan,
    options: CaptureOptions,
) -> list[Failure]:
    def commit(task: FrameTask, draft: Path, result: FrameResult) -> None:
        frame, key = task.frame, FRAME + task.frame.mesh.name
        for problem in result.problems:
            complain(problem)
        whole, old = not (result.problems or inspected.of_frames[frame.number]), ledger.get(key)
        if old and old.summary.get("whole") and not (whole or options.overwrite):
            raise CloseupError(
                f"{frame}: its earlier result was made from whole inputs, and is kept; "
                "mend them, or add --overwrite."
            )
        details: dict = {"origin": earlier.origin(frame), "recipe": earlier.recipe(frame)}
        summary = asdict(result) | {"whole": whole, "makes_shared": bool(task.writes)}
        # It goes on naming a shared atlas that it once wrote, which so stays in OUT.
        borrowed = [file for file in frame.linked if file.resolve() in task.common & task.elsewhere]
        keep = [f"meshes/{name_inside(frame.mesh.parent, file)}" for file in borrowed]
        ledger.commit(key, draft, summary=summary, keep=keep, shares=earlier.shares, **details)

    cameras = inspected.take.cameras
    work = partial(do_frame, cameras=cameras, plan=plan, out=ledger.out, options=options)
    return run_drafts(ledger, tasks, work, commit, "Frames", options.cluster).failures
