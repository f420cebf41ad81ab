"""Faces in a take: found on the mesh, restored by the face job, and baked back into the atlas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.arrays import RgbFloat, Vector3
from closeup.capture.scene import Scene
from closeup.capture.texture.retexture import add_change, pixel_size, texel_size
from closeup.face.crop import CROP_PER_FACE, Window
from closeup.face.detection.locate import detect_faces
from closeup.face.restoration.choose import restorer_for
from closeup.face.restoration.paste import feathered
from closeup.face.restoration.protocol import PORTRAIT_SIZE, FaceCrop
from closeup.geometry.bake import View, bake
from closeup.geometry.camera import Camera, look_at
from closeup.geometry.orbit import orbit_camera
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import render
from closeup.geometry.texels import map_texels
from closeup.imaging.filters import masked_blur
from closeup.imaging.pictures import to_depth, to_float, to_uint8
from closeup.imaging.resample import resize
from closeup.options.capture import CaptureOptions
from closeup.options.face import PortraitOptions

_DIRECTIONS = 8
_SEARCH_SIZE = 640
_BACKDROP = 0.5
_DISTANCE = 8  # face heights, about that of a portrait
_BROAD = 8  # pixels of the portrait: anything broader stays in the stills' colours


@dataclass(frozen=True)
class FaceOnMesh:
    """A performer's face, in the mesh's units."""

    centre: Vector3
    normal: Vector3
    height: float
    confidence: float
    roll: float  # degrees, in a picture whose top is the take's up


def restore_performers(
    scene: Scene, up: Sequence[float], options: CaptureOptions
) -> tuple[Scene, int]:
    """The scene, whose atlases are finished, with each face restored; and how many there were.

    The restorer gives its mean estimate. That has no random part and follows the frame's own
    expression, so it is steady from frame to frame though the UVs change.
    """
    pages = [to_float(page) for page in scene.pages]
    faces = find_faces_on_mesh(scene, pages, np.array(up), options)
    views = [_change(scene, pages, face, np.array(up), options) for face in faces]
    if not views:
        return scene, 0
    atlases = []
    for index, (atlas, page) in enumerate(zip(scene.atlases, pages, strict=True)):
        texels = map_texels(scene.mesh, page.shape[1], len(page), index)
        baked = bake(scene.mesh, views, texels)
        changed = add_change(page, baked.colour, baked.weight / np.float32(25), texels)
        atlases.append(replace(atlas, rgb=to_depth(changed, atlas.rgb.dtype)))
    return replace(scene, atlases=atlases), len(faces)


def find_faces_on_mesh(
    scene: Scene, pages: list[RgbFloat], up: Vector3, options: CaptureOptions
) -> list[FaceOnMesh]:
    """Every face that the detector finds from two or more directions round the mesh."""
    sightings = []
    for step in range(_DIRECTIONS):
        camera = orbit_camera(scene.mesh, up, 360 * step / _DIRECTIONS, _SEARCH_SIZE)
        picture = to_uint8(
            render(scene.mesh, pages, camera, supersample=2, background=_BACKDROP)[0]
        )
        raster = rasterise(scene.mesh, camera)
        points = raster.interpolate(scene.mesh.vertices, scene.mesh.triangles)
        for found in detect_faces(picture, replace(options, quality="fast")):
            x, y, width, height = found.box
            box = np.s_[max(0, round(y)) : round(y + height), max(0, round(x)) : round(x + width)]
            if (hit := raster.covered[box]).size and hit.mean() > 0.5:
                size = height * float(np.median(raster.depth[box][hit])) / camera.focal
                centre = np.median(points[box][hit], axis=0).astype(np.float64)
                sightings.append(
                    FaceOnMesh(centre, -camera.R[2], size, found.confidence, found.roll)
                )
    return _merged(sightings)


def _merged(sightings: list[FaceOnMesh]) -> list[FaceOnMesh]:
    """A face looks along the mean of the directions that it is seen from."""
    faces, left = [], sorted(sightings, key=lambda face: -face.confidence)
    while left:
        near = [np.linalg.norm(face.centre - left[0].centre) < left[0].height for face in left]
        same = [face for face, is_near in zip(left, near, strict=True) if is_near]
        left = [face for face, is_near in zip(left, near, strict=True) if not is_near]
        weights = [face.confidence**4 for face in same]
        normal = np.average([face.normal for face in same], axis=0, weights=weights)
        if len(same) > 1 and np.linalg.norm(normal) > 0.3:
            centre = np.average([face.centre for face in same], axis=0, weights=weights)
            height = float(np.average([face.height for face in same], weights=weights))
            faces.append(
                replace(
                    same[0], centre=centre, normal=normal / np.linalg.norm(normal), height=height
                )
            )
    return faces


def portrait_camera(face: FaceOnMesh, up: Vector3) -> Camera:
    """The camera that frames a face as the restorer expects."""
    eye, size = face.centre + _DISTANCE * face.height * face.normal, PORTRAIT_SIZE
    return look_at(
        eye, face.centre, up=up, width=size, height=size, focal=size * _DISTANCE / CROP_PER_FACE
    )


def _face_pixels(scene: Scene, face: FaceOnMesh, scale: int) -> float:
    """How tall the face is in the take's own atlas or frames, whichever is finer."""
    mesh = scene.mesh
    assert mesh.uv_triangles is not None
    distance = np.linalg.norm(mesh.vertices[mesh.triangles[:, 0]] - face.centre, axis=1)
    near = distance <= max(face.height / 2, distance.min())
    part = replace(
        mesh,
        triangles=mesh.triangles[near],
        uv_triangles=mesh.uv_triangles[near],
        pages=None if mesh.pages is None else mesh.pages[near],
    )
    finest = scale * texel_size(part, scene.pages)
    return face.height / (min(finest, pixel_size(mesh, scene.views)) if scene.views else finest)


def _change(
    scene: Scene, pages: list[RgbFloat], face: FaceOnMesh, up: Vector3, options: CaptureOptions
) -> View:
    """What the restorer adds to a portrait that has only as many pixels as the take holds."""
    camera = portrait_camera(face, up)
    picture, alpha = render(scene.mesh, pages, camera, supersample=2, background=_BACKDROP)
    side = int(np.clip(CROP_PER_FACE * _face_pixels(scene, face, options.scale), 24, PORTRAIT_SIZE))
    faithful = PortraitOptions(
        quality=options.quality,
        models=options.models,
        device=options.device,
        restorer=options.restorer,
        fidelity=1,
    )
    height = side / CROP_PER_FACE
    box = (side - height) / 2, (side - height) / 2, height, height
    small = resize(picture, side, side)
    crop = FaceCrop.around(small, Window(0, 0, side), box, (side, side), faithful, face.roll)
    portrait = to_float(restorer_for(faithful)(crop, 1)[0])
    change = resize(portrait, PORTRAIT_SIZE, PORTRAIT_SIZE) - picture
    change -= masked_blur(change, alpha > 0.99, _BROAD)
    return View(change * feathered(PORTRAIT_SIZE)[..., None] ** 2, camera)
