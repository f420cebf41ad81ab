"""Leaving cameras out of the key frames, to learn which steps help this take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.arrays import RgbFloat
from closeup.capture.colour.table import Luts, apply_table, tabulate
from closeup.capture.scene import Scene
from closeup.capture.scoring.prediction import Prediction
from closeup.capture.texture.consensus import Consensus, fitting_retexturer
from closeup.capture.texture.correction import corrected_views
from closeup.capture.texture.retexture import Retexturer, texel_size
from closeup.capture.texture.steps import ON_VIEWS, Step, bands_without, fresh_atlases
from closeup.geometry.bake import View
from closeup.geometry.fill import pad_gutters
from closeup.geometry.islands import island_mask
from closeup.imaging.resample import resize

_SIZE = 448  # pixels: of every view in the trials
_DENSITY = 1.5  # texels across a pixel
_JUDGES = 4  # cameras that are predicted
_TOGETHER_FROM = 16  # With this many cameras, the judges can all be left out at once.
_LEAST_PIXELS = 100
_SHARPENING = Step.BEST_VIEW, Step.BACK_PROJECTION
_ONLY_IF_PROVEN = frozenset([Step.BACKDROP.value])  # It takes black hair for a black backdrop.
_AS_A_BLEND = 0.1  # dB: an atlas no further ahead of the plain blend has no colours worth keeping
_LEAK = 0.25, 0.5  # shares of a seeing blend's lead: for taking none of it out, and all
_CHANCE = 0.02  # dB: a smaller loss shows nothing, and a step guards other frames too
_PRICE_OF_SHARPNESS = 0.15  # dB: PSNR favours blur, so a sharpening step may cost this much


@dataclass(frozen=True)
class Score:
    """Aligned PSNR in dB, as a mean over the cameras that were left out."""

    cameras: list[str]
    input_atlas: float | None
    plain_blend: float
    ours: float
    steps: dict[str, float]  # what each added when it was tried
    skipped: list[str]


@dataclass(frozen=True)
class _Fold:
    """A key frame without some of its cameras."""

    retexturer: Retexturer
    views: list[View]
    judges: list[View]
    consensus: Consensus
    blend: list[RgbFloat]
    own: Sequence[RgbFloat] = ()  # the take's atlases, less what they owe to the judges; or none

    def scores(self, atlases: Sequence[RgbFloat]) -> list[float]:
        shown = (Prediction.of(self.retexturer.mesh, atlases, judge) for judge in self.judges)
        return [one.aligned_psnr() for one in shown if one.scored.sum() >= _LEAST_PIXELS]

    def bake(self, skipped: frozenset[str], blend_weight: float) -> Sequence[RgbFloat]:
        """What `studio_order` makes, but for the network."""
        baker, views = self.retexturer, self.consensus.applied_to(self.views)
        atlases = self.own or fresh_atlases(baker, views, skipped)
        if not self.own and Step.BACK_PROJECTION in skipped:
            return atlases
        texel, weight = texel_size(baker.mesh, atlases), blend_weight if self.own else 0
        return baker.back_project(views, atlases, texel, weight, bands_without(skipped))


def score_take(scenes: Sequence[Scene], tables: Luts) -> tuple[Luts, Score | None]:
    """Try each step on top of those kept so far, and mark the others as skipped.

    There is no score with fewer than three cameras.
    """
    folds = _folds(scenes, tables)
    if not (blends := [score for fold in folds for score in fold.scores(fold.blend)]):
        return replace(tables, skipped=_ONLY_IF_PROVEN), None

    def mean(pairs: Sequence[_Fold], skipped: frozenset[str]) -> float:
        bakes = (fold.scores(fold.bake(skipped, tables.blend_weight)) for fold in pairs)
        return float(np.mean([score for scores in bakes for score in scores]))

    blend = float(np.mean(blends))
    given = [score for fold in folds if fold.own for score in fold.scores(fold.own)]
    start = best = float(np.mean(given)) if given else blend
    if given and start < blend + _AS_A_BLEND:
        tables = replace(tables, blend_weight=1.0)
    idle = {Step.FEATHERING, Step.BACK_PROJECTION} if given else {Step.FRAMES}
    steps = [step for step in Step if step not in idle]
    skipped, gains = frozenset[str](steps), {}
    for step in steps:
        tried = folds
        if step in ON_VIEWS:
            tried = [replace(fold, consensus=ON_VIEWS[step](fold.consensus)) for fold in folds]
        # Every other step builds on the first, which is judged with them at the end.
        trial = skipped - {step}
        score = mean(tried, trial)
        gains[step.value] = score - best
        least = max(best - _PRICE_OF_SHARPNESS, start) if step in _SHARPENING else best - _CHANCE
        if score >= min(least, best) or step is steps[0]:
            folds, skipped, best = tried, trial, score
    if best < start + _CHANCE * bool(given):
        skipped, best = frozenset(steps), start
    names = [judge.camera.name for fold in folds for judge in fold.judges]
    left_out = [step.value for step in steps if step in skipped]
    score_found = Score(names, start if given else None, blend, best, gains, left_out)
    return replace(tables, skipped=frozenset(left_out)), score_found


def blend_score(scenes: Sequence[Scene]) -> float | None:
    """The plain blend's score alone, for comparing one calibration of the cameras with another."""
    bare = [replace(scene, atlases=[]) for scene in scenes]
    tables = Luts({view.camera.name: tabulate() for view in scenes[0].views}, tabulate())
    scores = [score for fold in _folds(bare, tables) for score in fold.scores(fold.blend)]
    return float(np.mean(scores)) if scores else None


def _folds(scenes: Sequence[Scene], tables: Luts) -> list[_Fold]:
    """Judges from all round the rig, and from each key frame in turn."""
    names = [name for name in tables.cameras if name not in tables.monochrome]
    if len(names) < 3:
        return []
    count = min(_JUDGES, len(names))
    judges = [names[(2 * index + 1) * len(names) // (2 * count)] for index in range(count)]
    groups = max(1, min(count, round(_TOGETHER_FROM / len(names))))
    small = [scene.shrunk(_SIZE) for scene in scenes[:groups]]
    tried = [_fold(small[i % len(small)], tables, judges[i::groups]) for i in range(groups)]
    folds = [fold for fold in tried if fold]
    return [fold for fold in folds if bool(fold.own) == bool(folds[0].own)]


def _fold(scene: Scene, tables: Luts, names: list[str]) -> _Fold | None:
    mesh, everyone = scene.mesh, corrected_views(scene, tables)
    views = [view for view in everyone if view.camera.name not in names]
    judges = [view for view in everyone if view.camera.name in names]
    if len(views) < 2 or not judges:
        return None
    baker = fitting_retexturer(mesh, views, _DENSITY)
    fold = _Fold(baker, views, judges, Consensus.of(mesh, views, _SIZE), baker.plain_blend(views))
    if not (scene.atlases and tables.atlas_is_true):
        return fold
    own = []
    for index, (page, blend) in enumerate(zip(scene.pages, fold.blend, strict=True)):
        page = pad_gutters(page, island_mask(mesh, page.shape[1], len(page), index))
        own.append(apply_table(tables.atlas, resize(page, *blend.shape[1::-1]), np.float32))
    own = _without_judges(own, baker.plain_blend(everyone), fold)
    return replace(fold, own=own, consensus=replace(fold.consensus, atlases=own))


def _without_judges(own: list[RgbFloat], seeing: list[RgbFloat], fold: _Fold) -> list[RgbFloat]:
    """An atlas was most likely made from the judges too, and would win by that alone.

    So take out of it what a blend gains by seeing them, if it leads by anything like as much.
    """
    blind, theirs, sighted = (sum(fold.scores(pages)) for pages in (fold.blend, own, seeing))
    share = float(np.interp((theirs - blind) / max(sighted - blind, 1e-6), _LEAK, (0, 1)))
    return [a - share * (b - c) for a, b, c in zip(own, seeing, fold.blend, strict=True)]
