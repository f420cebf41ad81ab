"""Filming a textured sequence into a take on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from closeup.arrays import Rgb, Rgb8, Vector3
from closeup.capture.colour.table import apply_table, tabulate
from closeup.capture.scene import cut_to
from closeup.capture.simulate.flaws import misshapen, narrowed, roughened
from closeup.capture.simulate.optics import Sensor, film
from closeup.capture.simulate.pose import repose
from closeup.capture.texture.retexture import Retexturer
from closeup.formats.calibration.native import encode_cameras
from closeup.formats.obj_write import encode_obj
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera, look_at
from closeup.geometry.fill import pad_gutters
from closeup.geometry.mesh import Mesh
from closeup.geometry.orbit import find_up, orbit_camera
from closeup.geometry.rasterise import rasterise_uvs
from closeup.imaging.filters import blur
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import bicubic
from closeup.jobs.atomic import save_bytes, save_picture

Textured = tuple[Mesh, Rgb8]


@dataclass(frozen=True, kw_only=True)
class Studio:
    """A ring of cameras, and a photographer."""

    cameras: int = 8
    width: int = 1920
    height: int = 1080
    performer_pixels: int = 900
    softness: float = 0.5
    """The sigma of the cameras' blur, in pixels."""
    misalignment: float = 0.0
    """The RMS error of the calibration that the take states, in pixels."""
    mesh_error: float = 0.0
    """The RMS error of the take's meshes, as a share of the performer's height: 0.006 is 1 cm."""
    gloss: float = 0.0
    """The brightness of highlights, from 0 to 1. Each camera sees them in other places."""
    masks: bool = False
    mask_error: float = 0.0
    """How far the masks' edges stray, in pixels."""
    gamut: float = 1.0
    """The share of the performer's colours and brightness that is left. Under 1, most of the
    colour cube is never seen."""
    own_atlas: Literal["halved", "baked", "blotchy"] = "baked"
    """The take's atlases are half the true ones' size: the truth through the mean sensor, a plain
    blend of the raw frames, or that blend blurred and stained."""
    still_angles: Sequence[float] = tuple(range(10, 360, 45))
    still_pixels: int = 1800
    side_light: float = 0.0
    """How far the stills' light strays from the take's, as a share of the brightness."""
    seed: int = 0


@dataclass(frozen=True)
class Truth:
    """The side that each camera and still shows, in degrees round the performer, by name."""

    camera_angles: dict[str, float]
    still_angles: dict[str, float]


def simulate_take(
    folder: Path, sequence: Sequence[Textured], studio: Studio, posed: Textured | None = None
) -> Truth:
    """Write a take. The stills show `posed`, or else the last frame bent into another pose."""
    random = np.random.default_rng(studio.seed)
    up = find_up(sequence[0][0])
    angles = {f"cam{i:02d}": 360 * i / studio.cameras for i in range(studio.cameras)}
    cameras = [_camera(sequence[0][0], up, studio, *placed, random) for placed in angles.items()]
    mean_sensor = Sensor.draw(random)
    sensors = [mean_sensor.sibling(random) for _ in cameras]
    errors = random.normal(0, studio.misalignment / np.sqrt(2), (len(cameras), 2))
    stated = [c.cropped(x, y, c.width, c.height) for c, (x, y) in zip(cameras, errors, strict=True)]
    if cameras:
        save_bytes(folder / "cameras.json", encode_cameras(stated))
    backdrop = np.full((studio.height, studio.width, 3), (70, 140, 90), np.uint8)
    for number, (true_mesh, atlas) in enumerate(sequence):
        views, atlas = [], narrowed(atlas, studio.gamut)
        mesh = misshapen(true_mesh, studio.mesh_error * np.ptp(true_mesh.vertices @ up), random)
        for camera, sensor, known in zip(cameras, sensors, stated, strict=True):
            settings: dict = {"sensor": sensor, "softness": studio.softness, "noise": 1.5}
            picture, mask = film(
                true_mesh, atlas, camera, backdrop, random, gloss=studio.gloss, **settings
            )
            mask = roughened(mask, studio.mask_error, random)
            _save_jpeg(folder / "frames" / camera.name / f"{number:04d}.jpg", picture)
            if studio.masks:
                save_picture(folder / "masks" / camera.name / f"{number:04d}.png", mask)
            views.append(
                cut_to(mesh, View(picture, known, mask if studio.masks else None), margin=8)
            )
        own = _own_atlas(mesh, apply_table(tabulate(mean_sensor), atlas), views, studio, random)
        for name, content in encode_obj(f"mesh-f{number:04d}.obj", mesh, own).items():
            save_bytes(folder / "meshes" / name, content)
    posed = posed or (repose(sequence[-1][0], up), sequence[-1][1])
    return Truth(angles, _shoot_stills(folder / "stills", posed, up, studio, random))


def _camera(
    mesh: Mesh, up: Vector3, studio: Studio, name: str, angle: float, random: np.random.Generator
) -> Camera:
    tall = np.ptp(mesh.vertices @ up)
    middle = (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    outward = -orbit_camera(mesh, up, angle, 1).R[2]
    eye = middle + tall * (2 * outward + random.uniform(-0.15, 0.5) * up)
    size = {"width": studio.width, "height": studio.height}
    camera = look_at(eye, middle, up=up, focal=1.92 * studio.performer_pixels, name=name, **size)
    return replace(camera, distortion=random.normal((-0.12, 0.03, 0, 0), (0.03, 0.01, 1e-3, 1e-3)))


def _own_atlas(
    mesh: Mesh, dull: Rgb, views: list[View], studio: Studio, random: np.random.Generator
) -> Rgb8:
    height, width = dull.shape[:2]
    padded = pad_gutters(dull, rasterise_uvs(mesh, width, height).covered)
    atlas = to_float(bicubic(padded, width // 2, height // 2))
    if views and studio.own_atlas != "halved":
        atlas = Retexturer(mesh, [atlas]).plain_blend(views, [blur(atlas, 1.5)])[0]
    if studio.own_atlas == "blotchy":
        cells = random.normal(1, 0.06, (20, 20, 1)) + random.normal(0, 0.025, (20, 20, 3))
        atlas = blur(atlas, 1.2) * cv2.resize(
            cells, atlas.shape[1::-1], interpolation=cv2.INTER_CUBIC
        )
    return to_uint8(atlas)


def _shoot_stills(
    folder: Path, posed: Textured, up: Vector3, studio: Studio, random: np.random.Generator
) -> dict[str, float]:
    mesh, atlas = posed[0], narrowed(posed[1], studio.gamut)
    size = round(1.15 * studio.still_pixels)
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    backdrop = to_uint8((0.74 - 0.05 * y - 0.05 * x * x)[..., None] * (0.94, 1.0, 0.96))
    angles = {}
    for index, angle in enumerate(random.permutation(studio.still_angles)):
        camera = orbit_camera(mesh, up, angle, size)
        picture, _ = film(mesh, atlas, camera, backdrop, random)
        if studio.side_light:
            light = 1 + studio.side_light * (
                random.normal(0, 0.3) + 4 * np.clip(x, -0.3, 0.3) - y / 2
            )
            picture = to_uint8(to_float(picture) * light[..., None].astype(np.float32))
        name = f"still-{index:02d}.jpg"
        _save_jpeg(folder / name, picture)
        angles[name] = float(angle)
    return angles


def _save_jpeg(path: Path, rgb: Rgb8) -> None:
    """As cameras do, with colour at half the size."""
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
    save_bytes(path, encoded.tobytes())
