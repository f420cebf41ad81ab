"""A take's colour tables, fitted once on a few key frames so that they hold for every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from closeup.arrays import RgbFloat, Vector3
from closeup.capture.colour.photometric import Calibration, calibrate
from closeup.capture.colour.soundness import sound_table
from closeup.capture.colour.spline import average_spline
from closeup.capture.colour.table import ColourMap, Luts, Table, tabulate
from closeup.capture.colour.transfer import fit_to_stills, trustworthy
from closeup.capture.matching.couples import (
    Couple,
    best_similarity,
    shot_for_each_still,
    still_for_each_shot,
)
from closeup.capture.matching.shots import Shot, orbit_shots
from closeup.capture.scene import Scene
from closeup.capture.surface import scatter
from closeup.geometry.orbit import find_up
from closeup.geometry.visibility import find_visibility
from closeup.options.capture import Method

_DIRECTIONS = 24
_UNSEEN = 0.06  # the distance in sRGB from every colour of the couples


@dataclass(frozen=True)
class Grade:
    """The tables, and what they were learnt from."""

    tables: Luts
    up: Vector3
    scene: Scene  # the key frame of the couples
    couples: list[Couple] = field(default_factory=list)
    body_covered: float = 0.0  # the share of the surface that the couples show
    colours_unseen: float = 0.0  # the share of the performer whose colour is in no couple


def fit_grade(scenes: Sequence[Scene], stills: Sequence[Shot], method: Method = "studio") -> Grade:
    """Without stills that match, the cameras are brought to the colours of the take's atlases."""
    names = {view.camera.name for scene in scenes for view in scene.views}
    calibration = calibrate(scenes)
    scene, pages, up = _likeliest_pose(scenes, calibration, stills)
    ring = list(orbit_shots(scene.mesh, pages, up, _DIRECTIONS)) if stills else []
    couples = _pair(scene, ring, up, calibration, stills, method) if ring else []
    if method == "srat":
        pairs = [(couple.shot.colours, couple.still.colours) for couple in couples]
        shared: ColourMap = average_spline(pairs) if pairs else np.asarray
        atlas_table = sound_table(shared)
        tables = dict.fromkeys(sorted(names), atlas_table)
    else:
        shared = fit_to_stills(couples) if couples else calibration.to_atlas
        tables = {name: _chain(own, shared) for name, own in calibration.cameras.items()}
        atlas_table = _chain(calibration.atlas, shared) if couples else tabulate()
    shares = (_body_covered(scene, couples), _unseen(ring, couples)) if couples else ()
    grey = frozenset(name for name, own in calibration.cameras.items() if own.monochrome)
    found = Luts(tables, atlas_table, calibration.atlas_is_true, calibration.blend_weight, grey)
    return Grade(found, up, scene, couples, *shares)


def _likeliest_pose(
    scenes: Sequence[Scene], calibration: Calibration, stills: Sequence[Shot]
) -> tuple[Scene, list[RgbFloat], Vector3]:
    """The key frame and the up axis that look most like the stills, with that frame's atlases."""
    up = find_up(scenes[0].mesh, [view.camera for view in scenes[0].views])
    if not stills:
        return scenes[0], [], up
    previews = [calibration.preview(scene) for scene in scenes]

    def likeness(index: int, axis: Vector3) -> float:
        shots = list(orbit_shots(scenes[index].mesh, previews[index], axis, 6, size=160))
        return best_similarity(shots, stills[:: 1 + len(stills) // 6])

    if not all(still.partial for still in stills):
        # The first guess stands unless another axis is clearly better.
        axes = [up, *np.eye(3), *-np.eye(3)]
        up = max(axes, key=lambda axis: likeness(0, axis) + 0.05 * (axis is axes[0]))
    best = max(range(len(scenes)), key=lambda index: likeness(index, up))
    return scenes[best], previews[best], up


def _pair(
    scene: Scene,
    ring: list[Shot],
    up: Vector3,
    calibration: Calibration,
    stills: Sequence[Shot],
    method: Method,
) -> list[Couple]:
    frames = scene.camera_shots(up)
    if method == "srat":
        return trustworthy(still_for_each_shot(frames or ring[::3], stills))
    if frames and all(shot.iuv is not None for shot in (*frames, *stills)):
        ring = [shot.recoloured(calibration.cameras[shot.name]) for shot in frames]
    return trustworthy(shot_for_each_still(ring, stills))


def _chain(first: ColourMap, second: ColourMap) -> Table:
    return sound_table(lambda colours: second(first(colours)))


def _body_covered(scene: Scene, couples: Sequence[Couple]) -> float:
    points = scatter(scene.mesh, 5000)
    cameras = [couple.shot.camera for couple in couples if couple.shot.camera]
    seen = [
        points.seen_in(find_visibility(scene.mesh, camera, feather=1))[1] > 0.1
        for camera in cameras
    ]
    return float(np.any(seen, axis=0).mean())


def _unseen(ring: Sequence[Shot], couples: Sequence[Couple]) -> float:
    seen = KDTree(np.concatenate([couple.shot.colours[::20] for couple in couples]))
    everywhere = np.concatenate([shot.colours[::100] for shot in ring])
    return float(np.mean(seen.query(everywhere, distance_upper_bound=_UNSEEN)[0] > _UNSEEN))
