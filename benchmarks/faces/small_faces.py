"""Whether the portraits and heads of small faces in real sports photos look like people."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.faces.shared import arguments, table
from benchmarks.size import sized
from closeup import FaceOptions, face_files, read_picture, write_picture

BOXES = Path(__file__).with_name("small_faces.csv")
"""Model-labelled: YuNet's faces of 12 to 32 px in `test/sports`, at a score of 0.75 or more."""
_TILE, _ACROSS = 160, 10


def make(data, out, models, most):
    """Run the face job on each box, with whichever Closeup this Python imports."""
    with BOXES.open(encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    rows = sized(rows[:most], tiny=[["scene.jpg", 44, 15, 23, 30]])
    for number, (photo, *box) in enumerate(rows):
        options = FaceOptions(box=tuple(map(float, box)), models=models)
        face_files(data / "test/sports" / photo, out / f"{number:03d}", options)


def pictures(folder):
    """The input, the portrait and the head of one face, and the last two's landmarks."""
    from closeup.face.crop import Window, moved
    from closeup.face.morphable.model import load_head_model

    (entry,) = json.loads((folder.parent / "faces.json").read_bytes())["faces"]
    small, portrait = (read_picture(folder / f"{name}.png").rgb for name in ("input", "restored"))
    from_photo = Window(*entry["crop"][:3]).from_photo(len(portrait))
    model = load_head_model()
    identity = np.array(json.loads((folder / "parameters.json").read_bytes())["identity"])
    at_rest = model.landmarks.points(identity, np.zeros(len(model.expression)))[:68]
    head, camera = render_at_rest(folder / "head.glb")
    marks = moved(np.array(entry["landmarks"]), from_photo), camera.project(at_rest)
    return small, portrait, head, *marks


def render_at_rest(path):
    """A GLB's base colours from the front under a soft lamp, and the camera."""
    from closeup.geometry.camera import look_at
    from closeup.geometry.mesh import Mesh
    from closeup.geometry.rasterise import rasterise
    from closeup.geometry.render import look_up
    from closeup.imaging.resample import resize

    camera = look_at((0, 0.01, 2.5), (0, 0.01, 0), width=256, height=256, focal=2100)
    picture, nearest = np.zeros((512, 512, 3), np.float32), np.full((512, 512), np.inf)
    for part in trimesh.load_scene(path, process=False).dump():  # it ignores morph targets
        mesh = Mesh(part.vertices, np.int32(part.faces), part.visual.uv, np.int32(part.faces))
        raster = rasterise(mesh, camera.scaled(2))
        texture = np.array(part.visual.material.baseColorTexture.convert("RGB"))
        lamp = 0.55 + 0.5 * np.maximum(part.vertex_normals @ (0, 0.34, 0.94), 0)  # linear light
        light = raster.interpolate(lamp[:, None] ** (1 / 2.2), mesh.triangles)
        front = raster.depth < nearest
        picture[front] = (look_up(mesh, texture, raster) * light)[front]
        nearest = np.minimum(nearest, raster.depth)
    return resize(picture, 256, 256).round().clip(0, 255).astype(np.uint8), camera


def sheet(rows):
    """Lists of pictures, one above the other, in blocks of ten columns."""
    from closeup.imaging.resample import bicubic

    blank = [np.zeros((_TILE, _TILE, 3), np.uint8)] * _ACROSS
    tiles = [[bicubic(picture, _TILE, _TILE) for picture in row] + blank for row in rows]
    starts = range(0, len(rows[0]), _ACROSS)
    return np.vstack([np.hstack(row[n : n + _ACROSS]) for n in starts for row in tiles])


def measure(data, runs, sheets):
    from benchmarks.faces.judges import crop_features, face_crop, strangeness, true_landmarks
    from closeup.imaging.resample import bicubic

    sharp = [read_picture(path).rgb for path in sorted(data.glob("test/ffhq/*.png"))]
    real = crop_features([face_crop(face, true_landmarks(face)) for face in sharp])

    def score(faces, landmarks):
        crops = list(map(face_crop, faces, landmarks, strict=True))
        return strangeness(crop_features(crops), real).mean()

    scores, shown = {}, []
    for name, folder in runs.items():
        made = map(pictures, sorted(folder.glob("*/*/face-00")))
        small, portraits, heads, on_portraits, on_heads = zip(*made, strict=True)
        scores[name] = score(portraits, on_portraits), score(heads, on_heads)
        shown.append((portraits, heads))
    rows = [[name, *(f"{each:.2f}" for each in pair)] for name, pair in scores.items()]
    rows.insert(
        0, ["Bicubic", f"{score([bicubic(s, 256, 256) for s in small], on_portraits):.2f}", ""]
    )
    if len(scores) == 2:
        rows.append(["Ratio", *(f"{each:.2f}" for each in np.divide(*reversed(scores.values())))])
    table([f"Strangeness, {len(small)} faces", "Portraits", "Heads"], rows)
    if sheets:
        write_picture(sheets, sheet([small, *(run[kind] for kind in (0, 1) for run in shown)]))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--beside", type=Path, help="the `src` folder of another version")
    parser.add_argument("--sheet", type=Path, help="a picture to write, of all the results")
    parser.add_argument("--most", type=int, help="only the first so many faces")
    parser.add_argument("--make", type=Path, help="only run the face job, into this folder")
    args = parser.parse_args()
    if args.make:
        return make(args.data, args.make, args.models, args.most)
    with tempfile.TemporaryDirectory() as folder:
        runs = {"Closeup": Path(folder, "ours")}
        if args.beside:
            runs = {"The other version": Path(folder, "other")} | runs
            words = [args.data, "--make", runs["The other version"]]
            words += ["--most", str(args.most)] if args.most else []
            environment = os.environ | {"PYTHONPATH": str(args.beside)}
            subprocess.run(
                [sys.executable, "-m", __spec__.name, *words], env=environment, check=True
            )
        make(args.data, runs["Closeup"], args.models, args.most)
        measure(args.data, runs, args.sheet)


if __name__ == "__main__":
    main()
