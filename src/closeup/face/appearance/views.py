"""Portraits of one head, unwrapped onto its atlas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Plane, RgbFloat, Vector3
from closeup.face.appearance.albedo_prior import to_log
from closeup.face.appearance.atlas import COARSE, atlas_layout, atlas_texels, ramp, resized, scaled
from closeup.face.appearance.parsing import Parsing, Region
from closeup.face.morphable.model import HeadModel
from closeup.face.morphable.pose import HeadFit
from closeup.geometry.bake import Baker
from closeup.geometry.visibility import find_visibility

_SKULL_CENTRE = np.array([0, 0.01, -0.01])  # metres
# Skin, hair and headwear. Whatever else a picture shows is no part of the head.
_SURFACES = (Region.SKIN, Region.NECK), (Region.HAIR,), (Region.HEADWEAR,)
_DIM = 0.6  # a portrait in which nothing is brighter than this is underexposed
_MOUTH_CORNERS = [48, 54]  # among the landmarks


@dataclass(frozen=True)
class HeadView:
    """A square portrait, the head in it, and what each part of it shows."""

    picture: RgbFloat
    fit: HeadFit
    parsing: Parsing
    sharpness: float = 1.0
    """The photo's pixels for each of the portrait's."""

    @property
    def resolution(self) -> float:
        """The photo's pixels for each millimetre of the head."""
        return self.sharpness * self.fit.scale / 1000


@dataclass(frozen=True)
class Unwrapped:
    """What the portraits show, light and all. The coarse weights are 1 where seen square on."""

    fine: RgbFloat
    covered: Plane
    """1 where `fine` has a colour."""
    colour: RgbFloat
    """`fine` at the coarse size."""
    skin: Plane
    hair: Plane
    headwear: Plane
    resolution: float
    """That of the sharpest view."""
    aligned: Plane
    """1 where fine detail lies where it belongs on the head at rest."""


def unwrap_views(model: HeadModel, views: Sequence[HeadView], size: int) -> Unwrapped:
    """Bake the portraits onto an atlas of `size`, leaving out whatever is not the head."""
    colours, surfaces = Baker(atlas_texels(model, size)), Baker(atlas_texels(model, COARSE))
    shares = view_weights(model, views)
    for view, share in zip(views, shares, strict=True):
        side, millimetre = len(view.picture), view.fit.scale / 1000
        shown = resized(cv2.merge([view.parsing.of(*kinds) for kinds in _SURFACES]), side)
        visibility = find_visibility(
            model.mesh(model.points(view.fit.identity, view.fit.expression)),
            view.fit.camera(side, side),
            cv2.transform(shown, np.ones((1, 3))) > 0.6,
            erode=1 + 0.7 * millimetre,
            feather=1 + 2.5 * millimetre,
        )
        visibility = replace(visibility, facing=visibility.facing * share)
        plain = np.zeros_like(view.picture)
        colours.add_bands(visibility, view.picture, plain)
        surfaces.add_bands(visibility, shown, plain)
    baked, kinds = colours.result(), surfaces.result()
    covered = (baked.weight > 0).astype(np.float32)
    part = resized(covered, COARSE)
    weight = np.minimum(kinds.weight, 1) * atlas_layout(model).skin * (part > 0.5)
    skin, hair, headwear = cv2.split(scaled(kinds.colour, weight))
    colour = scaled(resized(baked.colour, COARSE), 1 / np.maximum(part, 1e-3))
    resolution = max(view.resolution for view in views)
    aligned = _aligned(model, views[int(shares[:, _middle(model)].argmax())].fit)
    return Unwrapped(baked.colour, covered, colour, skin, hair, headwear, resolution, aligned)


def view_weights(model: HeadModel, views: Sequence[HeadView]) -> Annotated[Floats, "N V"]:
    """Each view's say at each vertex; 1 for the best.

    No two fits agree to a millimetre, so blended features come out double. Each part of the head
    therefore goes to one view, and the eyes, nose and mouth all go to the same one.
    """
    features = ramp(model.regions.feature_distance, 1.35, 0.95)[:, None]
    outwards = (model.mean - _SKULL_CENTRE) * (1 - features) + features * (0, 0, 0.1)
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    merits = np.array(
        [
            (1.05 + outwards @ view.fit.view_from_head[2]) ** 2 * view.resolution**0.5
            for view in views
        ]
    )
    # Views that are as good as each other would share the features, so the best gets a lead.
    middle = merits[:, _middle(model)]
    merits[middle.argmax()] *= 1 + 0.4 * features[:, 0]
    return (merits / merits.max(axis=0)) ** 10


def _middle(model: HeadModel) -> int:
    """The vertex that is deepest among the features."""
    return int(model.regions.feature_distance.argmin())


def _aligned(model: HeadModel, fit: HeadFit) -> Plane:
    """From the side a fit misplaces the features, and a grin leaves folds round the mouth."""
    layout = atlas_layout(model)
    aside = float(ramp(fit.view_from_head[2, 2], 0.8, 0.35))
    moves = np.tensordot(fit.expression, model.landmarks.expression[:, _MOUTH_CORNERS], 1)
    grin = float(ramp(np.linalg.norm(moves, axis=1).max(), 0.003, 0.009))
    folds = ramp(layout.lip_distance, 0.05, 0.03) * (1 - layout.lips)
    return (1 - 0.8 * aside * ramp(layout.feature_distance, 1.5, 1.1)) * (1 - 0.6 * grin * folds)


def underexposure(views: Sequence[HeadView]) -> Vector3:
    """The log colour to add to portraits that are dim throughout, as a crowd in the stands is.

    It is cautious, since dark skin before a dark background looks much the same.
    """
    brightest = max(np.quantile(resized(view.picture, 64).max(axis=2), 0.99) for view in views)
    return np.array([np.clip(0.8 * np.log(_DIM / max(brightest, 0.01)), 0, 0.55), 0, 0], np.float32)


def is_monochrome(views: Sequence[HeadView]) -> bool:
    """Whether the portraits are grey or toned: their tint follows from their brightness."""
    colours = np.concatenate([to_log(resized(view.picture, 32)) for view in views]).reshape(-1, 3)
    powers, tint = np.vander(colours[:, 0], 3), colours[:, 1:]
    return bool(np.std(tint - powers @ np.linalg.lstsq(powers, tint)[0]) < 0.012)
