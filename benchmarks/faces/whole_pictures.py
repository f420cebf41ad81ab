"""What `restore` does outside the faces, at their edges, and to faces that are out of focus."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.faces.shared import arguments, table
from benchmarks.size import sized
from closeup import CommonOptions, Picture, find_faces, read_picture, upscale_picture
from closeup.face.sharpness import face_blur
from closeup.imaging.filters import blur, grey
from closeup.imaging.measure import psnr_y
from closeup.imaging.pictures import picture_size, to_float, to_uint8
from closeup.imaging.resample import bicubic
from closeup.superres.enhance import enhance_picture

DAMAGE = {"Clean": (0, None), "JPEG 75": (0, 75), "Noise 6, JPEG 60": (6, 60)}


def restore_command(inputs, folder, args, *flags):
    """Run this version, and any other one; each one's label and output folder."""
    versions = {"Closeup": {}} | ({"Other": {"PYTHONPATH": str(args.other)}} if args.other else {})
    for label, variables in versions.items():
        models = ["--models", args.models] if args.models and not variables else []
        command = [sys.executable, "-m", "closeup", "-q", "restore", *inputs, "-o", folder / label]
        subprocess.run([*command, *models, *flags], env=os.environ | variables, check=False)
        yield label, folder / label


def damaged(sharp, scale, noise, quality):
    small = to_float(bicubic(sharp, sharp.shape[1] // scale, len(sharp) // scale))
    small = to_uint8(small + np.random.default_rng(0).normal(0, noise / 255, small.shape))
    if quality is None:
        return small
    saved = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB)


def enlarging(args):
    options = CommonOptions(models=args.models)
    methods = {
        "Bicubic": lambda rgb, size: bicubic(rgb, *size),
        "`upscale`": lambda rgb, size: upscale_picture(rgb, size[0] // rgb.shape[1], options).rgb,
        "Enhancer, early exit": lambda rgb, size: (
            enhance_picture(Picture(rgb), size, options, False).rgb
        ),
        "Enhancer": lambda rgb, size: enhance_picture(Picture(rgb), size, options, True).rgb,
    }
    paths = sorted((args.data / "test/set5").glob("*.png"))[: sized(5, tiny=1)]
    sharp = [read_picture(path).rgb for path in paths]
    sharp = [rgb[: len(rgb) // 4 * 4, : rgb.shape[1] // 4 * 4] for rgb in sharp]
    cases = [(scale, name) for scale in (2, 4) for name in DAMAGE]
    frame, rows = damaged(bicubic(sharp[0], *sized((1920, 1080), tiny=(64, 36))), 1, 6, 60), []
    for label, method in methods.items():
        scores = [
            [
                psnr_y(method(damaged(rgb, scale, *DAMAGE[name]), rgb.shape[1::-1]), rgb)
                for rgb in sharp
            ]
            for scale, name in cases
        ]
        started = time.process_time()
        method(frame, (2 * frame.shape[1], 2 * len(frame)))
        rows.append(
            [label, *np.mean(scores, axis=1).round(2), f"{time.process_time() - started:.2f}"]
        )
    table(["", *(f"x{scale} {name}" for scale, name in cases), "1080p x2, CPU s"], rows)


def detail_gains(photo, large, box):
    """Detail finer than the photo's pixels, over bicubic's: in a face, and in a ring around it."""
    x, y, width, height = box
    rows, columns = (np.indices(large.shape[:2], np.float32, sparse=True)[n] / 4 for n in (0, 1))
    reach = np.maximum(abs(columns - x - width / 2), abs(rows - y - height / 2)) / height
    ours, plain = (np.square(luma - blur(luma, 1.5)) for luma in (large, photo))
    return [
        np.sqrt(ours[part].mean() / plain[part].mean())
        for part in (reach < 0.35, abs(reach - 1.2) < 0.3)
    ]


def joins(args):
    paths = sorted((args.data / "test/sports").glob("*.jpg"))
    paths = [path for path in paths if max(picture_size(path)) <= 500][::2]
    photos = {path: read_picture(path).rgb for path in paths}
    faces = {path: [face.box for face in find_faces(rgb)] for path, rgb in photos.items()}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for label, out in restore_command(paths, Path(folder), args):
            crisp, defocused = [], []
            for path, rgb in photos.items():
                large = read_picture(out / f"{path.stem}.png").rgb
                lumas = [
                    grey(to_float(each)) for each in (bicubic(rgb, *large.shape[1::-1]), large)
                ]
                for box in faces[path]:
                    found = face_blur(rgb, box)
                    if not 0.6 < found < 0.9:
                        (crisp if found <= 0.6 else defocused).append(detail_gains(*lumas, box))
            medians = [
                np.median(np.reshape(group, (-1, 2)), axis=0) for group in (crisp, defocused)
            ]
            rows.append([label, *(f"{value:.2f}" for value in np.ravel(medians))])
    heads = [
        f"{len(crisp)} crisp faces",
        "Around them",
        f"{len(defocused)} defocused",
        "Around them",
    ]
    table(["", *heads], rows)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--other", type=Path, help="the src folder of another version, as a peer")
    args = parser.parse_args()
    enlarging(args)
    joins(args)


if __name__ == "__main__":
    main()
