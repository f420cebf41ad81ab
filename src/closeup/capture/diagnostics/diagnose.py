"""How a calibration is wrong: trying the usual mistakes until the mesh lies on the performer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.capture.diagnostics.outline import CHANCE, Fit, measure_fit
from closeup.capture.matching.shots import around
from closeup.capture.scene import Scene, cut_to
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera

_TOLERANCE = 0.005  # of the performer's size: about 9 mm
_CLEARLY_BETTER = 0.06
_SURE = 0.55
_Y_FROM_Z = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_GL_FROM_CV = np.diag([1.0, -1, -1])


@dataclass(frozen=True)
class Diagnosis:
    """Whether one camera's calibration is right, and if not, what would mend it."""

    right: bool
    verdict: str
    score: float | None  # the correlation of the mesh's edges with the picture's
    offset: float | None  # pixels


def diagnose(scene: Scene, view: View, others: Sequence[Camera] = ()) -> Diagnosis:
    """`view` is a whole picture. `others` are cameras that it may have been swapped with."""

    def fit_of(camera: Camera, reach: float = 0.04) -> Fit | None:
        window = around(scene.mesh, camera)[0]
        margin = round(reach * max(window.width, window.height))
        cut = cut_to(scene.mesh, View(view.picture, camera), margin)
        return measure_fit(scene.mesh, scene.pages, cut)

    def score_of(camera: Camera) -> float:
        fit = fit_of(camera)
        return fit.score if fit and fit.usable else 0.0

    camera, fit = view.camera, fit_of(view.camera)
    score = fit.score if fit else 0.0
    to_beat = max(score + _CLEARLY_BETTER, CHANCE)
    verdict = _unexplained(fit)
    sure = fit and fit.usable and score > _SURE
    if not sure or any(score_of(_zoomed(camera, zoom)) > to_beat for zoom in (0.97, 1.03)):
        best, remedy = max((score_of(mended), text) for text, mended in _mistakes(camera, others))
        wide = fit_of(camera, reach=0.5)
        if wide and wide.score > max(best, to_beat) and not wide.usable:
            verdict = _shifted(wide)
        elif best > to_beat:
            verdict = remedy
    if fit is None:
        return Diagnosis(False, str(verdict), None, None)
    return Diagnosis(
        not verdict, verdict or f"fits within {fit.offset + 0.05:.1f} px", score, fit.offset
    )


def _unexplained(fit: Fit | None) -> str | None:
    """What is wrong, if anything, when no usual mistake explains it."""
    if fit is None:
        return "the mesh is behind the camera or outside its picture; check R and t"
    if fit.usable and fit.offset < max(1.5, _TOLERANCE * fit.size):
        return None
    if fit.score > CHANCE:
        return _shifted(fit)
    return "the mesh does not match the picture; check R, t and the frame number"


def _shifted(fit: Fit) -> str:
    x, y = fit.shift
    return (
        f"the performer is {abs(x):.0f} px {'right' if x > 0 else 'left'} of the mesh and "
        f"{abs(y):.0f} px {'below' if y > 0 else 'above'} it; check the aim, the principal point "
        "and the frame number"
    )


def _zoomed(camera: Camera, factor: float) -> Camera:
    return replace(camera, K=camera.K @ np.diag([factor, factor, 1]))


def _mistakes(camera: Camera, others: Sequence[Camera]) -> Iterator[tuple[str, Camera]]:
    """What may have gone wrong, and the camera with that undone."""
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
        yield text, replace(camera, R=rotation, t=translation)
    for factor in (0.25, 0.5, 2, 4):
        text = f"K is for a picture of another size; multiply its first two rows by {factor:g}"
        yield text, replace(camera, K=camera.scaled(factor).K)
    for factor in np.exp(0.03 * np.r_[-10:0, 1:11]):
        yield (
            f"its focal length is wrong; multiply it by about {factor:.2f}",
            _zoomed(camera, factor),
        )
    if camera.distortion is not None:
        yield (
            "its pictures are undistorted already; drop its distortion",
            replace(camera, distortion=None),
        )
    for other in others:
        yield f"its pictures fit camera {other.name}; swap their names", other
