"""One frame's atlases on their way through the stages, which each method puts in its own order."""

from pathlib import Path

import numpy as np

from closeup.arrays import Mask, Rgb
from closeup.capture.colour.table import Luts, apply_table
from closeup.capture.scene import Scene, shrink_view
from closeup.capture.texture.consensus import Consensus
from closeup.capture.texture.correction import corrected_views
from closeup.capture.texture.memory import layout_of
from closeup.capture.texture.retexture import Retexturer, pixel_size, texel_size
from closeup.capture.texture.speckle import without_colour_speckle
from closeup.capture.texture.steps import ON_VIEWS, Step, bands_without, fresh_atlases
from closeup.geometry.bake import Bands, View
from closeup.geometry.fill import pad_gutters
from closeup.geometry.islands import island_mask
from closeup.imaging.pictures import Picture, to_depth, to_float
from closeup.imaging.resample import resize, shrink_to_fit
from closeup.jobs.stopwatch import Stopwatch
from closeup.options.capture import CaptureOptions
from closeup.superres.upscale import upscale_picture

_DRAFT_SIZE = 720  # pixels: the size at which views are compared with each other
_FINEST_PIXEL = 0.6  # texels: finer frames are shrunk, or they would alias
_CHEAP_PIXELS = 6_000_000  # in all views: under this, a second round costs little


class Stages:
    """The atlases on their way through the stages."""

    def __init__(
        self, scene: Scene, tables: Luts, options: CaptureOptions, blank_size: int, islands: bool
    ) -> None:
        self.options, self.stopwatch, self.texels_seen = options, Stopwatch(), 0.0
        self.trusts_own_atlases = bool(scene.atlases) and tables.atlas_is_true
        self.skipped, self._memory = tables.skipped, tables.memory
        if not self.trusts_own_atlases:  # as when one frame's atlas is missing
            self.skipped -= {Step.FRAMES}
        self.blend_weight = tables.blend_weight
        self._mesh, self._islands = scene.mesh, islands
        self._own = scene.atlases_or_blanks(blank_size)
        self._own_texel = texel_size(scene.mesh, [atlas.rgb for atlas in self._own])
        with self.stopwatch("colour"):
            uses_frames = islands and Step.FRAMES not in self.skipped
            self.views = corrected_views(scene, tables) if uses_frames else []
            self._pages = [apply_table(tables.atlas, own.rgb, np.float32) for own in self._own]
            self._alphas = [own.alpha for own in self._own]
            if self.views:
                # The frames are compared with renders, which would otherwise show the gutters.
                self._pages = [pad_gutters(p, self._covered(i)) for i, p in enumerate(self._pages)]

    @property
    def texels_in_a_pixel(self) -> float:
        return pixel_size(self._mesh, self.views) / texel_size(self._mesh, self._pages)

    @property
    def frames_are_large(self) -> bool:
        return sum(view.picture[..., 0].size for view in self.views) >= _CHEAP_PIXELS

    def reconcile_views(self) -> None:
        """Align the views to each other, and weigh down what only one of them shows."""
        steps = [step for name, step in ON_VIEWS.items() if name not in self.skipped]
        if not steps:
            return
        with self.stopwatch("align"):
            own = self._pages if self.trusts_own_atlases else []
            anchors = [shrink_to_fit(page, 2 * _DRAFT_SIZE) for page in own]
            consensus = Consensus.of(self._mesh, self.views, _DRAFT_SIZE, anchors)
            for step in steps:
                consensus = step(consensus)
            self.views = consensus.applied_to(self.views)

    def project(self) -> None:
        """Bake the frames as they are, over the take's own atlases."""
        with self.stopwatch("bake"):
            baker = Retexturer(self._mesh, self._pages)
            own = self._pages if self.trusts_own_atlases else None
            self._pages = baker.bake(self._fitting_views(), own, Bands())
            self.texels_seen = baker.coverage

    def bake_afresh(self, scale: int) -> None:
        """Replace the atlases by ones of `scale` times their size."""
        with self.stopwatch("bake"):
            sizes = [(scale * page.shape[1], scale * len(page)) for page in self._pages]
            self._pages = [np.broadcast_to(np.float32(0), (h, w, 3)) for w, h in sizes]
            self._alphas = [
                None if alpha is None else resize(alpha, *size)
                for alpha, size in zip(self._alphas, sizes, strict=True)
            ]
            baker = Retexturer(self._mesh, self._pages)
            fill = []
            if self._memory and self._memory.layout == layout_of(self._mesh):
                pages = zip(self._memory.pages, sizes, strict=False)
                fill = [to_float(resize(page, *size)) for page, size in pages]
            self._pages = fresh_atlases(baker, self._fitting_views(), self.skipped, fill)
            self.texels_seen = baker.coverage

    def remove_speckle(self, strength: float) -> None:
        with self.stopwatch("colour"):
            pixel = self.texels_in_a_pixel
            self._pages = [without_colour_speckle(page, pixel, strength) for page in self._pages]

    def back_project(self, rounds: int, blend_weight: float) -> None:
        with self.stopwatch("bake"):
            views = self._fitting_views()
            baker = Retexturer(self._mesh, self._pages)
            for _ in range(rounds):
                self._pages = baker.back_project(
                    views, self._pages, self._own_texel, blend_weight, bands_without(self.skipped)
                )
            self.texels_seen = baker.coverage

    def enlarge(self, scale: int, weights: Path | None, last: bool = False) -> None:
        """The `last` enlargement works at the depth of the output, which takes far less memory."""
        with self.stopwatch("enlarge"):
            for index, own in enumerate(self._own):
                page = to_depth(self._pages[index], own.rgb.dtype) if last else self._pages[index]
                picture = Picture(page, self._alphas[index])
                if scale > 1:
                    picture = upscale_picture(
                        picture, scale, self.options, self._covered(index), weights
                    )
                self._pages[index], self._alphas[index] = picture.rgb, picture.alpha

    def enlarge_beside_back_projecting(self, rounds: int, weights: Path | None) -> None:
        """Back-project at the present size, which is quick, and double the change by itself.

        The network never sees the change, whose noise it would sharpen.
        """
        before = list(self._pages)
        self.back_project(rounds, self.blend_weight)
        changes = [after - page for after, page in zip(self._pages, before, strict=True)]
        self._pages = before
        self.enlarge(2, weights)
        for page, change in zip(self._pages, changes, strict=True):
            page += resize(change, page.shape[1], len(page))

    def pictures(self) -> list[Picture]:
        return [
            Picture(page, alpha, own.grey and _is_grey(page))
            for page, alpha, own in zip(self._pages, self._alphas, self._own, strict=True)
        ]

    def _covered(self, index: int) -> Mask:
        height, width = self._pages[index].shape[:2]
        if not self._islands:
            return np.ones((height, width), bool)
        return island_mask(self._mesh, width, height, index)

    def _fitting_views(self) -> list[View]:
        factor = self.texels_in_a_pixel / _FINEST_PIXEL
        return [shrink_view(view, factor) for view in self.views]


def _is_grey(page: Rgb) -> bool:
    """A grey atlas stays grey unless the stills or the frames gave it colour."""
    return bool(np.ptp(to_float(page[::8, ::8]), axis=2).mean() < 2 / 255)
