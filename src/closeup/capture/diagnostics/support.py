"""Whether a picture is of the mesh at all: by its edges, or else by agreeing with another view.

Edges alone would reject good cameras wherever the mesh's outline is not the subject's, as with a
building cut out of its street, or a template that covers only a face.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from closeup.capture.diagnostics.matches import Sample, find_matches, neighbours
from closeup.capture.diagnostics.outline import CHANCE, Fit, measure_fit
from closeup.capture.matching.shots import around
from closeup.capture.scene import Scene, cut_to
from closeup.geometry.bake import View
from closeup.geometry.parallel import ahead

_SIZE = 256
_SURE = 0.55  # a correlation of edges that needs no second opinion
_LEAST_SHARE_OF_TYPICAL = 0.55  # Edges that fit much worse than the others' fit by chance.
_AGREED = 0.25  # of the patches; a wrong camera reaches about half of this
_FEWEST_PATCHES = 16
_TOGETHER = 3.0  # pixels: matches this near their median shift agree with one another


@dataclass(frozen=True)
class Support:
    """What speaks for a view."""

    fit: Fit | None  # None if the camera hardly sees the mesh
    edges_fit: bool
    agreement: float | None
    """The share of a neighbour's patches found; None if none could be sought."""

    @property
    def agrees(self) -> bool:
        return (self.agreement or 0) > _AGREED

    @property
    def usable(self) -> bool:
        return self.edges_fit or self.agrees

    @property
    def sure(self) -> bool:
        return self.agrees or _is_sure(self.fit)

    @property
    def score(self) -> float:
        """Either kind of support, on the scale of the edges' correlation."""
        edges = self.fit.score if self.fit and self.fit.usable else 0.0
        return max(edges, self.agrees * (CHANCE + (1 - CHANCE) * (self.agreement or 0)))


class Rig:
    """A mesh, and views of it that others can be compared with."""

    def __init__(self, scene: Scene, witnesses: Sequence[View] = ()) -> None:
        self._scene, self._witnesses = scene, list(witnesses)
        self._witness = cache(lambda index: self._sample(self._witnesses[index]))

    def supports(self, views: Sequence[View]) -> dict[str, Support]:
        """By name. The views are compared with each other too, but only where edges leave doubt."""
        fits = list(ahead(lambda view: fit_in_picture(self._scene, view), views))
        seeing = [(view, fit) for view, fit in zip(views, fits, strict=True) if fit]
        found = {view.camera.name: Support(None, False, None) for view in views}
        if not seeing:
            return found
        count = len(seeing)
        sample = cache(
            lambda n: self._sample(seeing[n][0]) if n < count else self._witness(n - count)
        )
        cameras = [view.camera for view in (*(view for view, _ in seeing), *self._witnesses)]
        pairs = neighbours(cameras, self._scene.mesh)
        least = _LEAST_SHARE_OF_TYPICAL * np.median([fit.score for _, fit in seeing])
        for number, (view, fit) in enumerate(seeing):
            best = None
            for other in (sum(pair) - number for pair in pairs if number in pair):
                if _is_sure(fit) or (best or 0) > 2 * _AGREED:
                    break
                if (share := _agreement(sample(number), sample(other))) is not None:
                    best = max(best or 0, share)
            found[view.camera.name] = Support(fit, bool(fit.usable and fit.score > least), best)
        return found

    def _sample(self, view: View) -> Sample:
        return Sample(self._scene.mesh, _with_margin(self._scene, view, 0.04), _SIZE)


def fit_in_picture(scene: Scene, view: View, reach: float = 0.04) -> Fit | None:
    """The fit of the mesh's edges, in a margin of `reach` times its size."""
    return measure_fit(scene.mesh, scene.pages, _with_margin(scene, view, reach))


def _with_margin(scene: Scene, view: View, share: float) -> View:
    window = around(scene.mesh, view.camera)[0]
    return cut_to(scene.mesh, view, round(share * max(window.width, window.height)))


def _is_sure(fit: Fit | None) -> bool:
    return fit is not None and fit.usable and fit.score > _SURE


def _agreement(own: Sample, other: Sample) -> float | None:
    matches = find_matches(own, other)
    if matches.sought < _FEWEST_PATCHES:
        return None
    if not len(matches.shifts):
        return 0.0
    apart = np.linalg.norm(matches.shifts - np.median(matches.shifts, axis=0), axis=1)
    return float(np.sum(apart < _TOGETHER) / matches.sought)
