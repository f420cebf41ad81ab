"""The scanned heads, each turned to face +Z in metres, with seven model-labelled points."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from benchmarks.faces.shared import SEVEN
from benchmarks.size import sized
from closeup import CommonOptions, find_faces
from closeup.face.morphable.encoder import Reconstructor
from closeup.formats.meshes import read_mesh
from closeup.geometry.camera import Camera, look_at
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import render
from closeup.imaging.pictures import read_picture, to_uint8
from closeup.training.head.register import similarity

SIZE = 384
ACROSS = 0.27  # metres
_DISTANCE = 2.0
_MASKS = "fran", "james"  # open at the back
# The file, metres in one of its units, which way is up, and whether a body is under the head.
_TEXTURED = {
    "fran": ("heads/fran/fran.obj", 1, (0, 1, 0), False),
    "james": ("heads/james/james.obj", 0.001, (0, 1, 0), False),
    "lee": ("heads/lee_perry_smith/head_triangulated.obj", 1, (0, 1, 0), False),
    "basketball": ("takes/basketball/basketball_player_00000001.obj", 0.001, (0, 1, 0), True),
    "liam": ("takes/liam/00000.obj", 0.001, (0, 1, 0), True),
    "mei": ("takes/mei/rp_mei_posed_001_30k.obj", 0.01, (0, 0, 1), True),
}


@dataclass(frozen=True)
class Scan:
    name: str
    of_body: bool
    seven: np.ndarray  # (7, 3)
    face: np.ndarray  # the points that are measured from
    pictures: list[np.ndarray]  # sharp, from the front and from about 30 degrees


def load_scans(data):
    reconstructor = Reconstructor(CommonOptions())
    scans = [_emily(data / "heads/emily", reconstructor)]
    return scans + [
        _textured(name, data, reconstructor) for name in sized(_TEXTURED, tiny=["liam"])
    ]


def _textured(name, data, reconstructor):
    path, unit, up, of_body = _TEXTURED[name]
    file = read_mesh(data / path)
    mesh, atlas = replace(file.mesh, vertices=file.mesh.vertices * unit), file.read_atlases()[0].rgb

    def shoot(camera):
        return to_uint8(render(mesh, atlas, camera, supersample=2, background=128)[0] / 255)

    up = np.array(up, float)
    heights = mesh.vertices @ up
    top = mesh.vertices[heights > heights.max() - (0.25 if of_body else 0.35)]
    middle, ring = np.median(top, axis=0), np.cross(up, (1, 0, 0))
    around = [np.cos(a) * ring + np.sin(a) * np.array([1, 0, 0]) for a in np.arange(12) * np.pi / 6]
    # A scan of the face alone also shows a face from inside.
    outside = [way for way in around if name not in _MASKS or way @ _bulge(mesh) > 0]
    camera = _most_frontal(
        [_camera(middle, way, up, 0.55) for way in outside], shoot, reconstructor
    )
    for _ in range(2):
        seven = _seven_points(mesh, camera, shoot(camera), reconstructor)
        linear, shift = similarity(_model_seven(reconstructor), seven)
        right, up, forward = linear / np.linalg.norm(linear[0])
        middle = np.array([0, 0.015, 0.04]) @ linear + shift
        camera = _camera(middle, forward, up, ACROSS)
    turned = _camera(middle, np.sqrt(0.75) * forward + 0.5 * right, up, ACROSS)
    return _scan(name, of_body, mesh, reconstructor, seven, [shoot(camera), shoot(turned)])


def _emily(folder, reconstructor):
    """She has no texture, but path-traced views; the two nearest 0 and 30 degrees are used."""
    mesh = read_mesh(folder / "head_world.ply").mesh
    mesh = Mesh(mesh.vertices / 100, mesh.triangles)
    views = []
    for view in json.loads((folder / "cameras.json").read_bytes()):
        K, R, t = (np.array(view[key]) for key in "KRt")
        camera, rgb = (
            Camera(view["width"], view["height"], K, R, t / 100),
            read_picture(folder / view["image"]).rgb,
        )
        x, y, depth = camera.project_with_depth(mesh.vertices.mean(axis=0)[None])[0]
        side = round(ACROSS * camera.focal / depth)
        left, top = round(x - side / 2), round(y - side / 2)
        crop = np.pad(rgb, [(side, side)] * 2 + [(0, 0)], "edge")[top + side :, left + side :][
            :side, :side
        ]
        crop = cv2.resize(crop, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
        yaw = abs(_read(crop, reconstructor).guess.angles[0]) if find_faces(crop) else 180
        views.append((yaw, camera.cropped(left, top, side, side).resized(SIZE, SIZE), crop))
    (_, camera, front), (*_, turned) = (
        min(views, key=lambda v: abs(v[0] - yaw)) for yaw in (0, 30)
    )
    return _scan(
        "emily",
        False,
        mesh,
        reconstructor,
        _seven_points(mesh, camera, front, reconstructor),
        [front, turned],
    )


def _bulge(mesh):
    """From the middle of a mask's rim towards its nose."""
    normal = mesh.area_vectors.sum(axis=0)
    outward = np.sum(mesh.normals * (mesh.vertices - mesh.vertices.mean(axis=0)))
    return normal * np.sign(outward)


def _camera(target, way, up, across):
    focal = SIZE * _DISTANCE / across
    return look_at(target + _DISTANCE * way, target, width=SIZE, height=SIZE, focal=focal, up=up)


def _read(picture, reconstructor):
    return reconstructor.find(picture, max(find_faces(picture), key=lambda f: f.confidence).box)


def _most_frontal(cameras: list[Camera], shoot: Callable, reconstructor):
    def merit(camera):
        if not (faces := find_faces(picture := shoot(camera))):
            return -np.inf
        return (
            max(f.confidence for f in faces)
            - abs(_read(picture, reconstructor).guess.angles[0]) / 90
        )

    return max(cameras, key=merit)


def _model_seven(reconstructor):
    return reconstructor.model.landmarks.mean[SEVEN]


def _seven_points(mesh, camera, picture, reconstructor):
    """Only a starting point for ICP, and the same for every method."""
    raster = rasterise(mesh, camera)
    surface = raster.interpolate(mesh.vertices, mesh.triangles)
    x, y = _read(picture, reconstructor).points[SEVEN].round().astype(int).T
    return surface[y, x].astype(float)


def _scan(name, of_body, mesh, reconstructor, seven, pictures):
    """The face is what is seen from the front within 85 mm of the middle of the seven points.

    The openings of the eyes are left out, since some of the meshes have no eyeballs.
    """
    linear, _ = similarity(_model_seven(reconstructor), seven)
    right, up, forward = linear / np.linalg.norm(linear[0])
    raster = rasterise(mesh, _camera(seven.mean(axis=0), forward, up, ACROSS))
    points = raster.interpolate(mesh.vertices, mesh.triangles)[::4, ::4][raster.covered[::4, ::4]]
    kept = np.linalg.norm(points - seven.mean(axis=0), axis=1) < 0.085
    for eye in (seven[:2].mean(axis=0), seven[2:4].mean(axis=0)):
        kept &= np.hypot((points - eye) @ right / 0.017, (points - eye) @ up / 0.008) > 1
    return Scan(name, of_body, seven, points[kept].astype(float), pictures)
