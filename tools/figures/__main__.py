"""Render dressed figures with true masks, from which the parser learns to find a person.

    python tools/figures faces_sharp.pack --cloth photos/clothing_* -o figures.pack

Frontal portraits with head labels give the faces. It needs `anny`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from body import Body
from outfit import Layer, Outfit, waves

from closeup.face.regions import Region
from closeup.geometry.camera import look_at
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.imaging.pictures import read_picture, to_uint8
from closeup.imaging.resample import shrink_to_fit
from closeup.training.data import codec
from closeup.training.data.pack import read_pack, write_pack
from closeup.training.data.photos import Photo, PhotoLabel, encode_regions

PIXELS_A_DECIMETRE = 24
REGIONS = np.uint8([Region.SKIN, Region.HAIR, Region.CLOTHES, Region.CLOTHES, Region.CLOTHES])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--cloth", type=Path, nargs="+", required=True)
    parser.add_argument("--count", type=int, default=2000)
    arguments = parser.parse_args()
    photos = [photo for pack in arguments.packs for photo in read_pack(pack) if not photo.held_out]
    cloths = [shrink_to_fit(to_uint8(read_picture(path).rgb), 384) for path in arguments.cloth]
    sitters = [
        photo for photo in photos if photo.label.head and abs(photo.label.head.angles[0]) < 20
    ]
    body, figures = Body(), []
    for number in range(arguments.count):
        rng = np.random.default_rng(number)
        sitter = sitters[rng.integers(len(sitters))]
        outfit = Outfit(cloths, (sitter.pixels(), sitter.label.faces[0].keypoints), rng)
        rgb, regions = draw(body, outfit, rng)
        label = PhotoLabel(f"figure-{number}", *regions.shape[::-1], faces=[])
        label = replace(label, regions=encode_regions(regions, regions))
        figures.append(Photo(label, codec.encode(rgb, step=6)))
    write_pack(arguments.out, figures)


def draw(body, outfit, rng):
    """A figure on black, cut to its box, and its regions."""
    mesh, rest, fixed = dressed(body, outfit, rng)
    used = mesh.vertices[mesh.triangles[::7, 0]]
    middle, distance = (used.min(axis=0) + used.max(axis=0)) / 2, rng.uniform(25, 70)
    around = rng.normal(0, 0.7) if rng.random() < 0.3 else rng.uniform(0, 2 * np.pi)
    eye = middle + distance * np.array([np.sin(around), rng.normal(0.1, 0.15), np.cos(around)])
    camera = look_at(eye, middle, width=1, height=1, focal=PIXELS_A_DECIMETRE * distance)
    corners = camera.project(used)
    low, size = np.floor(corners.min(axis=0)) - 8, np.ptp(corners, axis=0) + 17
    camera = camera.cropped(*low.astype(int).tolist(), *size.astype(int).tolist())
    raster = rasterise(mesh, camera)
    on = raster.covered
    values = raster.interpolate(np.c_[rest, mesh.normals @ camera.R.T], mesh.triangles)[on]
    points, normals = values[:, :3], values[:, 3:]
    layer = np.where(
        fixed[raster.triangle[on]] < 0, outfit.layers(points), fixed[raster.triangle[on]]
    )
    rgb, regions = np.zeros((*on.shape, 3), np.float32), np.zeros(on.shape, np.uint8)
    light = lighting(points, normals, raster, layer, rng)
    rgb[on], regions[on] = outfit.colours(points, layer) * light, REGIONS[layer]
    return to_uint8(rgb), regions


def dressed(body, outfit, rng):
    """The posed mesh, its vertices at rest, and each triangle's layer if it is not the body's."""
    bare = body.shaped(rng)
    pieces = [(body.pieces["body"], -1)]
    for name, worn, layer, end in (
        ("skirt", outfit.skirt, Layer.BOTTOM, rng.uniform(-6.5, -1.5)),
        ("hair", outfit.long_hair, Layer.HAIR, rng.uniform(3.5, 6.5)),
    ):
        _, y, z = body.rest[body.pieces[name]].mean(axis=1).T
        pieces.append((body.pieces[name][worn & (y > end) & ((z < 0.9) | (y < 2))], layer))
    triangles = np.concatenate([piece for piece, _ in pieces]).astype(np.int32)
    fixed = np.concatenate([np.full(len(piece), layer) for piece, layer in pieces])
    smooth, thickness = body.smoothed(bare), outfit.thickness(body.rest)[:, None]
    cloth = smooth + (thickness + 0.05) * Mesh(smooth, triangles).normals
    vertices, rest = body.posed(np.where(thickness > 0, cloth, bare), bare, rng), body.rest
    if rng.random() < 0.15:  # a ball in one hand
        hand = vertices[rest[:13380, 0].argsort()[rng.choice([200, -200])]]
        ball = _sphere()
        triangles = np.concatenate([triangles, ball.triangles + len(vertices)])
        fixed = np.concatenate([fixed, np.full(len(ball.triangles), Layer.SHOES)])
        place = hand + rng.normal(0, 0.6, 3) + rng.uniform(0.6, 1.3) * ball.vertices
        vertices, rest = np.r_[vertices, place], np.r_[rest, ball.vertices - (0, 7.5, 0)]
    return Mesh(vertices, triangles), rest, fixed


def lighting(points, normals, raster, layer, rng):
    """Two lamps and a fill, with folds in the cloth and shade in the hollows."""
    folds = np.stack([waves(points, rng.uniform(1.5, 5), rng) for _ in range(2)], axis=1)
    normals = normals * -np.sign(normals[:, 2:])  # A skirt's inside faces the camera too.
    normals[:, :2] += rng.uniform(0, 0.35) * folds * (layer != Layer.SKIN)[:, None]
    lamps = rng.normal((0, -0.5, -0.6), 0.55, (2, 3))
    lamps /= np.linalg.norm(lamps, axis=1, keepdims=True)
    direct = (normals @ lamps.T).clip(0) @ (rng.normal(1, 0.05, (2, 3)) * [[0.85], [0.45]])
    on = raster.covered
    depth = np.where(on, raster.depth, 0).astype(np.float32)
    near = cv2.blur(depth, (21, 21))[on] / cv2.blur(on.astype(np.float32), (21, 21))[on]
    shade = 1 - rng.uniform(0, 0.9) * (depth[on] - near).clip(0, 0.7)
    return (1 + rng.uniform(0.2, 0.9) * (direct - 1)).clip(0.02) ** 0.7 * 1.15 * shade[:, None]


def _sphere():
    down, around = np.mgrid[0 : np.pi : 16j, 0 : 2 * np.pi : 32j].reshape(2, -1)
    points = np.c_[np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)]
    corner = np.arange(16 * 32).reshape(16, 32)[:-1, :-1].reshape(-1, 1)
    return Mesh(points, np.add(corner, [0, 32, 33, 0, 33, 1]).reshape(-1, 3).astype(np.int32))


if __name__ == "__main__":
    main()
