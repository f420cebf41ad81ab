import csv
import json

import numpy as np
import pytest

from closeup import FaceOptions, track_faces
from closeup.cli.main import main
from closeup.formats.video import Frame, read_video, video_info
from closeup.formats.video_write import write_video
from closeup.imaging.resample import resize


def write_clip(path, pictures):
    write_video(path, (Frame(number / 25, picture) for number, picture in enumerate(pictures)))
    return path


@pytest.fixture(scope="module")
def frames(astronaut):
    """The face moves two pixels to the left in each frame."""
    scene = resize(astronaut, 200, 200)
    return [scene[:96, 2 * number : 2 * number + 144] for number in range(12)]


def test_a_moving_face_becomes_one_animated_head(frames, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", frames)
    assert main(["face", str(clip), "-o", str(tmp_path / "out"), "--quality", "fast"]) == 0
    (face,) = json.loads((tmp_path / "out/clip/faces.json").read_bytes())["faces"]
    assert (face["first_frame"], face["frames"]) == (0, 12)
    with (tmp_path / "out/clip/face-00/motion.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert np.diff([float(row["x30"]) for row in rows]) == pytest.approx(-2, abs=0.4)
    assert float(rows[-1]["time"]) == pytest.approx(11 / 25)
    assert b'"animations"' in (tmp_path / "out/clip/face-00/head.glb").read_bytes()


def test_a_cut_to_someone_else_in_the_same_place_starts_a_new_track(frames, tmp_path):
    other = (frames[0] * (0.45, 0.4, 0.45)).astype(np.uint8)
    clip = write_clip(tmp_path / "cut.mp4", [frames[0]] * 10 + [other] * 10)
    tracks = list(track_faces(clip, FaceOptions(quality="fast")))
    assert [(track.first_frame, len(track.fits)) for track in tracks] == [(0, 10), (10, 10)]


def test_a_restored_video_keeps_its_frames_and_their_times(frames, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", frames[:4])
    assert main(["restore", str(clip), "-o", str(tmp_path / "out"), "--scale", "2"]) == 0
    info = video_info(tmp_path / "out/clip.mp4")
    assert (info.width, info.height) == (288, 192)
    assert [frame.time for frame in read_video(tmp_path / "out/clip.mp4")] == pytest.approx(
        np.arange(4) / 25
    )


def test_a_face_that_is_found_twice_gets_one_track(small_crop, monkeypatch):
    from closeup.face.video import track

    locate = track.locate_faces
    monkeypatch.setattr(track, "locate_faces", lambda *given: 2 * locate(*given))
    assert len(track.Tracker(FaceOptions()).step(small_crop)) == 1
