"""Photometric calibration: the cameras, and the take's own atlases, in one response."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from closeup.arrays import Colours, Integers, Points3, RgbFloat, Vector
from closeup.capture.colour.harmonise import EVIDENCE, CameraResponse, harmonise
from closeup.capture.colour.observations import Observed, observe
from closeup.capture.colour.response import Response, fit_response, validated
from closeup.capture.colour.table import apply_table, tabulate
from closeup.capture.scene import Scene
from closeup.capture.surface import scatter
from closeup.capture.texture.retexture import Retexturer, view_visibility
from closeup.geometry.bake import View
from closeup.geometry.render import look_up
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import shrink_to_fit

_POINTS = 15_000  # over all key frames
_PREVIEW_SIZE = 1024
# 8-bit levels between an atlas and the cameras. The first is what the comparison itself misses.
_CLEAN_AND_FLAWED = 0.7, 1.2


@dataclass(frozen=True)
class Calibration:
    """Maps into the cameras' common response. By default there are no cameras, and no change."""

    cameras: dict[str, CameraResponse] = field(default_factory=dict)
    atlas: Response = field(default_factory=Response)
    to_atlas: Response = field(default_factory=Response)  # back into the atlases' colours
    atlas_is_true: bool = True  # False if the atlases do not show what the cameras saw
    blend_weight: float = 1.0

    def preview(self, scene: Scene) -> list[RgbFloat]:
        """Quick, small atlases in the common response, for renders to pair with the stills."""
        table = tabulate(self.atlas)
        pages = [to_float(shrink_to_fit(page, _PREVIEW_SIZE)) for page in scene.pages]
        pages = [apply_table(table, page) for page in pages]
        if not scene.views:
            return pages
        views = [
            View(apply_table(tabulate(self.cameras[v.camera.name]), v.picture), v.camera, v.mask)
            for v in scene.views
        ]
        like = pages or [blank.rgb for blank in scene.atlases_or_blanks(_PREVIEW_SIZE)]
        return Retexturer(scene.mesh, like).bake(views, pages if self.atlas_is_true else None)


def calibrate(scenes: Sequence[Scene]) -> Calibration:
    """Fit every camera that sees the performer in these key frames."""
    names = sorted({view.camera.name for scene in scenes for view in scene.views})
    if not names:
        return Calibration()
    seen = [_observe_scene(scene, names, _POINTS // len(scenes)) for scene in scenes]
    *cameras, atlas = (Observed.join(parts) for parts in zip(*seen, strict=True))
    responses, common = harmonise(cameras)
    by_name = dict(zip(names, responses, strict=True))
    weight = np.minimum(atlas.weight, common.weight)
    if not weight.any():
        return Calibration(by_name, atlas_is_true=bool(scenes[0].atlases))
    folds = np.concatenate([_patches(scene, _POINTS // len(scenes)) for scene in scenes])

    def fit(source: Points3, target: Points3) -> Response:
        few = np.s_[::3]
        rich = fit_response(source, target, weight, EVIDENCE)
        return validated(rich, source[few], target[few], weight[few], folds[few], EVIDENCE)

    from_atlas = fit(atlas.colours, common.colours)
    mapped = from_atlas(atlas.colours)
    if not _explains(mapped, common.colours, weight):
        return Calibration(by_name, atlas_is_true=False)
    to_atlas = fit(common.colours, atlas.colours)
    levels = 255 * np.abs(mapped - common.colours).mean(axis=1)
    weight_of_frames = np.interp(np.average(levels, weights=weight), _CLEAN_AND_FLAWED, (0, 1))
    return Calibration(by_name, from_atlas, to_atlas, blend_weight=float(weight_of_frames))


def _observe_scene(scene: Scene, names: list[str], count: int) -> list[Observed]:
    """What each camera says of the same points, and last what the atlases say."""
    points = scatter(scene.mesh, count)
    nothing = Observed(np.zeros((count, 3)), np.zeros(count))
    cameras, rendered = dict.fromkeys(names, nothing), [nothing]
    for view in scene.views:
        visibility = view_visibility(scene.mesh, view)
        cameras[view.camera.name] = observe(points, visibility, to_float(view.picture))
        if scene.atlases:
            own = to_float(look_up(scene.mesh, scene.pages, visibility.raster))
            rendered.append(observe(points, visibility, own))
    weight = np.sum([one.weight for one in rendered], axis=0)
    colours = np.sum([one.colours * one.weight[:, None] for one in rendered], axis=0)
    return [*cameras.values(), Observed(colours / np.maximum(weight, 1e-9)[:, None], weight)]


def _patches(scene: Scene, count: int) -> Integers:
    """Two folds of the scattered points: a chequer of cubes, an eighth of the performer wide."""
    points = scatter(scene.mesh, count).blend(scene.mesh.vertices)
    return np.floor(points / (np.ptp(points, axis=0).max() / 8 + 1e-30)).sum(axis=1).astype(int) % 2


def _explains(guess: Colours, colours: Colours, weight: Vector) -> bool:
    def spread(values: Colours) -> float:
        return float(np.trace(np.cov(values.T, aweights=weight, ddof=0)))

    return spread(colours - guess) < 0.5 * spread(colours) + 0.03**2
