"""What the face benchmarks share: arguments, the degradation, tables, and MediaPipe as a peer."""

import argparse
import io
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from closeup import Picture
from closeup.imaging.resample import bicubic

# The corners of the eyes, the base of the nose and the corners of the mouth.
SEVEN = [36, 39, 42, 45, 33, 48, 54]
MEDIAPIPE_SEVEN = [33, 133, 362, 263, 2, 61, 291]


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds test/, heads/ and takes/")
    parser.add_argument("--models", type=Path, help="weights to measure instead of the shipped")
    parser.add_argument("--mediapipe", help="a Python that has mediapipe 0.10.21, as the peer")
    return parser


def far_camera(sharp, size, noise=0, quality=None, rng=None):
    """Shrunk, blurred (3 px, sigma 0.6), with noise of that sigma and JPEG of that quality."""
    small = cv2.GaussianBlur(bicubic(sharp, size, size).astype(np.float32), (3, 3), 0.6)
    if noise:
        small = small + rng.normal(0, noise, small.shape)
    small = small.round().clip(0, 255).astype(np.uint8)
    if quality is None:
        return small
    file = io.BytesIO()
    Image.fromarray(small).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def aligned_crop(small, options):
    """A square picture of one face, as `--aligned` hands it to a restorer."""
    from closeup.face.detection.locate import locate_faces
    from closeup.face.restoration.protocol import FaceCrop

    (target,) = locate_faces(Picture(small), options)
    return FaceCrop.around(small, target.window, target.box, small.shape[:2], options)


def table(heads, rows):
    print(f"\n| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def mediapipe_points(python, pictures, video=False):
    """Its 468 points (N, 468, 3) in each square picture's pixels, NaN where it finds no face.

    The pictures are enlarged first, which it does better on. Also gives its triangles.
    """
    with tempfile.TemporaryDirectory() as folder:
        job, answer = Path(folder, "job.npz"), Path(folder, "answer.npz")
        np.savez(job, pictures=[bicubic(p, 256, 256) for p in pictures], video=video)
        peer = Path(__file__).with_name("mediapipe_peer.py")
        subprocess.run([python, peer, job, answer], check=True, capture_output=True)
        with np.load(answer) as found:
            sizes = np.array([len(picture) for picture in pictures])[:, None, None]
            return found["points"] * sizes - (0.5, 0.5, 0), found["triangles"], float(found["ms"])
