"""What `closeup capture` says of a take: its result, `report.json`, the page and the turntable."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from closeup.capture.take.listing import Take
from closeup.jobs.atomic import save_json
from closeup.jobs.batch import Failure
from closeup.jobs.ledger import Ledger, drafting
from closeup.options.capture import CaptureOptions
from closeup.options.presets import CAPTURE_PRESETS
from closeup.report.capture_figures import Pair, save_comparison, save_turntable
from closeup.report.index import publish_page
from closeup.report.page import render_page
from closeup.workflows.capture.earlier import FRAME, REPORT, TURNTABLE, Earlier
from closeup.workflows.capture.frame import FrameResult
from closeup.workflows.capture.plan import Plan


@dataclass(frozen=True)
class CaptureResult:
    """What `capture_take` made. `report.json` holds the same."""

    take: Path
    plan: Plan
    frames: list[FrameResult]  # every current frame in OUT, from this run or an earlier one
    failures: list[Failure]
    outdated: list[FrameResult]  # those kept in OUT from other settings, or inputs since changed


def gather_result(
    ledger: Ledger, earlier: Earlier, take: Take, plan: Plan, failures: list[Failure]
) -> CaptureResult:
    """All the frames that OUT holds, from this run or an earlier one."""
    current = {frame.mesh.name for frame in take.frames if earlier.is_current(frame)}
    summaries = [entry.summary for entry in ledger.under(FRAME).values()]
    frames = TypeAdapter(list[FrameResult]).validate_python(summaries)
    frames.sort(key=lambda frame: frame.number)
    outdated = [frame for frame in frames if frame.source not in current]
    frames = [frame for frame in frames if frame.source in current]
    return CaptureResult(take.folder, plan, frames, failures, outdated)


def write_report(
    ledger: Ledger, result: CaptureResult, take: Take | None, options: CaptureOptions
) -> Path:
    """Without the take, this is an interim report: it shows no renders, and leaves the old ones."""
    sources = {frame.mesh.name: frame.mesh for frame in take.frames} if take else {}
    pairs = [Pair(sources[f.source], ledger.out / f.mesh) for f in result.frames if take]
    summary = {"take": result.take, "method": options.method, "scale": options.scale}
    frames = {"frames": result.frames, "outdated": result.outdated, "failures": result.failures}
    renders = bool(pairs) and CAPTURE_PRESETS[options.quality].renders
    with drafting(ledger.out) as draft:
        save_json(draft / "report.json", summary | asdict(result.plan) | frames)
        if renders:
            save_comparison(draft, pairs[0], result.plan.up)
        old = None if take else ledger.get(REPORT)
        ledger.commit(REPORT, draft, keep=old.files if old else ())
    turntable = bool(pairs) and (options.turntable or bool(ledger.get(TURNTABLE)))
    if turntable:
        _turntable(ledger, result, pairs)
    shown = {"renders": renders, "turntable": turntable}
    html = render_page("capture.html", result=result, options=options, **shown)
    title, items = f"Capture of {result.take.name}", [frame.mesh for frame in result.frames[:12]]
    return publish_page(ledger, "capture", html, title, items)


def _turntable(ledger: Ledger, result: CaptureResult, pairs: list[Pair]) -> None:
    """Once there is one, it is kept up to date."""
    frames = ledger.under(FRAME)
    recipe = ledger.digests.fingerprint([frames[frame.source].recipe for frame in result.frames])
    if not ledger.is_current(TURNTABLE, recipe) and ledger.can_write(TURNTABLE, ["turntable.mp4"]):
        with drafting(ledger.out) as draft:
            save_turntable(draft / "turntable.mp4", pairs, result.plan.up)
            ledger.commit(TURNTABLE, draft, recipe=recipe)
