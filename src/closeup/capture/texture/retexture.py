"""Re-texturing a mesh from its corrected camera frames, into its own UVs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from closeup.arrays import Plane, Rgb, RgbFloat
from closeup.capture.texture.residual import frame_residual
from closeup.geometry.bake import Baked, Baker, Bands, View, split_bands
from closeup.geometry.inpaint import inpaint_surface
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import ahead
from closeup.geometry.texels import Texels, map_texels
from closeup.geometry.visibility import Visibility, cosines, find_visibility
from closeup.imaging.pictures import to_float

type Layer = tuple[Visibility, RgbFloat, RgbFloat | None]  # with broad colour, and any detail

_GLIMPSED = 0.002  # the weight from which the frames do better than a fill from nearby
_WELL_SEEN = 0.02  # and from which they do better than an atlas
_PLAIN = Bands(broad_power=4)
AVERAGED = Bands(sigma=1.2, broad_power=2, detail_power=2)
BEST_VIEW = Bands(sigma=1.2, broad_power=2, detail_power=6)


def view_visibility(mesh: Mesh, view: View) -> Visibility:
    """The view's weight fades out within about 2 cm of an outline, which a mesh may misplace."""
    size = view.camera.width, view.camera.height
    visibility = find_visibility(mesh, view.camera, view.mask, feather=2 + max(size) / 120)
    if view.weight is None:
        return visibility
    return replace(visibility, weight=visibility.weight * cv2.resize(view.weight, size))


def texel_size(mesh: Mesh, atlases: Sequence[Rgb]) -> float:
    """The side of a typical texel, in the mesh's units."""
    shares = mesh.uv_areas
    texels = sum(shares[mesh.on_page(i)].sum() * a[..., 0].size for i, a in enumerate(atlases))
    return float(np.sqrt(np.linalg.norm(mesh.area_vectors, axis=1).sum() / max(texels, 1)))


def pixel_size(mesh: Mesh, views: Sequence[View]) -> float:
    """The side of a pixel of the closer views, on the performer."""
    middle = mesh.vertices.mean(axis=0)
    sizes = [np.linalg.norm(view.camera.centre - middle) / view.camera.focal for view in views]
    return float(np.quantile(sizes, 0.25))


class Retexturer:
    """One mesh, and atlases of one size to bake frames into."""

    def __init__(self, mesh: Mesh, like: Sequence[Rgb]) -> None:
        self.mesh = mesh
        self.layouts = [map_texels(mesh, a.shape[1], len(a), page) for page, a in enumerate(like)]
        self.coverage = 0.0  # the share of the texels that the last pass saw

    def plain_blend(
        self, views: Sequence[View], originals: Sequence[RgbFloat] | None = None
    ) -> list[RgbFloat]:
        """The baseline: the mean of the views, weighted by the cosine to the fourth."""

        def prepare(view: View) -> Layer:
            seen = find_visibility(self.mesh, view.camera)
            inside = np.ones_like(seen.weight) if view.mask is None else view.mask.astype("f4")
            facing = np.maximum(cosines(self.mesh, view.camera, seen.raster), 0)
            return replace(seen, facing=facing, weight=inside), to_float(view.picture), None

        pages = self.gather(ahead(prepare, views), _PLAIN)
        return self._completed(pages, [np.sign(baked.weight) for baked in pages], originals)

    def bake(
        self,
        views: Sequence[View],
        originals: Sequence[RgbFloat] | None = None,
        bands: Bands = AVERAGED,
    ) -> list[RgbFloat]:
        """The frames' own colours. What no camera saw comes from the originals, or from nearby."""
        pages = self._project(views, lambda _visibility, frame: frame, bands)
        known = [_share(baked.weight, _WELL_SEEN if originals else _GLIMPSED) for baked in pages]
        return self._completed(pages, known, originals)

    def back_project(
        self,
        views: Sequence[View],
        atlases: Sequence[RgbFloat],
        own_texel: float,
        blend_weight: float = 1.0,
        bands: Bands = AVERAGED,
    ) -> list[RgbFloat]:
        """Add what the frames show and the atlases do not (Irani and Peleg 1991), in one round.

        Each pixel speaks for its own patch of surface, so the views' sub-pixel offsets add up to
        detail that none has alone; and detail finer than any frame stays in the atlas. The
        atlases hold nothing much finer than `own_texel`, and `blend_weight` is that of `Luts`.
        """
        supersample = int(np.clip(round(pixel_size(self.mesh, views) / own_texel), 1, 4))
        residual = partial(
            frame_residual, atlases=atlases, supersample=supersample, blend_weight=blend_weight
        )
        pages = zip(atlases, self._project(views, residual, bands), self.layouts, strict=True)
        return [add_change(atlas, b.colour, b.weight, texels) for atlas, b, texels in pages]

    def gather(self, layers: Iterable[Layer], bands: Bands) -> list[Baked]:
        """Each page's blend of the layers, with its gutters and unseen texels still zero."""
        bakers = [Baker(texels, bands) for texels in self.layouts]
        for layer in layers:
            for baker in bakers:
                baker.add_bands(*layer)
        pages = [baker.result() for baker in bakers]
        seen = sum(np.count_nonzero(baked.weight > _GLIMPSED) for baked in pages)
        self.coverage = float(seen / max(1, sum(len(texels.places) for texels in self.layouts)))
        return pages

    def _project(
        self, views: Sequence[View], layer: Callable[[Visibility, RgbFloat], RgbFloat], bands: Bands
    ) -> list[Baked]:
        def prepare(view: View) -> Layer:
            seen = view_visibility(self.mesh, view)
            picture = layer(seen, to_float(view.picture))
            return seen, *split_bands(picture, seen.weight, bands.sigma)

        return self.gather(ahead(prepare, views), bands)

    def _completed(
        self, pages: list[Baked], known: list[Plane], originals: Sequence[RgbFloat] | None
    ) -> list[RgbFloat]:
        colours = [baked.colour for baked in pages]
        if originals:
            colours = [
                cv2.blendLinear(ours, theirs, share, 1 - share)
                for ours, theirs, share in zip(colours, originals, known, strict=True)
            ]
        else:
            inpaint_surface(self.mesh, self.layouts, colours, known)
        return [texels.pad(page) for texels, page in zip(self.layouts, colours, strict=True)]


def add_change(atlas: RgbFloat, change: RgbFloat, weight: Plane, texels: Texels) -> RgbFloat:
    """The atlas with a change, which fades out where little was seen. Uses up `change`."""
    change *= _share(weight, _WELL_SEEN)[..., None]
    change += atlas
    return texels.pad(change)


def _share(weight: Plane, full: float) -> Plane:
    return np.minimum(weight * np.float32(1 / full), 1)
