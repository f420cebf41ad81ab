"""What is settled once for a whole take: its colour tables and its tuned network."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from closeup.capture.colour.summary import CoupleSummary, shown_couples, summarise
from closeup.capture.colour.table import Luts, Memory
from closeup.capture.diagnostics.correction import Correction
from closeup.capture.matching.shots import Shot
from closeup.capture.plan import KEY_VIEW_SIZE, corrected_camera, estimate_take
from closeup.capture.scene import Scene
from closeup.capture.scoring.trials import Score
from closeup.capture.take.listing import Frame, Take
from closeup.capture.take.load import load_frame
from closeup.capture.take.stills import read_still, still_names, still_shot
from closeup.capture.texture.examples import Masked
from closeup.capture.tuning import Tuned
from closeup.errors import CloseupError
from closeup.formats.calibration.native import MENDED_CAMERAS, encode_cameras
from closeup.formats.cube import encode_cube
from closeup.geometry.camera import Camera
from closeup.geometry.parallel import ahead
from closeup.jobs.atomic import save_bytes
from closeup.jobs.batch import Failure
from closeup.jobs.progress import progress
from closeup.jobs.stopwatch import Stopwatch
from closeup.options.capture import CaptureOptions
from closeup.options.presets import CAPTURE_PRESETS
from closeup.report.capture_figures import save_couple
from closeup.superres.upscale import require_scale
from closeup.workflows.tuning import tune_upscaler

CALIBRATION = f"calibration/{MENDED_CAMERAS}"  # apart from the one that `check` writes

_SPARE_KEY_FRAMES = 3
_TABLES = ".closeup/tables.npz"
_SETS = "monochrome", "skipped"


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
    score: Score | None = None
    corrections: dict[str, list[float]] = field(default_factory=dict)  # of cameras; those in use

    def mended(self, cameras: Sequence[Camera]) -> list[Camera]:
        """The take's cameras as its frames are to use them."""
        corrections = {name: Correction(np.array(v)) for name, v in self.corrections.items()}
        return [corrected_camera(camera, corrections) for camera in cameras]


def key_candidates(take: Take, options: CaptureOptions) -> list[Frame]:
    """Frames spread over the whole take, whatever `--frames` says, and then a few spares."""
    most = max(len(frame.pictures) for frame in take.frames)
    full = [frame for frame in take.frames if len(frame.pictures) == most]
    keys = np.linspace(0, len(full) - 1, CAPTURE_PRESETS[options.quality].key_frames).round()
    spares = np.linspace(0, len(full) - 1, _SPARE_KEY_FRAMES + 2).round()
    chosen = [full[int(index)] for index in dict.fromkeys([*keys, *spares])]
    return chosen + [frame for frame in take.frames if len(frame.pictures) < most][:1]


def key_frames(take: Take, options: CaptureOptions) -> list[Frame]:
    """The candidates that are used if all is well."""
    return key_candidates(take, options)[: CAPTURE_PRESETS[options.quality].key_frames]


def make_plan(
    take: Take, stills: Sequence[Path], draft: Path, models: str, options: CaptureOptions
) -> Plan:
    """Fit and tune, into a draft. Tuned weights go into its folder `models`."""
    stopwatch = Stopwatch()
    with stopwatch("read key frames and stills"):
        scenes = _key_scenes(take, options)
        shots, failures, notes = _read_stills(stills, options)
    named = zip(still_names(stills), stills, strict=True)
    whole = {name: partial(_whole_still, path, options) for name, path in named}
    tuner = partial(tune_upscaler, method=options.tune, folder=draft / models, options=options)
    found = estimate_take(scenes, shots, whole, options, tuner)
    grade = found.grade
    _save_tables(grade.tables, draft)
    if found.corrections:
        cameras = [corrected_camera(camera, found.corrections) for camera in take.cameras]
        save_bytes(draft / CALIBRATION, encode_cameras(cameras))
    used = found.corrections if found.corrections_help else {}
    shown = shown_couples(grade)
    for index, couple in enumerate(shown if CAPTURE_PRESETS[options.quality].renders else []):
        save_couple(draft, index, *couple)
    if stills and not grade.couples:
        failures.append(_no_couples(stills[0].parent, found=bool(shots)))
    return Plan(
        key_frames=[scene.number for scene in scenes],
        cameras=list(grade.tables.cameras),
        up=grade.up.tolist(),
        blank_size=found.blank_size,
        couples=[summarise(*couple) for couple in shown],
        body_covered=grade.body_covered,
        colours_unseen=grade.colours_unseen,
        tuning=found.tuning,
        score=found.score,
        corrections={name: one.values.tolist() for name, one in used.items()},
        notes=notes + _unused_cameras(take, grade.tables) + found.notes,
        failures=failures,
        seconds=stopwatch.seconds | found.seconds,
    )


def read_tables(out: Path) -> Luts:
    """The tables that `make_plan` saved."""
    with np.load(out / _TABLES) as saved:
        cameras = dict(zip(saved["names"].tolist(), saved["cameras"], strict=True))
        weight = float(saved.get("atlas_doubt", Luts.blend_weight))  # its key in format 1
        memory = Memory(int(saved["layout"]), saved["pages"]) if "layout" in saved else None
        names = {key: frozenset(map(str, saved.get(key, ()))) for key in _SETS}
        return Luts(
            cameras, saved["atlas"], bool(saved["atlas_is_true"]), weight, memory=memory, **names
        )


def _save_tables(tables: Luts, out: Path) -> None:
    packed = io.BytesIO()
    by_camera: dict = {"names": list(tables.cameras), "cameras": list(tables.cameras.values())}
    sets: dict = {key: sorted(getattr(tables, key)) for key in _SETS}
    memory: dict = vars(tables.memory) if tables.memory else {}
    weights: dict = {"atlas_is_true": tables.atlas_is_true, "atlas_doubt": tables.blend_weight}
    np.savez(packed, atlas=tables.atlas, **sets, **memory, **weights, **by_camera)
    cubes = tables.cameras or {"atlas": tables.atlas}
    files = {out / "luts" / f"{name}.cube": encode_cube(cubes[name], name) for name in cubes}
    files[out / _TABLES] = packed.getvalue()
    for path, content in files.items():
        save_bytes(path, content)


def _key_scenes(take: Take, options: CaptureOptions) -> list[Scene]:
    """The first key frame as it is, and the others with small views."""
    scenes, problems = list[Scene](), []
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
        scenes.append(loaded.scene.shrunk(KEY_VIEW_SIZE) if scenes else loaded.scene)
        if len(scenes) == CAPTURE_PRESETS[options.quality].key_frames:
            break
    if not scenes:
        raise CloseupError(problems[0])
    return scenes


def _read_stills(
    paths: Sequence[Path], options: CaptureOptions
) -> tuple[list[Shot], list[Failure], list[str]]:
    def read(named: tuple[Path, str]) -> Shot | Failure | str:
        try:
            return still_shot(*named, options) or (
                f"No person was found for certain in {named[1]}, which is left out; give it a "
                "mask or an alpha channel, or use a plainer backdrop."
            )
        except CloseupError as error:
            return Failure(str(named[0]), str(error))

    found = ahead(read, zip(paths, still_names(paths), strict=True))
    results = list(progress(found, "Reading stills", len(paths)))
    return tuple([r for r in results if isinstance(r, kind)] for kind in (Shot, Failure, str))  # type: ignore[return-value]


def _whole_still(path: Path, options: CaptureOptions) -> Masked | None:
    picture, mask, _ = read_still(path, options)
    return None if mask is None else (picture.rgb, mask)


def _no_couples(folder: Path, found: bool) -> Failure:
    cause = "no still matches the take" if found else "no person was found in any still"
    remedy = "give stills of this performer, with masks or a plain backdrop"
    return Failure(str(folder), f"{folder}: {cause}, so the take keeps its colours; {remedy}.")


def _unused_cameras(take: Take, tables: Luts) -> list[str]:
    return [
        f"Camera {camera.name} does not show the performer in the key frames, and is not used."
        for camera in take.cameras
        if camera.name not in tables.cameras
    ]
