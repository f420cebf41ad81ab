"""A whole head's texture from portraits that show only part of it.

The light is divided out of what is seen. The rest comes from its mirror image, and failing that
from a painting in the person's own skin and hair colours. Each layer is bent to meet the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.appearance.atlas import COARSE, Layout, atlas_layout, enlarge
from closeup.face.appearance.lighting import shading
from closeup.face.morphable.model import HeadModel, Part
from closeup.face.morphable.pose import HeadFit
from closeup.geometry.bake import Baked, Baker
from closeup.geometry.fill import pad_gutters
from closeup.geometry.visibility import find_visibility
from closeup.imaging.sparse_tiles import grown

_USUAL_SKIN = 0.55  # mean RGB, for which the eyes and teeth are painted
_SLIP = 8  # millimetres by which a fitted outline may miss the true one
_PARTED_LIPS = 0.003  # metres; through less, a picture shows lips rather than teeth


@dataclass(frozen=True)
class HeadView:
    """A portrait (H, W, 3) from 0 to 1, the head in it, and where it shows the person."""

    picture: NDArray[np.float32]
    fit: HeadFit
    person: NDArray[np.bool_]
    sharpness: float = 1.0  # the photo's pixels for each of the portrait's


@dataclass(frozen=True)
class HeadTexture:
    """Square atlases from 0 to 1."""

    colour: NDArray[np.float32]  # as the portraits show it, light and all
    albedo: NDArray[np.float32]  # with the soft light taken out
    seen: NDArray[np.float32]  # 1 where a portrait shows the texel, 0 where it is filled in


def texture_head(
    model: HeadModel, views: Sequence[HeadView], light: NDArray[np.floating], size: int
) -> HeadTexture:
    """`light` is that of the first view, or zeros to leave the light in."""
    layout = atlas_layout(model, size)
    baked, visible = _bake(model, views, layout)
    first = views[0].fit
    normals = model.mesh(model.points(first.identity, first.expression)).normals
    normals = normals @ first.view_from_head.T
    # The light is known only on the side that faces the camera, and only on skin.
    known = np.clip(2 * normals[:, 2] + 0.6, 0, 1) * (1 - 0.7 * model.scalp)
    lit = 1 + (np.clip(shading(normals, light), 0.5, 1.5) - 1) * known
    coarse_light = cv2.GaussianBlur(layout.spread(model, lit[:, None]), (0, 0), 2.5)
    coarse_light[round(layout.strip * COARSE / size) :] = 1
    light_map = cv2.merge([enlarge(coarse_light, size)] * 3)

    shown = cv2.divide(baked.colour, light_map)
    # Lips and nostrils curl away from any camera, yet a slanted view of them beats plain skin.
    seen: NDArray = np.clip((baked.weight * (1 + 4 * layout.features) - 0.12) / 0.25, 0, 1)
    cover, coarse = _shrink(seen), _shrink(shown)
    coarse /= np.maximum(_shrink((baked.weight > 0).astype(np.float32)), 1e-3)[..., None]
    skin = _typical(coarse, cover * (layout.face > 0.9), np.array([0.66, 0.52, 0.45]))
    hair = _typical(coarse, cover * (layout.scalp > 0.9), 0.45 * skin)
    strip_seen = seen[layout.strip :] * (
        visible[layout.strip_triangle] & (layout.strip_triangle >= 0)
    )
    seen *= enlarge(_occlusion_mask(coarse, _shrink(baked.weight), skin, hair, layout), size)
    seen[layout.strip :] = 0

    painted = skin + (hair - skin) * layout.scalp[..., None]
    albedo = cv2.multiply(enlarge(painted.astype(np.float32), size), layout.relief)
    albedo = _level_seams(albedo, cv2.flip(shown, 1), cv2.flip(seen, 1))
    albedo = _level_seams(albedo, shown, seen)
    albedo[layout.strip :] = _eyes_and_mouth(layout, shown[layout.strip :], strip_seen, skin)
    seen[layout.strip :] = strip_seen
    return HeadTexture(cv2.multiply(albedo, light_map), albedo, seen)


def _bake(
    model: HeadModel, views: Sequence[HeadView], layout: Layout
) -> tuple[Baked, NDArray[np.bool_]]:
    """The baked atlas, and which triangles of the eyes and mouth really show."""
    baker, visible = Baker(layout.texels), np.zeros(len(model.triangles), bool)
    sharpest = max(view.sharpness * view.fit.scale for view in views)
    for view in views:
        vertices = model.points(view.fit.identity, view.fit.expression)
        millimetre = view.fit.scale / 1000  # in pixels
        camera = view.fit.camera(*view.picture.shape[1::-1])
        sight = find_visibility(
            model.mesh(vertices),
            camera,
            view.person,
            erode=1 + 1.5 * millimetre,
            feather=1 + 3 * millimetre,
        )
        # Trust is the baker's weight: a blurrier portrait must not outvote a sharper one.
        share = view.sharpness * view.fit.scale / sharpest
        trust = sight.weight * _not_backdrop(view.picture, sight.raster.covered, millimetre)
        lips = sight.points[model.landmark_vertices[48:60], :2]
        trust = np.maximum(trust, _mouth(lips, millimetre, view.person))
        baker.add(replace(sight, weight=trust * np.float32(max(share, 0.4))), view.picture)
        shown = sight.raster.triangle[sight.raster.covered]
        upper_lip, lower_lip = vertices[model.landmark_vertices[[62, 66]], 1]
        if upper_lip - lower_lip < _PARTED_LIPS:
            shown = shown[model.parts[shown] == Part.EYE]
        # A tongue would take on the teeth or the dark before it, and show them once it moves.
        visible[shown[model.parts[shown] != Part.TONGUE]] = True
    return baker.result(), visible


def _mouth(lips: NDArray, millimetre: float, person: NDArray[np.bool_]) -> NDArray[np.float32]:
    """1 inside the lips' outline. There the fit is close, and no backdrop lies behind an edge."""
    mouth = np.zeros(person.shape, np.uint8)
    cv2.fillPoly(mouth, [lips.clip(-1e4, 1e4).astype(np.int32)], [1])
    depth = cv2.distanceTransform(mouth & person, cv2.DIST_L2, 3)
    return np.minimum(depth / np.float32(1 + 2 * millimetre), 1)


def _not_backdrop(picture: NDArray, head: NDArray[np.bool_], millimetre: float) -> NDArray:
    """0 just inside the head's outline where the colour is more like what lies just outside.

    No fit is exact, and this keeps a slip from putting the background on a nose or a cheek.
    """
    height, width = head.shape
    size = max(width // 3, 1), max(height // 3, 1)
    colours = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    inside = cv2.resize(head.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3) * (3 / millimetre)

    def gap_to_nearby(where: NDArray) -> NDArray:
        weight = where.astype(np.float32)
        sums = cv2.GaussianBlur(
            cv2.merge([colours * weight[..., None], weight]), (reach, reach), reach / 4
        )
        return np.abs(colours - sums[..., :3] / (sums[..., 3:] + 1e-6)).sum(axis=2)

    reach = 2 * min(round(5 * millimetre), min(size) // 4) + 1
    alien = gap_to_nearby(depth > _SLIP) > gap_to_nearby(inside == 0) + 0.1
    kept = ~(alien & (depth <= _SLIP) & (inside > 0))
    return cv2.resize(
        cv2.erode(kept.astype(np.float32), np.ones((3, 3), np.uint8)), (width, height)
    )


def _shrink(atlas: NDArray) -> NDArray[np.float32]:
    return cv2.resize(atlas, (COARSE, COARSE), interpolation=cv2.INTER_AREA)


def _typical(colours: NDArray, cover: NDArray, otherwise: NDArray) -> NDArray[np.float32]:
    """The median of the colours that are well seen."""
    chosen = colours[cover > 0.4]
    return np.asarray(np.median(chosen, axis=0) if len(chosen) > 20 else otherwise, np.float32)


def _occlusion_mask(
    colours: NDArray, facing: NDArray, skin: NDArray, hair: NDArray, layout: Layout
) -> NDArray[np.float32]:
    """Near 0 where background, a collar or a helmet lies over the head's edges.

    The middle of the face always belongs, since eyes, lips and beards are not skin-coloured.
    """

    def likeness(reference: NDArray, hue: float, brightness: float) -> NDArray:
        ratio = np.log((np.maximum(colours, 0) + 0.06) / (np.maximum(reference, 0) + 0.06))
        level = (ratio[..., 0] + ratio[..., 1] + ratio[..., 2]) / 3
        tint = np.abs(ratio[..., 0] - ratio[..., 2]) + np.abs(ratio[..., 0] - ratio[..., 1])
        # Shadow is far likelier on a head than something brighter than its lit skin.
        level = np.where(level > 0, 2 * level, -level)
        return np.clip(2 - 2 * np.maximum(tint / hue, level / brightness), 0, 1)

    near_hair = np.clip(4 * cv2.GaussianBlur(layout.scalp, (0, 0), 9), 0, 1)
    fits = np.maximum(likeness(skin, 0.55, 1.1), near_hair * likeness(hair, 0.8, 1.8))
    middle = layout.face * np.clip((cv2.GaussianBlur(facing, (0, 0), 3) - 0.3) / 0.2, 0, 1)
    middle = np.maximum(middle, _shrink(layout.features) * np.minimum(5 * facing, 1))
    kept = cv2.erode(np.maximum(fits, middle) + (facing == 0), np.ones((3, 3), np.uint8))
    # Collars, hair and the chin's shadow hide most necks, and many pass for skin by their colour.
    kept = np.minimum(kept, 1 - layout.neck)
    return cv2.GaussianBlur(kept.astype(np.float32), (0, 0), 1.2)


def _level_seams(under: NDArray, over: NDArray, cover: NDArray) -> NDArray[np.float32]:
    """`over` where it covers. Around it, `under` takes on its broad colour, so no seam shows."""
    blended = cv2.blendLinear(over, under, cover, 1 - cover)
    step, weight = _shrink(cv2.subtract(blended, under)), _shrink(cover)
    both = cv2.merge([step, weight])
    near = cv2.GaussianBlur(both, (0, 0), 2)
    far = enlarge(
        cv2.GaussianBlur(cv2.resize(both, None, None, 0.25, 0.25, cv2.INTER_AREA), (0, 0), 2.5),
        COARSE,
    )
    mixed = near + 0.25 * far
    bent = cv2.add(under, enlarge(mixed[..., :3] / (mixed[..., 3:] + 0.04), len(under)))
    return cv2.blendLinear(over, bent, cover, 1 - cover)


def _eyes_and_mouth(layout: Layout, shown: NDArray, seen: NDArray, skin: NDArray) -> NDArray:
    """The painting, dimmed with the scene and with the seen iris's colour, under what is seen."""
    paint = layout.strip_paint * np.float32(np.clip(skin.mean() / _USUAL_SKIN, 0.55, 1.1))
    iris = _typical(shown, seen * layout.iris, np.array([0.24, 0.17, 0.13]))
    paint += layout.iris[..., None] * (iris - paint)
    # What is seen goes on a little under the lips, or filtering would show a rim of paint.
    reach, sure = 1 + paint.shape[1] // 512, seen > 0.5
    seen = np.maximum(seen, grown(sure, reach))
    return cv2.blendLinear(pad_gutters(shown, sure, 2 * reach), paint, seen, 1 - seen)
