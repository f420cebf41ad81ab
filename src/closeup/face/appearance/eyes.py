"""Modelled eyes: a painted eyeball whose iris has the colour that the portraits show."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Vector3
from closeup.face.appearance.albedo_prior import from_log, to_log
from closeup.face.appearance.atlas import ramp, resized
from closeup.face.appearance.views import HeadView
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel

IRIS_RADIUS, _PUPIL_RADIUS = 0.0062, 0.002  # metres
_WHITE, _CORNER = np.array([0.8, 0.755, 0.715]), np.array([0.66, 0.51, 0.47])
_DARK_BROWN, _MID_BROWN = np.array([0.16, 0.105, 0.075]), np.array([0.26, 0.19, 0.14])
_EYES = slice(36, 42), slice(42, 48)  # among the landmarks
_IRIS_CONTRAST = 0.25  # the least by which the white is lighter, in log brightness
_PATCH = 64  # pixels across the picture of one eye
_PATCH_WIDTH = 0.032  # metres


def iris_colour(
    model: HeadModel, views: Sequence[HeadView], correction: Vector3, paleness: float
) -> Vector3:
    """The irises' albedo. `correction` takes the scene's light out of a log colour.

    The fewer pixels show an iris, the nearer it stays to brown, which most are. That brown is
    darker for dark skin, whose `paleness` is 0.
    """
    colours = [to_log(_DARK_BROWN + paleness * (_MID_BROWN - _DARK_BROWN))]
    weights = [0.06]
    for view in sorted(views, key=lambda view: -view.resolution * view.fit.view_from_head[2, 2])[
        :5
    ]:
        points = view.fit.project(model.landmarks.points(view.fit.identity, view.fit.expression))
        across = 2000 * IRIS_RADIUS * view.resolution  # the photo's pixels
        sure = ramp(across, 4, 11) * ramp(view.fit.view_from_head[2, 2], 0.6, 0.9)
        for side, lids in enumerate(_EYES if sure else ()):
            ring = _iris_pixels(view, points[lids], points[IBUG_LANDMARKS + side], correction)
            if len(ring) > 50:
                # Lashes and the pupil are darker than the iris; glints and the white are lighter.
                ranked = ring[np.argsort(ring[:, 0])]
                colours.append(ranked[len(ring) // 6 : 2 * len(ring) // 3].mean(axis=0))
                weights.append(sure * min(len(ring) / 150, 1) ** 2)
    level, red, green = np.average(colours, axis=0, weights=weights)
    # Blue and grey irises are light. A dark one that looks so is a brown one under a reflection.
    dark = ramp(level, -1.35, -1.7)
    _, brown_red, brown_green = colours[0]
    tint = red + dark * (brown_red - red), green + dark * (brown_green - green)
    return from_log(np.array([np.clip(level, -2.0, -0.7), *tint], np.float32))


def _iris_pixels(
    view: HeadView,
    lids: Annotated[Floats, "6 2"],
    pupil: Annotated[Floats, "2"],
    correction: Vector3,
) -> Annotated[Floats, "N 3"]:
    """The log colours of what shows of one iris. It is sought, as the fitted gaze may be off."""
    zoom = _PATCH / (_PATCH_WIDTH * view.fit.scale)
    warp = np.column_stack([zoom * np.eye(2), _PATCH / 2 - zoom * pupil])
    patch, visible = (
        cv2.warpAffine(layer, warp, (_PATCH, _PATCH))
        for layer in (view.picture, resized(view.parsing.visible, len(view.picture)))
    )
    opening = np.zeros((_PATCH, _PATCH), np.uint8)
    cv2.fillPoly(opening, [((lids - pupil) * zoom + _PATCH / 2).round().astype(np.int32)], [1])
    colour, radius = to_log(patch), IRIS_RADIUS * _PATCH / _PATCH_WIDTH
    y, x = np.indices(opening.shape)
    darkness = -cv2.GaussianBlur(colour[..., 0], (0, 0), radius / 2.5)
    darkness -= 0.1 * (np.square(x - _PATCH / 2) + np.square(y - _PATCH / 2)) / radius**2
    row, column = divmod(int(np.where(opening, darkness, -np.inf).argmax()), _PATCH)
    distance = np.hypot(x - column, y - row) / radius
    # The upper half lies in the lid's shadow.
    ring = (distance > 0.4) & (distance < 0.8) & (y >= row)
    ring &= (opening > 0) & (visible > 0.6)
    if not ring.any():
        return colour[ring]
    # An eye that is shut, or looks down, shows only its lid, which has no white beside it.
    shown = colour[opening > 0]
    white = shown[shown[:, 0] >= np.quantile(shown[:, 0], 0.85)].mean(axis=0)
    ring &= white[0] - np.median(colour[..., 0][ring]) > _IRIS_CONTRAST
    # The white tells the colour of the light, though a blur mixes some skin into it.
    cast = np.clip(white - to_log(_WHITE) + correction, -0.2, 0.2) * (0, 0.5, 0.5)
    return colour[ring] + correction - cast


def paint_eyes(places: Annotated[Floats, "N 3"], iris: Vector3) -> Annotated[Floats, "N 3"]:
    """The albedo at these eye coordinates."""
    outwards, up, _ = places.T
    radius, angle = np.linalg.norm(places, axis=1), np.arctan2(up, outwards)
    along = ramp(radius, _PUPIL_RADIUS, IRIS_RADIUS)
    fibres = sum(np.sin(count * angle + count**2 + 2 * along) for count in (7, 13, 22, 31)) / 4
    limbus = 1 - 0.55 * ramp(along, 0.7, 1)
    # Even a blue iris is warmer around the pupil.
    warmth = 1 + np.outer(ramp(along, 0.45, 0.1), (0.08, -0.01, -0.1))
    coloured = iris * warmth * ((1.1 + 0.25 * fibres) * limbus)[:, None]
    paint = _WHITE + ramp(radius, 0.008, 0.016)[:, None] * (_CORNER - _WHITE)
    for colour, edge in ((coloured, IRIS_RADIUS), (0.025, _PUPIL_RADIUS)):
        paint += ramp(radius, edge + 0.0004, edge - 0.0003)[:, None] * (colour - paint)
    # No real-time renderer resolves the shadow of the lashes, and without it eyes stare.
    shadow = ramp(up + 22 * np.square(outwards - 0.001), -0.0005, 0.0055)
    return paint * (1 - 0.55 * shadow**1.4)[:, None]
