"""What is settled once for a whole take: its colour tables and its tuned network."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from closeup.capture.colour.grade import Grade, fit_grade
from closeup.capture.colour.summary import CoupleSummary, colour_notes, shown_couples, summarise
from closeup.capture.colour.table import Tables
from closeup.capture.matching.shots import Shot
from closeup.capture.scene import Scene
from closeup.capture.take.listing import Frame, Take
from closeup.capture.take.load import load_frame
from closeup.capture.take.stills import still_names, still_shot
from closeup.capture.texture.retexture import pixel_size, texel_size
from closeup.errors import CloseupError
from closeup.formats.cube import encode_cube
from closeup.geometry.parallel import ahead
from closeup.jobs.atomic import save_bytes
from closeup.jobs.batch import Failure
from closeup.jobs.progress import progress
from closeup.jobs.stopwatch import Stopwatch
from closeup.options.capture import CaptureOptions
from closeup.report.capture_figures import save_couple
from closeup.superres.upscale import require_scale
from closeup.workflows.capture.tuning import Tuned, tune_to_take

_KEY_FRAMES = {"fast": 1, "standard": 3, "best": 5}
_SPARE_KEY_FRAMES = 3
_KEY_VIEW_SIZE = 640
_TABLES = ".closeup/tables.npz"


@dataclass(frozen=True)
class Plan:
    """The outcome, in plain values. The tables themselves are in files."""

    key_frames: list[int]
    cameras: list[str]
    up: list[float]
    blank_size: int  # of the atlas that a mesh without one is deemed to have
    couples: list[CoupleSummary] = field(default_factory=list)
    body_covered: float = 0.0
    colours_unseen: float = 0.0
    tuning: Tuned | None = None
    notes: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)


def key_candidates(take: Take, options: CaptureOptions) -> list[Frame]:
    """Frames spread over the whole take, whatever `--frames` says, and then a few spares."""
    most = max(len(frame.pictures) for frame in take.frames)
    full = [frame for frame in take.frames if len(frame.pictures) == most]
    keys = np.linspace(0, len(full) - 1, _KEY_FRAMES[options.quality]).round()
    spares = np.linspace(0, len(full) - 1, _SPARE_KEY_FRAMES + 2).round()
    chosen = [full[int(index)] for index in dict.fromkeys([*keys, *spares])]
    return chosen + [frame for frame in take.frames if len(frame.pictures) < most][:1]


def key_frames(take: Take, options: CaptureOptions) -> list[Frame]:
    """The candidates that are used if all is well."""
    return key_candidates(take, options)[: _KEY_FRAMES[options.quality]]


def make_plan(
    take: Take, stills: Sequence[Path], draft: Path, models: str, options: CaptureOptions
) -> Plan:
    """Fit and tune, into a draft. Tuned weights go into its folder `models`."""
    stopwatch = Stopwatch()
    with stopwatch("read key frames and stills"):
        first, scenes = _key_scenes(take, options)
        shots, failures, notes = _read_stills(stills)
    with stopwatch("fit colour"):
        grade = fit_grade(scenes, shots, options.method)
    _save_tables(grade.tables, draft)
    shown = shown_couples(grade)
    for index, (couple, table) in enumerate(shown if options.quality != "fast" else []):
        save_couple(draft, index, couple, table)
    notes += _take_notes(take, grade, shots) + colour_notes(grade)
    if stills and not grade.couples:
        failures.append(_no_couples(stills[0].parent, found=bool(shots)))
    blank_size = _blank_size(first)
    with stopwatch("tune"):
        keys = [first, *scenes[1:]]
        tuned = tune_to_take(keys, stills, grade, draft / models, options, blank_size)
    couples = [summarise(couple, table) for couple, table in shown]
    numbers, cameras = [scene.number for scene in scenes], list(grade.tables.cameras)
    shares = grade.body_covered, grade.colours_unseen
    plan = Plan(numbers, cameras, grade.up.tolist(), blank_size, couples, *shares, tuned)
    return replace(plan, notes=notes, failures=failures, seconds=stopwatch.seconds)


def read_tables(out: Path) -> Tables:
    """The tables that `make_plan` saved."""
    with np.load(out / _TABLES) as saved:
        cameras = dict(zip(saved["names"].tolist(), saved["cameras"], strict=True))
        doubt = float(saved.get("atlas_doubt", Tables.atlas_doubt))
        return Tables(cameras, saved["atlas"], bool(saved["atlas_is_true"]), doubt)


def _save_tables(tables: Tables, out: Path) -> None:
    packed = io.BytesIO()
    by_camera: dict = {"names": list(tables.cameras), "cameras": list(tables.cameras.values())}
    trust: dict = {"atlas_is_true": tables.atlas_is_true, "atlas_doubt": tables.atlas_doubt}
    np.savez(packed, atlas=tables.atlas, **trust, **by_camera)
    cubes = tables.cameras or {"atlas": tables.atlas}
    files = {out / "luts" / f"{name}.cube": encode_cube(cubes[name], name) for name in cubes}
    files[out / _TABLES] = packed.getvalue()
    for path, content in files.items():
        save_bytes(path, content)


def _key_scenes(take: Take, options: CaptureOptions) -> tuple[Scene, list[Scene]]:
    """The first key frame as it is, and all of them with small views."""
    whole: list[Scene] = []
    scenes, problems = [], []
    for frame in progress(key_candidates(take, options), "Reading key frames"):
        try:
            loaded = load_frame(frame, take.cameras)
        except CloseupError as error:
            problems.append(str(error))
            continue
        if frame.pictures and not loaded.scene.views:
            problems += loaded.problems
            continue
        for page in loaded.scene.pages:
            require_scale(page.shape[1], len(page), options.scale, str(frame))
        whole = whole or [loaded.scene]
        scenes.append(loaded.scene.shrunk(_KEY_VIEW_SIZE))
        if len(scenes) == _KEY_FRAMES[options.quality]:
            break
    if not scenes:
        raise CloseupError(problems[0])
    return whole[0], scenes


def _read_stills(paths: Sequence[Path]) -> tuple[list[Shot], list[Failure], list[str]]:
    def read(named: tuple[Path, str]) -> Shot | Failure | str:
        try:
            return still_shot(*named) or (
                f"No person was found in {named[1]}, which is left out; it needs a plain "
                "backdrop, an alpha channel or a mask."
            )
        except CloseupError as error:
            return Failure(str(named[0]), str(error))

    found = ahead(read, zip(paths, still_names(paths), strict=True))
    results = list(progress(found, "Reading stills", len(paths)))
    return tuple([r for r in results if isinstance(r, kind)] for kind in (Shot, Failure, str))  # type: ignore[return-value]


def _no_couples(folder: Path, found: bool) -> Failure:
    cause = "no still matches the take" if found else "no person was found in any still"
    remedy = "give stills of this performer, with masks or a plain backdrop"
    return Failure(str(folder), f"{folder}: {cause}, so the take keeps its colours; {remedy}.")


def _take_notes(take: Take, grade: Grade, stills: Sequence[Shot]) -> list[str]:
    notes = [
        f"Camera {camera.name} does not show the performer in the key frames, and is not used."
        for camera in take.cameras
        if camera.name not in grade.tables.cameras
    ]
    if grade.scene.atlases and not grade.tables.atlas_is_true:
        notes.append("The take's atlases do not show what its cameras saw, and are not used.")
    if not stills:
        notes.append("There are no usable stills, so the take keeps its own colours.")
    return notes


def _blank_size(scene: Scene) -> int:
    """As the other frames' atlases are; or such that, doubled, it holds all the frames show."""
    if scene.atlases:
        return len(scene.pages[0])
    across = texel_size(scene.mesh, [np.empty((1, 1, 3))]) / pixel_size(scene.mesh, scene.views)
    return int(2 ** np.clip(np.ceil(np.log2(0.6 * across)), 7, 11))
