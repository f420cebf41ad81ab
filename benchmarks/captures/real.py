"""Real cameras: each method predicts cameras that it was not given."""

import json
import os
import resource
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.captures.takes import parser
from benchmarks.size import sized
from closeup import read_mesh, write_picture
from closeup.capture.colour.soundness import is_sound
from closeup.capture.scene import cut_to
from closeup.capture.scoring.prediction import Prediction
from closeup.capture.take.listing import find_take
from closeup.capture.take.load import read_view
from closeup.capture.texture.consensus import fitting_retexturer
from closeup.formats.calibration.native import encode_cameras
from closeup.formats.cube import read_cube
from closeup.formats.obj_write import encode_obj
from closeup.geometry.unwrap import unwrap
from closeup.imaging.measure import ciede2000
from closeup.imaging.pictures import to_float, to_uint8

LEFT_OUT = {"tsinghua": (3, 10, 16), "castle": (2, 5, 8), "york": (1,), "utrecht": (0,)}
BLEND = "Plain blend"


class RealTake:
    """A take split into the cameras that are given and those that judge."""

    def __init__(self, args, name):
        self.take, self.work = find_take(args.data / "takes" / name), args.work / f"real-{name}"
        self.judges = [c for i, c in enumerate(self.take.cameras) if i in LEFT_OUT[name]]
        self.given = [c for i, c in enumerate(self.take.cameras) if i not in LEFT_OUT[name]]
        self.frames = self.take.frames[: args.frames]
        self.meshes = [self._unwrapped(frame) for frame in self.frames]

    def _unwrapped(self, frame):
        """Once, so that all methods have the same UVs and none is timed on making them."""
        path = self.work / "unwrapped" / f"{frame.mesh.stem}.obj"
        if not path.exists():
            save_mesh(path, unwrap(read_mesh(frame.mesh).mesh), [])
        return read_mesh(path).mesh

    def views(self, index, cameras):
        return [cut_to(self.meshes[index], read_view(self.frames[index], c), 16) for c in cameras]

    def blends(self):
        for index, mesh in enumerate(self.meshes):
            views = self.views(index, self.given)
            yield fitting_retexturer(mesh, views, 2, largest=4096).plain_blend(views)

    def copy(self, label, atlases):
        """The take as a user would have it, without the judges."""
        folder = self.work / label
        shutil.rmtree(folder, ignore_errors=True)
        for frame, mesh, pages in zip(self.frames, self.meshes, atlases, strict=True):
            save_mesh(
                folder / "meshes" / f"{frame.mesh.stem}.obj", mesh, list(map(to_uint8, pages))
            )
            for camera in self.given:
                for footage in (frame.pictures[camera.name], frame.masks.get(camera.name)):
                    if footage:
                        path = folder / footage.path.relative_to(self.take.folder)
                        path.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(footage.path, path)
        (folder / "cameras.json").write_bytes(encode_cameras(self.given))
        return folder

    def predictions(self, atlases):
        """For each frame, one for each judge."""
        return [
            [Prediction.of(mesh, pages, view) for view in self.views(index, self.judges)]
            for index, (mesh, pages) in enumerate(zip(self.meshes, atlases, strict=True))
        ]


def save_mesh(path, mesh, pages):
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, content in encode_obj(path.name, mesh, pages).items():
        path.with_name(name).write_bytes(content)


def capture(folder, source=None):
    """`closeup capture` at its defaults: each frame's atlases, and words on tables and time."""
    out = folder.with_name(f"{folder.name}-{'other' if source else 'ours'}")
    shutil.rmtree(out, ignore_errors=True)
    env = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call = [sys.executable, "-m", "closeup", "capture", folder, "-o", out]
    run = subprocess.run(call, env=env, capture_output=True, text=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    if not (out / "report.json").exists():
        return None, run.stderr.strip().splitlines()[-1]
    frames = json.loads((out / "report.json").read_text())["frames"]
    files = [read_mesh(out / frame["mesh"]) for frame in frames]
    tables = [is_sound(read_cube(path)) for path in (out / "luts").glob("*.cube")]
    atlases = [[to_float(atlas.rgb) for atlas in file.read_atlases()] for file in files]
    return atlases, f"{tables.count(False)} of {len(tables)} | {seconds:.0f}"


def figures(predictions):
    """Aligned PSNR and CIEDE2000, each as a mean over the predictions."""
    pairs = [
        (p.aligned_psnr(), ciede2000(p.picture[p.scored][::7], p.truth[p.scored][::7]))
        for p in predictions
    ]
    return np.mean(pairs, axis=0)


def flicker(real, atlases):
    """The mean change of a fixed view from frame to frame, in 8-bit levels."""
    view = replace(read_view(real.frames[0], real.judges[0]), mask=None)
    shown = [Prediction.of(*pair, view) for pair in zip(real.meshes, atlases, strict=True)]
    steps = pairwise(shown)
    return np.mean([255 * abs(a.picture - b.picture)[a.scored & b.scored].mean() for a, b in steps])


def methods(real, args):
    blends = list(real.blends())
    yield BLEND, blends, " | "
    inputs = {"from frames": [[]] * len(blends)}
    if real.take.folder.name in args.given_blend:
        inputs["given the blend"] = blends
    for label, atlases in inputs.items():
        folder = real.copy(label.replace(" ", "-"), atlases)
        yield f"Closeup, {label}", *capture(folder)
        if args.other:
            yield f"The other version, {label}", *capture(folder, args.other)


def main():
    options = parser(__doc__)
    options.add_argument("--takes", nargs="+", default=sized(list(LEFT_OUT), tiny=["utrecht"]))
    options.add_argument("--given-blend", nargs="*", default=["tsinghua"], metavar="TAKE")
    options.add_argument("--frames", type=int, default=12, help="the most of each take")
    options.add_argument("--other", type=Path, help="the src folder of a version to compare with")
    args = options.parse_args()
    heads = "Aligned PSNR | Over the blend | CIEDE2000 | Flicker | Unsound tables | CPU seconds"
    for name in args.takes:
        real, pictures, base = RealTake(args, name), defaultdict(list), None
        print(f"\n| {name} | {heads} |\n|{' --- |' * 7}")
        for label, atlases, remark in methods(real, args):
            if not atlases or len(atlases) < len(real.frames):
                print(f"| {label} | fails: {remark} |")
                continue
            predictions = real.predictions(atlases)
            psnr, colour = figures([p for frame in predictions for p in frame])
            base = base or psnr
            steady = f"{flicker(real, atlases):.2f}" if len(atlases) > 1 else ""
            row = f"{psnr:.2f} | {psnr - base:+.2f} | {colour:.2f} | {steady} | {remark}"
            print(f"| {label} | {row} |", flush=True)
            for camera, one in zip(real.judges, predictions[0], strict=True):
                pictures[camera.name] += [one.truth] * (label == BLEND) + [one.picture]
        for camera, row in pictures.items():  # the photo, then each method in the table's order
            write_picture(real.work / f"{camera}.png", to_uint8(cv2.hconcat(row)))


if __name__ == "__main__":
    main()
