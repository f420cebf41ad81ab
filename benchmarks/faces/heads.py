"""Whether `head.glb` can be lit and animated: eye whites, lids, the neck, and light left in it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.faces.judges import identity_features
from benchmarks.faces.shared import arguments, table
from benchmarks.size import sized
from closeup import read_mesh, read_picture, write_picture
from closeup.face.appearance.atlas import COARSE, atlas_layout, blurred, resized
from closeup.face.appearance.eyes import IRIS_RADIUS
from closeup.face.morphable.model import Part, load_head_model
from closeup.face.morphable.pose import HeadFit, rotation
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import look_up
from closeup.imaging.filters import grey

DARKEST = sized(("137", "061", "042"), tiny=("137",))
PALEST = sized(("090", "083", "112"), tiny=("090",))
"""London's sitters, by the median level of their cheeks. The albedo prior leaves them out."""
MODEL = load_head_model()
_POSES = (0, {}), (-20, {"eyeBlinkLeft": 1, "eyeBlinkRight": 1}), (20, {"jawOpen": 0.7}), (70, {})


def in_shadow(photo):
    """With a hard shadow, two stops deep, from one temple across the nose to the other jaw."""
    y, x = np.indices(photo.shape[:2]) / len(photo) - 0.5
    shade = np.clip(0.5 + (x - 0.5 * y) / 0.015, 0, 1)
    return (photo * (1 - shade * (1 - 0.25 ** (1 / 2.2)))[..., None]).round().astype(np.uint8)


def make(data, folder, models, source):
    """The face folders of each sitter, as photographed and in shadow."""
    for sitter in DARKEST + PALEST:
        photo = read_picture(data / f"train/faces_sharp/london/{sitter}_neutral_front.webp").rgb
        write_picture(folder / f"{sitter}.png", photo)
        write_picture(folder / f"{sitter}-shadow.png", in_shadow(photo))
    words = [*folder.glob("*.png"), "-o", folder / "out", "--aligned", "--samples", "1"]
    words += ["--models", models] if models else []
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    subprocess.run([sys.executable, "-m", "closeup", "face", *words], env=environment, check=True)
    return {path.parent.name: Head(path) for path in folder.glob("out/*/face-00")}


class Head:
    """A face folder's shape, with the base colour of its GLB."""

    def __init__(self, folder):
        self.identity = np.array(json.loads((folder / "parameters.json").read_bytes())["identity"])
        self.atlas = read_mesh(folder / "head.glb").read_atlases()[0].rgb
        self.photo = read_picture(folder / "input.png").rgb
        self.level = resized(grey(self.atlas).astype(np.float32), COARSE)

    def render(self, yaw=0, weights=None):
        """Under a soft lamp at the camera; with the raster."""
        expression = np.array([(weights or {}).get(name, 0) for name in MODEL.expression_names])
        mesh, view = MODEL.mesh(MODEL.points(self.identity, expression)), rotation(yaw)
        centre = np.array([256 - 60 * view[0, 2], 290])
        raster = rasterise(mesh, HeadFit(None, None, view, 1900, centre).camera(512, 576))
        lamp = 0.55 + 0.5 * np.maximum(mesh.normals @ view.T @ (0, 0.34, 0.94), 0)
        light = raster.interpolate(lamp[:, None] ** (1 / 2.2), mesh.triangles)
        return (look_up(mesh, self.atlas, raster) * light).clip(0, 255), raster

    def whites(self):
        picture, raster = self.render()
        places = raster.interpolate(MODEL.regions.eye_coordinates, MODEL.triangles)
        on_eyes = raster.covered & (MODEL.parts[raster.triangle] == Part.EYE)
        return np.median(grey(picture)[on_eyes & (np.linalg.norm(places, axis=2) > IRIS_RADIUS)])

    def identity_distance(self):
        pictures = [self.photo, cv2.resize(self.render()[0][20:532].astype(np.uint8), (256, 256))]
        return np.linalg.norm(np.subtract(*identity_features(pictures, pictures)))

    def against_cheeks(self, region):
        layout = atlas_layout(MODEL)
        cheeks = (layout.bare * layout.face * (1 - layout.scalp) > 0.9) & layout.skin
        return np.median(self.level[region & layout.skin]) / np.median(self.level[cheeks])

    def shadow_against(self, even):
        """The RMS of the log of the two base colours' ratio over the face, less its mean."""
        layout = atlas_layout(MODEL)
        face = (layout.face * (1 - layout.scalp) * (1 - layout.neck) > 0.9) & layout.skin
        return np.std(np.log(blurred(self.level + 1, 1) / blurred(even.level + 1, 1))[face])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--source", type=Path, help="the `src` folder of a version to measure")
    parser.add_argument("--sheet", type=Path, help="a picture to write, of the heads in motion")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        heads = make(args.data, Path(folder), args.models, args.source)
    layout, rows = atlas_layout(MODEL), []
    lids = (layout.upper_lids > 0.5) & (layout.lid_distance > 0.003)
    measures = {
        "Eye whites, level": lambda name: heads[name].whites(),
        "Shut lids over cheeks": lambda name: heads[name].against_cheeks(lids),
        "Neck over cheeks": lambda name: heads[name].against_cheeks(layout.neck > 0.9),
        "Identity distance": lambda name: heads[name].identity_distance(),
        "Shadow left in": lambda name: heads[f"{name}-shadow"].shadow_against(heads[name]),
    }
    for title, measure in measures.items():
        dark, pale = (np.mean(list(map(measure, group))) for group in (DARKEST, PALEST))
        rows.append([title, f"{dark:.3g}", f"{pale:.3g}", f"{dark / pale:.2f}"])
    table(["", "Darkest", "Palest", "Ratio"], rows)
    if args.sheet:
        tiles = [
            [heads[name].render(*pose)[0] for pose in _POSES]
            + [heads[f"{name}-shadow"].render()[0]]
            for name in DARKEST + PALEST
        ]
        whole = np.vstack([np.hstack(row) for row in tiles]).astype(np.uint8)
        write_picture(args.sheet, cv2.resize(whole, None, None, 0.5, 0.5, cv2.INTER_AREA))


if __name__ == "__main__":
    main()
