"""Gross errors of calibration: trying the usual mistakes until the mesh lies on the performer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from closeup.capture.diagnostics.correction import Correction
from closeup.capture.diagnostics.outline import CHANCE
from closeup.capture.diagnostics.support import Rig, Support, fit_in_picture
from closeup.capture.scene import Scene
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera

_CLEARLY_BETTER = 0.06
_Y_FROM_Z = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_GL_FROM_CV = np.diag([1.0, -1, -1])


@dataclass(frozen=True)
class Mistake:
    """A camera with a mistake undone: exactly, or roughly by a correction still to refine."""

    camera: Camera
    remedy: str = ""
    rough: Correction = field(default_factory=Correction)


def find_mistakes(
    scene: Scene, supports: dict[str, Support], cameras: Sequence[Camera]
) -> dict[str, Mistake]:
    """For each view in doubt, the mistake that clearly explains it, if one does.

    All of them try each mistake together, since a rig's cameras mostly share theirs.
    """
    doubted = [view for view in scene.views if not supports[view.camera.name].sure]
    if not doubted:
        return {}
    rig = Rig(scene, [view for view in scene.views if supports[view.camera.name].sure])
    scores = {name: max(each.score + _CLEARLY_BETTER, CHANCE) for name, each in supports.items()}
    found = {}

    def attempt(trial: list[tuple[View, Mistake]]) -> None:
        tried = rig.supports(
            [replace(view, camera=mistake.rough.apply(mistake.camera)) for view, mistake in trial]
        )
        for _, mistake in trial:
            name = mistake.camera.name
            if tried[name].score > scores[name]:
                scores[name], found[name] = tried[name].score, mistake

    for mistakes in zip(*(_usual_mistakes(view.camera) for view in doubted), strict=True):
        attempt(list(zip(doubted, mistakes, strict=True)))
    unclaimed = [c for c in cameras if not (c.name in supports and supports[c.name].sure)]
    for view in doubted:
        for mistake in _own_mistakes(scene, view, unclaimed):
            attempt([(view, mistake)])
    return found


def _usual_mistakes(camera: Camera) -> Iterator[Mistake]:
    R, t = camera.R, camera.t
    poses = {
        "R and t take camera to world; invert them": (R.T, -R.T @ t),
        "R is transposed; transpose it": (R.T, t),
        "t is the camera's position; give -R t": (R, -R @ t),
        "its axes are OpenGL's; negate the y and z rows of R and t": (
            _GL_FROM_CV @ R,
            _GL_FROM_CV @ t,
        ),
        "R and t are an OpenGL camera-to-world pose; invert them, and negate their y and z rows": (
            _GL_FROM_CV @ R.T,
            -_GL_FROM_CV @ R.T @ t,
        ),
        "the cameras' world has Y up and the mesh Z; export the mesh with Y up": (R @ _Y_FROM_Z, t),
        "the cameras' world has Z up and the mesh Y; export the mesh with Z up": (
            R @ _Y_FROM_Z.T,
            t,
        ),
    }
    for factor in (1000, 100, 10, 0.1, 0.01, 0.001):
        poses[f"its units are not the mesh's; multiply t by {factor:g}"] = (R, factor * t)
    for text, (rotation, translation) in poses.items():
        yield Mistake(replace(camera, R=rotation, t=translation), text)
    for factor in (0.25, 0.5, 2, 4):
        text = f"K is for a picture of another size; multiply its first two rows by {factor:g}"
        yield Mistake(replace(camera, K=camera.scaled(factor).K), text)
    for log_zoom in 0.05 * np.r_[-6:0, 1:7]:
        yield Mistake(camera, rough=Correction.of(focal=log_zoom))


def _own_mistakes(scene: Scene, view: View, others: Sequence[Camera]) -> Iterator[Mistake]:
    camera = view.camera
    if wide := fit_in_picture(scene, view, reach=0.5):
        yield Mistake(
            camera, rough=Correction.of(principal_point=np.divide(wide.shift, camera.focal))
        )
    if camera.distortion is not None:
        remedy = "its pictures are undistorted already; drop its distortion"
        yield Mistake(replace(camera, distortion=None), remedy)
    yield from swaps(camera, others)


def swaps(camera: Camera, others: Sequence[Camera]) -> Iterator[Mistake]:
    """The camera in the place of each other one that takes pictures of its size."""
    for other in others:
        if other.name != camera.name and (other.width, other.height) == (
            camera.width,
            camera.height,
        ):
            remedy = f"its pictures fit camera {other.name}; swap their names"
            yield Mistake(replace(other, name=camera.name), remedy)
