"""A frame's views in the take's common colours, with what each camera cannot be trusted for."""

from dataclasses import replace

import cv2
import numpy as np

from closeup.arrays import Plane, Rgb
from closeup.capture.colour.table import Luts, Table, apply_table
from closeup.capture.scene import Scene, shrink_view
from closeup.capture.texture.consensus import fitting_retexturer
from closeup.geometry.bake import View
from closeup.geometry.mesh import Mesh
from closeup.geometry.render import render
from closeup.imaging.filters import blur, grey, masked_blur
from closeup.imaging.pictures import to_depth, to_float
from closeup.imaging.resample import shrink_to_fit

_OVEREXPOSED, _UNDEREXPOSED = 0.8, 1.4  # a table's gain, over that of the middle camera's
_SMALL = 400  # pixels: enough for colour, and for weights


def corrected_views(scene: Scene, tables: Luts) -> list[View]:
    """Each view that has a table, through it."""
    usual = np.median([_gain(table) for table in tables.cameras.values()] or [1])
    views = [
        replace(
            view,
            picture=apply_table(table, view.picture, np.uint16),
            weight=_exposure_weight(view.picture, _gain(table) / usual),
        )
        for view in scene.views
        if (table := tables.cameras.get(view.camera.name)) is not None
    ]
    return _colourised(scene.mesh, views, tables.monochrome)


def _gain(table: Table) -> float:
    dark = len(table) // 5
    return float(table[dark, dark, dark].mean()) + 1e-3


def _exposure_weight(picture: Rgb, gain: float) -> Plane | None:
    """A dark camera's noise grows with its gain, and a bright one has lost what it clipped."""
    if gain > _UNDEREXPOSED:
        return np.full((1, 1), max((_UNDEREXPOSED / gain) ** 2, 0.1), np.float32)
    if gain > _OVEREXPOSED:
        return None
    clipped = to_float(shrink_to_fit(picture, _SMALL)).max(axis=2) > 0.97
    return 1 - 0.99 * np.minimum(2 * blur(clipped.astype(np.float32), 1), 1)


def _colourised(mesh: Mesh, views: list[View], monochrome: frozenset[str]) -> list[View]:
    """A monochrome camera keeps its brightness, and takes its colour from the others."""
    coloured = [view for view in views if view.camera.name not in monochrome]
    if len(coloured) in (0, len(views)):
        return views
    small = [shrink_view(view, _SMALL / max(view.picture.shape[:2])) for view in coloured]
    atlases = fitting_retexturer(mesh, small).bake(small)

    def colourise(view: View) -> View:
        size = view.camera.width, view.camera.height
        colour, alpha = render(mesh, atlases, view.camera.scaled(min(1, _SMALL / max(size))))
        chroma = cv2.resize(masked_blur(colour - grey(colour)[..., None], alpha, 0.7), size)
        picture = grey(to_float(view.picture))[..., None] + chroma
        return replace(view, picture=to_depth(picture, np.uint16))

    return [colourise(view) if view.camera.name in monochrome else view for view in views]
