"""Small copies of a frame's views, and what they say together, for judging each of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Plane, RgbFloat
from closeup.capture.scene import shrink_view
from closeup.capture.texture.retexture import Retexturer, pixel_size, texel_size, view_visibility
from closeup.geometry.bake import Bands, View
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import ahead
from closeup.geometry.render import look_up
from closeup.geometry.visibility import Visibility
from closeup.imaging.flow import Flow, warp
from closeup.imaging.pictures import to_float


@dataclass(frozen=True)
class Draft:
    """A small copy of a view, and what has been found out about it."""

    view: View
    visibility: Visibility
    picture: RgbFloat  # moved by the flow
    weight: Plane
    flow: Flow | None = None

    @property
    def size(self) -> int:
        return max(self.weight.shape)


@dataclass(frozen=True)
class Consensus:
    """The drafts of one frame. Each step of `steps.py` makes a better one of these."""

    retexturer: Retexturer
    drafts: list[Draft]
    atlases: Sequence[RgbFloat] = ()  # the take's own, if they show what the cameras saw

    @staticmethod
    def of(
        mesh: Mesh, views: Sequence[View], size: int, atlases: Sequence[RgbFloat] = ()
    ) -> Consensus:
        """With no draft larger than `size` pixels."""

        def draft(view: View) -> Draft:
            small = shrink_view(view, size / max(view.picture.shape[:2]))
            seen = view_visibility(mesh, small)
            return Draft(small, seen, to_float(small.picture), np.ones_like(seen.weight))

        drafts = list(ahead(draft, views))
        return Consensus(fitting_retexturer(mesh, [d.view for d in drafts]), drafts, atlases)

    def renders(self, power: int) -> list[Annotated[Floats, "H W 4"]]:
        """The blend of all drafts as each camera sees it: its colour, and its total weight."""
        layers = (
            (replace(d.visibility, weight=d.visibility.weight * d.weight), d.picture, None)
            for d in self.drafts
        )
        baker = self.retexturer
        blends = zip(baker.layouts, baker.gather(layers, Bands(broad_power=power)), strict=True)
        pages = []
        for texels, baked in blends:
            pages.append(cv2.cvtColor(baked.colour, cv2.COLOR_RGB2RGBA))
            pages[-1][..., 3] = baked.weight
            texels.pad(pages[-1])
        return [look_up(baker.mesh, pages, draft.visibility.raster) for draft in self.drafts]

    def applied_to(self, views: Sequence[View]) -> list[View]:
        """The full views, moved and weighted as their drafts are."""

        def apply(pair: tuple[View, Draft]) -> View:
            view, draft = pair
            weight = draft.weight
            if view.weight is not None:
                weight = weight * cv2.resize(view.weight, weight.shape[::-1])
            if draft.flow is None:
                return replace(view, weight=weight)
            size = view.camera.width, view.camera.height
            flow = cv2.resize(draft.flow * (max(size) / draft.size), size)
            mask = view.mask
            if mask is not None:
                mask = warp(mask.astype(np.uint8), flow, cv2.INTER_NEAREST).view(bool)
            return View(warp(view.picture, flow), view.camera, mask, weight)

        return list(ahead(apply, zip(views, self.drafts, strict=True)))


def fitting_retexturer(
    mesh: Mesh, views: Sequence[View], density: float = 1.0, largest: int = 1400
) -> Retexturer:
    """For square atlases with about `density` texels across each pixel of these views.

    Together they have no more texels than one with a side of `largest`.
    """
    pages = [np.empty((1, 1, 3))] * mesh.page_count
    side = density * texel_size(mesh, pages) / pixel_size(mesh, views)
    side = int(np.clip(side, 16, largest / np.sqrt(len(pages))))
    return Retexturer(mesh, [np.broadcast_to(0, (side, side, 3))] * len(pages))
