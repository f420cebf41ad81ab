"""A verdict on each camera of a frame: gross mistakes are undone first, and then small errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from closeup.arrays import Points3
from closeup.capture.diagnostics.adjust import Estimate
from closeup.capture.diagnostics.correction import PARTS, pixels_apart
from closeup.capture.diagnostics.mistakes import Mistake, find_mistakes, swaps
from closeup.capture.diagnostics.refine import estimate_cameras, matters, points_in_view
from closeup.capture.diagnostics.support import Rig, Support
from closeup.capture.scene import Scene
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh

_HIDDEN = 0.015  # of the performer's size: if such an error could go unnoticed, there is no verdict
_HIDDEN_PIXELS = 3  # if that is more
_DEVIATIONS = 3
_SAME = 0.1  # of the way that a repair moves a camera


@dataclass(frozen=True)
class Diagnosis:
    """Whether one camera's calibration is right, and if not, what would mend it."""

    right: bool
    certain: bool  # False where the pictures cannot tell
    verdict: str
    score: float | None  # the correlation of the mesh's edges with the picture's
    offset: float | None  # the RMS pixels by which it is off
    mended: Camera | None = None


def diagnose(scene: Scene, cameras: Sequence[Camera] = ()) -> dict[str, Diagnosis]:
    """By name. The scene's views are whole pictures, and `cameras` is the whole rig."""
    supports = Rig(scene).supports(scene.views)
    mistakes = find_mistakes(scene, supports, cameras)
    starts = {
        name: mistakes.get(name, Mistake(view.camera))
        for view in scene.views
        if (name := view.camera.name) in mistakes or supports[name].usable
    }
    views = [
        replace(view, camera=start.camera)
        for view in scene.views
        if (start := starts.get(view.camera.name))
    ]
    rough = {name: start.rough for name, start in starts.items()}
    estimates = estimate_cameras([replace(scene, views=views)], rough)
    found = {}
    for view in scene.views:
        name = view.camera.name
        if name in starts:
            found[name] = _judge(scene.mesh, starts[name], estimates.get(name, Estimate()), cameras)
        else:
            found[name] = _unexplained(supports[name], refuted=bool(starts or scene.atlases))
        if fit := supports[name].fit:
            found[name] = replace(found[name], score=fit.score)
    return found


def _judge(mesh: Mesh, start: Mistake, estimate: Estimate, cameras: Sequence[Camera]) -> Diagnosis:
    stated, remedies = start.camera, [start.remedy] * bool(start.remedy)
    points, size = points_in_view(mesh, start.rough.apply(stated))
    doubt = _DEVIATIONS * estimate.uncertainty * size
    mended = estimate.repair.apply(stated)
    if matters(mesh, stated, estimate.repair):
        offset = pixels_apart(stated, mended, points)
        # Near neighbours that were swapped pass for two small errors.
        for swap in swaps(stated, cameras):
            if pixels_apart(swap.camera, mended, points) < _SAME * offset:
                return Diagnosis(False, True, swap.remedy, None, offset, swap.camera)
        verdict = "; and ".join(remedies + _describe(stated, mended, set(estimate.faults), points))
        return Diagnosis(False, True, verdict, None, offset, mended)
    if remedies:
        return Diagnosis(False, True, start.remedy, None, None, stated)
    if not estimate.evidence or doubt > max(_HIDDEN * size, _HIDDEN_PIXELS):
        verdict = "cannot tell: it fits roughly, but too little of its outline or detail is clear"
        return Diagnosis(True, False, verdict, None, None)
    offset = pixels_apart(stated, estimate.correction.apply(stated), points)
    witnesses = {"outline": "its outline", "across": "other views"}
    by = " and ".join(text for kind, text in witnesses.items() if kind in estimate.evidence)
    return Diagnosis(
        True, True, f"fits within {max(offset, doubt) + 0.05:.1f} px, by {by}", None, offset
    )


def _describe(stated: Camera, mended: Camera, parts: set[str], points: Points3) -> list[str]:
    """Each fault, with its size."""
    faults = []
    if "roll" in parts:
        turn = Rotation.from_matrix(mended.R @ stated.R.T).as_rotvec(degrees=True)
        (degrees,) = turn[PARTS["roll"]]
        way = "clockwise" if degrees > 0 else "anticlockwise"
        faults.append(f"it is rolled: its picture is {abs(degrees):.1f} degrees {way} of the mesh")
    if "focal" in parts:
        factor = mended.focal / stated.focal
        faults.append(f"its focal length is wrong; multiply it by about {factor:.3f}")
    if parts & {"aim", "principal_point", "position"}:
        x, y = np.nanmean(mended.project(points) - stated.project(points), axis=0)
        offset = pixels_apart(stated, mended, points)
        faults.append(
            f"it stands in the wrong place, which moves the performer by {offset:.0f} px"
            if "position" in parts
            else f"the performer is {abs(x):.0f} px {'right' if x > 0 else 'left'} of the mesh and "
            f"{abs(y):.0f} px {'below' if y > 0 else 'above'} it; check the aim, the principal "
            "point and the frame number"
        )
    return faults


def _unexplained(support: Support, refuted: bool) -> Diagnosis:
    """Nothing speaks for the view. That is `refuted` where something would have."""
    if support.fit is None:
        verdict = "the mesh is behind the camera or outside its picture; check R and t"
    elif refuted or support.agreement is not None:
        verdict = "the mesh does not match the picture; check R, t and the frame number"
    else:
        verdict = "cannot tell: neither its edges nor another view confirm it, so it is not used"
        return Diagnosis(False, False, verdict, None, None)
    return Diagnosis(False, True, verdict, None, None)


def agreed_cameras(
    cameras: Sequence[Camera], frames: Sequence[dict[str, Diagnosis]]
) -> list[Camera] | None:
    """The rig with each camera mended that most frames mend; None if there is no such camera."""
    mended = {}
    for camera in cameras:
        verdicts = [frame[camera.name] for frame in frames if camera.name in frame]
        offers = [(each.offset or 0, each.mended) for each in verdicts if each.mended]
        if 2 * len(offers) > len(verdicts):
            mended[camera.name] = sorted(offers, key=lambda offer: offer[0])[len(offers) // 2][1]
    return [mended.get(camera.name, camera) for camera in cameras] if mended else None
