"""What is estimated once for a whole take, on a few key frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.capture.colour.grade import Grade, fit_grade
from closeup.capture.colour.summary import colour_notes
from closeup.capture.diagnostics.correction import Correction
from closeup.capture.diagnostics.refine import find_corrections
from closeup.capture.matching.shots import Shot
from closeup.capture.scene import Scene
from closeup.capture.scoring.trials import Score, blend_score, score_take
from closeup.capture.texture.examples import Masked
from closeup.capture.texture.memory import remember
from closeup.capture.texture.retexture import pixel_size
from closeup.capture.texture.steps import Step
from closeup.capture.tuning import Tuned, Tuner, tune_to_take
from closeup.geometry.camera import Camera
from closeup.jobs.stopwatch import Stopwatch
from closeup.options.capture import CaptureOptions, Method

KEY_VIEW_SIZE = 640  # pixels: all key frames but the first may be shrunk to this


@dataclass(frozen=True)
class Estimate:
    """What every frame of the take is finished with."""

    grade: Grade
    blank_size: int  # of the atlas that a mesh without one is deemed to have
    tuning: Tuned | None
    score: Score | None
    corrections: dict[str, Correction]  # of the cameras that seem to be off
    corrections_help: bool
    notes: list[str]
    seconds: dict[str, float]


def estimate_take(
    scenes: Sequence[Scene],
    stills: Sequence[Shot],
    whole_stills: Mapping[str, Callable[[], Masked | None]],
    options: CaptureOptions,
    tuner: Tuner,
) -> Estimate:
    """Mend the cameras, fit the tables, try the steps and tune the network.

    `whole_stills` reads each still at its full size.
    """
    stopwatch = Stopwatch()
    with stopwatch("refine cameras"):
        corrections = find_corrections(scenes[:1]) if options.method == "studio" else {}
        mended = [_with_corrections(scene, corrections) for scene in scenes]
        helps = bool(corrections) and _predicts_better(mended, scenes)
        scenes = mended if helps else scenes
    with stopwatch("fit colour"):
        small = [scene.shrunk(KEY_VIEW_SIZE) for scene in scenes]
        grade = fit_grade(small, stills, options.method)
    with stopwatch("score"):
        grade, score = with_helpful_steps(small, grade, options.method)
    with stopwatch("tune"):
        tuned = tune_to_take(scenes, whole_stills, grade, options, tuner)
    notes = []
    if corrections:
        verdict = (
            "is used" if helps else "is not used, as the take's own score does not bear it out"
        )
        notes.append(
            f"The calibration of {', '.join(corrections)} seems off. A mended one {verdict}."
        )
    if grade.scene.atlases and not grade.tables.atlas_is_true:
        notes.append("The take's atlases do not show what its cameras saw, and are not used.")
    if not stills:
        notes.append("There are no usable stills, so the take keeps its own colours.")
    notes += [
        f"Camera {name} is monochrome, and gives only brightness."
        for name in sorted(grade.tables.monochrome)
    ]
    if Step.FRAMES in grade.tables.skipped:
        notes.append("The frames do not improve the take's atlases, which are only enlarged.")
    notes += colour_notes(grade)
    return Estimate(
        grade, blank_size(scenes[0]), tuned, score, corrections, helps, notes, stopwatch.seconds
    )


def with_helpful_steps(
    scenes: Sequence[Scene], grade: Grade, method: Method
) -> tuple[Grade, Score | None]:
    """The take's own score, and the grade with the steps that did not help marked as skipped."""
    if method != "studio":
        return grade, None
    tables, score = score_take(scenes, grade.tables)
    return replace(grade, tables=replace(tables, memory=remember(scenes, tables))), score


def corrected_camera(camera: Camera, corrections: Mapping[str, Correction]) -> Camera:
    """The camera, with its correction if it has one."""
    return corrections[camera.name].apply(camera) if camera.name in corrections else camera


def _with_corrections(scene: Scene, corrections: Mapping[str, Correction]) -> Scene:
    views = [replace(v, camera=corrected_camera(v.camera, corrections)) for v in scene.views]
    return replace(scene, views=views)


def _predicts_better(mended: Sequence[Scene], stated: Sequence[Scene]) -> bool:
    after, before = blend_score(mended[:1]), blend_score(stated[:1])
    return after is not None and before is not None and after > before


def blank_size(scene: Scene) -> int:
    """As the other frames' atlases are; or such that, doubled, it holds all the frames show."""
    if scene.atlases:
        return len(scene.pages[0])
    mesh, areas = scene.mesh, np.linalg.norm(scene.mesh.area_vectors, axis=1)
    pages = [mesh.on_page(page) for page in range(mesh.page_count)]
    # What one whole atlas spans on the performer, for the page whose texels are largest.
    span = max(np.sqrt(areas[on].sum() / max(mesh.uv_areas[on].sum(), 1e-6)) for on in pages)
    across = span / pixel_size(mesh, scene.views)
    return int(2 ** np.clip(np.ceil(np.log2(0.6 * across)), 7, 11))
