"""Landmark jitter on a still, noisy 24 px face, and lag on a moving one."""

import numpy as np

from benchmarks.faces.shared import (
    MEDIAPIPE_SEVEN,
    SEVEN,
    arguments,
    far_camera,
    mediapipe_points,
    table,
)
from benchmarks.size import sized
from closeup import FaceOptions
from closeup.face.crop import cut, framing
from closeup.face.video.performance import Recording
from closeup.face.video.track import Tracker
from closeup.imaging.pictures import read_picture

FRAMES, RATE, SIZE = sized(50, tiny=6), 25, 48  # the face spans half of the frame


def clip(sharp, shifts, rng):
    frames = [
        cut(sharp, framing((128 - 256 / SIZE * x, 128), 0.8, 0, 256), 256) for x in shifts / 0.8
    ]
    return [far_camera(frame, SIZE, 4, 80, rng) for frame in frames]


def our_points(frames, options):
    tracker, recording = Tracker(options), None
    for number, frame in enumerate(frames):
        (track,) = tracker.step(frame)
        recording = recording or Recording(track, options)
        recording.add(frame, number / RATE)
    performance = recording.finish(0)
    shape = performance.face.model.landmarks.subset(np.array(SEVEN))
    return np.array([f.project(shape.points(f.identity, f.expression)) for f in performance.fits])


def jitter(points):
    """The RMS step from one frame to the next, in pixels."""
    return np.sqrt(np.nanmean(np.square(np.diff(points, axis=0)).sum(axis=2)))


def lag(points, shifts):
    """The delay in frames and the gain that best explain the path, and what is left in pixels."""
    path = points[..., 0].mean(axis=1)
    seen = np.isfinite(path)
    terms = np.column_stack([shifts, -np.gradient(shifts), np.ones(len(shifts))])[seen]
    gain, delay, _ = weights = np.linalg.lstsq(terms, path[seen])[0]
    return delay / gain, gain, np.std(terms @ weights - path[seen])


def main():
    args = arguments(__doc__).parse_args()
    options = FaceOptions(aligned=True, quality="fast", models=args.models)
    methods = {"Closeup": lambda frames: our_points(frames, options)}
    if args.mediapipe:
        methods["MediaPipe, tracking"] = lambda frames: mediapipe_points(
            args.mediapipe, frames, video=True
        )[0][:, MEDIAPIPE_SEVEN, :2]
    sway = 5 * np.sin(2 * np.pi * np.arange(FRAMES) / RATE)  # pixels, once a second
    results = {name: [] for name in methods}
    for path in sorted((args.data / "test/ffhq").glob("*.png"))[::7]:
        rng, sharp = np.random.default_rng(0), read_picture(path).rgb
        still, moving = clip(sharp, 0 * sway, rng), clip(sharp, sway, rng)
        for name, method in methods.items():
            if np.isfinite(resting := method(still)).mean() > 0.5:
                results[name].append([jitter(resting), *lag(method(moving), sway)])
    table(
        ["", "Clips", "Jitter, px", "Lag, frames", "Share of the motion kept", "Path error, px"],
        [[name, len(rows), *np.mean(rows, axis=0).round(3)] for name, rows in results.items()],
    )


if __name__ == "__main__":
    main()
