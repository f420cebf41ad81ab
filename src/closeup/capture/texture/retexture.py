"""Re-texturing a mesh from its corrected camera frames, into its own UVs."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from closeup.capture.texture.residual import frame_residual
from closeup.geometry.bake import Baked, Baker, View, split_bands
from closeup.geometry.fill import pad_gutters
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import ahead
from closeup.geometry.texels import Texels, map_texels
from closeup.geometry.visibility import Visibility, find_visibility
from closeup.imaging.pictures import to_float

Atlas = NDArray[np.float32]

_WELL_SEEN = 0.05  # the weight from which the frames alone decide a texel


def view_visibility(mesh: Mesh, view: View) -> Visibility:
    """A visibility that keeps about 5 mm clear of outlines, which a reconstruction misplaces."""
    size = max(view.camera.width, view.camera.height)
    return find_visibility(
        mesh, view.camera, view.mask, erode=1 + size / 400, feather=2 + size / 300
    )


def texel_size(mesh: Mesh, atlases: Sequence[NDArray]) -> float:
    """The side of a typical texel, in the mesh's units."""
    first, second = (mesh.uv_corners()[:, 1:] - mesh.uv_corners()[:, :1]).transpose(1, 2, 0)
    shares = np.abs(first[0] * second[1] - first[1] * second[0]) / 2
    texels = sum(shares[mesh.on_page(i)].sum() * a[..., 0].size for i, a in enumerate(atlases))
    return float(np.sqrt(np.linalg.norm(mesh.area_vectors, axis=1).sum() / max(texels, 1)))


def pixel_size(mesh: Mesh, views: Sequence[View]) -> float:
    """The side of a pixel of the closer views, on the performer."""
    middle = mesh.vertices.mean(axis=0)
    sizes = [np.linalg.norm(view.camera.centre - middle) / view.camera.focal for view in views]
    return float(np.quantile(sizes, 0.25))


class Retexturer:
    """One mesh and its frames, for atlases of one size."""

    def __init__(self, mesh: Mesh, views: Sequence[View], like: Sequence[NDArray]) -> None:
        self._mesh, self._views = mesh, views
        self._sizes = [(atlas.shape[1], len(atlas)) for atlas in like]
        self.coverage = 0.0  # the share of the texels that the last pass saw

    @cached_property
    def _texels(self) -> list[Texels]:
        return [map_texels(self._mesh, *size, page) for page, size in enumerate(self._sizes)]

    def bake(self, originals: Sequence[Atlas] | None) -> list[Atlas]:
        """The frames' own colours. What no camera saw comes from the originals, or from nearby."""
        atlases = []
        for page, baked in enumerate(self._gather(lambda _sight, frame: frame)):
            texels = self._texels[page]
            unseen = originals[page] if originals else _from_nearby(self._mesh, texels, baked)
            atlases.append(add_change(unseen, baked.colour - unseen, baked.weight, texels))
        return atlases

    def refine(self, atlases: Sequence[Atlas], own_texel: float, doubt: float) -> list[Atlas]:
        """One round of back-projection: add what the frames show and the atlases do not.

        Each pixel speaks for its own patch of surface, so the views' sub-pixel offsets add up to
        detail that none has alone; and detail finer than any frame stays in the atlas. The
        atlases hold nothing much finer than `own_texel`, and `doubt` is that of `Tables`.
        """
        supersample = int(np.clip(round(pixel_size(self._mesh, self._views) / own_texel), 1, 4))
        residual = partial(frame_residual, atlases=atlases, supersample=supersample, doubt=doubt)
        pages = zip(atlases, self._gather(residual), self._texels, strict=True)
        return [
            add_change(atlas, baked.colour, baked.weight, texels) for atlas, baked, texels in pages
        ]

    def _gather(self, layer: Callable[[Visibility, NDArray], NDArray]) -> list[Baked]:
        def prepare(view: View) -> tuple[Visibility, NDArray, NDArray]:
            visibility = view_visibility(self._mesh, view)
            return visibility, *split_bands(
                layer(visibility, to_float(view.picture)), visibility.weight
            )

        # The first views are prepared on other threads while the texels are being mapped.
        views = ahead(prepare, self._views)
        first = list(islice(views, 1))
        bakers = [Baker(texels) for texels in self._texels]
        for prepared in chain(first, views):
            for baker in bakers:
                baker.add_bands(*prepared)
        pages = [baker.result() for baker in bakers]
        seen = sum(np.count_nonzero(baked.weight > _WELL_SEEN / 2) for baked in pages)
        self.coverage = float(seen / max(1, sum(len(texels.places) for texels in self._texels)))
        return pages


def add_change(atlas: Atlas, change: NDArray, weight: NDArray, texels: Texels) -> Atlas:
    """The atlas with a change, which fades out where little was seen. Uses up `change`."""
    change *= np.minimum(weight * np.float32(1 / _WELL_SEEN), 1)[..., None]
    change += atlas
    return pad_gutters(change, texels.covered)


def _from_nearby(mesh: Mesh, texels: Texels, baked: Baked) -> Atlas:
    """The colour of the seen surface near each texel, in space: neighbours in UV are strangers."""
    colours = baked.colour.reshape(-1, 3)[texels.places]
    seen = baked.weight.ravel()[texels.places] >= _WELL_SEEN
    if not seen.any():
        return np.full_like(baked.colour, 0.5)
    triangle = texels.triangle

    def positions(chosen: NDArray) -> NDArray:
        corners = mesh.vertices[mesh.triangles[triangle[chosen]]]
        edges = corners[:, 1:] - corners[:, :1]
        return corners[:, 0] + np.einsum("nc,nck->nk", texels.barycentric[chosen], edges)

    known, holes = np.flatnonzero(seen)[:: 1 + seen.sum() // 50_000], np.flatnonzero(~seen)
    ranks = list(range(1, min(6, len(known)) + 1))
    distance, nearest = KDTree(positions(known)).query(positions(holes), ranks, eps=1, workers=-1)
    shares = 1 / (distance**2 + 1e-30)
    shares /= shares.sum(axis=1, keepdims=True)
    colours[holes] = np.einsum("nc,nck->nk", shares, colours[known][nearest])
    return texels.to_atlas(colours)
