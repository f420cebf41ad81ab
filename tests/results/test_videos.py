"""What restored video and tracked motion look like."""

import csv

import cv2
import numpy as np

from closeup.cli.main import main
from closeup.formats.video import Frame, read_video
from closeup.formats.video_write import write_video


def write_clip(path, pictures, rate=25):
    write_video(path, (Frame(number / rate, picture) for number, picture in enumerate(pictures)))
    return str(path)


def sharpness(picture):
    grey = cv2.GaussianBlur(picture.astype(np.float32).mean(axis=2), (0, 0), 0.7)
    return np.abs(cv2.Laplacian(grey, cv2.CV_32F)).mean()


def test_every_frame_of_a_restored_video_has_a_sharper_face(astronaut, tmp_path):
    small = cv2.resize(astronaut[:320, 64:384], (80, 80), interpolation=cv2.INTER_AREA)
    clip = write_clip(tmp_path / "clip.mp4", [cv2.GaussianBlur(small, (0, 0), 0.6)] * 3)
    assert main(["restore", clip, "-o", str(tmp_path / "out"), "--quality", "fast"]) == 0
    face = np.s_[80:170, 120:200]
    frames = read_video(tmp_path / "clip.mp4"), read_video(tmp_path / "out/clip.mp4")
    for before, after in zip(*frames, strict=True):
        plain = cv2.resize(before.rgb, (320, 320), interpolation=cv2.INTER_LANCZOS4)
        assert sharpness(after.rgb[face]) > 1.5 * sharpness(plain[face])
        assert np.abs(after.rgb[face] - plain[face].astype(float)).mean() < 20


def test_a_still_face_in_noisy_video_does_not_tremble(astronaut, tmp_path):
    """A head can move as it likes between frames a second apart, but not at 60 a second."""
    small = cv2.resize(astronaut[:256, 96:352], (80, 80), interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(0).normal(0, 12, (12, *small.shape))
    pictures = (small + noise).clip(0, 255).astype(np.uint8)

    def tremble(rate):
        clip = write_clip(tmp_path / f"{rate}.mp4", pictures, rate)
        assert main(["face", clip, "-o", str(tmp_path / "out"), "--quality", "fast"]) == 0
        with (tmp_path / f"out/{rate}/face-00/motion.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) == len(pictures)
        angles = [[float(row[name]) for name in ("yaw", "pitch", "roll")] for row in rows]
        return np.abs(np.diff(angles, 2, axis=0)).mean()

    assert tremble(60) < 0.3 * tremble(1)
