"""Landmark error on AFLW2000-3D faces that are shrunk, blurred and compressed."""

import json

import numpy as np

from benchmarks.faces.shared import (
    MEDIAPIPE_SEVEN,
    SEVEN,
    aligned_crop,
    arguments,
    far_camera,
    mediapipe_points,
    table,
)
from benchmarks.size import sized
from closeup import FaceOptions
from closeup.face.candidates import draw_pairs
from closeup.face.crop import CROP_PER_FACE, Window, moved, resizing
from closeup.face.morphable.encoder import Reconstructor
from closeup.imaging.pictures import read_picture

MISS = 25.0


def examples(data, face_size, every):
    """Each small picture, its true points, the face's size in it, and the yaw."""
    truths = json.loads((data / "test/aflw2000/truth.json").read_bytes())
    for name, truth in list(truths.items())[::every]:
        points = np.array(truth["landmarks"])[:, :2]
        extent = np.ptp(points, axis=0)
        face = np.sqrt(extent.prod())
        side, size = round(CROP_PER_FACE * face), round(CROP_PER_FACE * face_size)
        window = Window(*np.round(points.min(axis=0) + (extent - side) / 2).astype(int), side)
        sharp = window.crop(read_picture(data / "test/aflw2000" / name).rgb)
        points = moved(points, window.from_photo(size))
        yield (
            far_camera(sharp, size, quality=80),
            points[SEVEN],
            face * size / side,
            truth["pitch_yaw_roll"][1],
        )


def our_points(small, options):
    """As `closeup face --aligned` finds them, without going on to the texture."""
    pairs = draw_pairs(aligned_crop(small, options), options, restore=not options.no_sr)
    winner, model = pairs.winner, Reconstructor(options).model
    fit = winner.fit.transformed(resizing(len(small) / len(winner.portrait)))
    return fit.project(winner.mesh.vertices[model.landmark_vertices[SEVEN]])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=sized([16, 24, 40], tiny=[24]))
    parser.add_argument("--every", type=int, default=1, help="take every Nth face")
    parser.add_argument("--samples", type=int)
    parser.add_argument("--no-sr", action="store_true")
    args = parser.parse_args()
    options = FaceOptions(aligned=True, models=args.models, samples=args.samples, no_sr=args.no_sr)
    rows = []
    for face_size in args.sizes:
        pictures, truth, sizes, yaws = map(
            np.array, zip(*examples(args.data, face_size, args.every), strict=True)
        )
        found = np.array([our_points(small, options) for small in pictures])
        ours = 100 * np.linalg.norm(found - truth, axis=2).mean(axis=1) / sizes
        row = [face_size, f"{ours.mean():.2f}%", f"{ours[abs(yaws) > 60].mean():.2f}%"]
        if args.mediapipe:
            found = mediapipe_points(args.mediapipe, pictures)[0][:, MEDIAPIPE_SEVEN, :2]
            peer = 100 * np.linalg.norm(found - truth, axis=2).mean(axis=1) / sizes
            hit, overall = np.isfinite(peer), np.nan_to_num(peer, nan=MISS).mean()
            row += [f"{overall:.2f}%", f"{ours.mean() / overall:.2f}"]
            row += [f"{ours[hit].mean():.2f}% against {peer[hit].mean():.2f}% ({hit.sum()} faces)"]
        rows.append(row)
    heads = [
        "Face, px",
        "Closeup",
        "Over 60 degrees",
        "MediaPipe",
        "Ratio",
        "Where MediaPipe finds the face",
    ]
    table(heads[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
