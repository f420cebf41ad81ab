"""`closeup face` on a video: one animated head for each person's track."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from closeup.arrays import Rgb8
from closeup.errors import CloseupError
from closeup.face.morphable.model import IBUG_LANDMARKS
from closeup.face.video.performance import Performance, Recording
from closeup.face.video.recordings import record_tracks
from closeup.formats.glb_write import Animation
from closeup.formats.video import read_video, read_video_frame, video_info
from closeup.jobs.progress import progress
from closeup.options.checks import checked
from closeup.options.face import FaceOptions
from closeup.report.head_renders import number_faces
from closeup.workflows.face.earlier import Entry, FaceFolders
from closeup.workflows.face.folder import listed, write_face, write_report
from closeup.workflows.face.inputs import NO_FACE, require_for_arrays


@checked
def track_faces(video: Path | str, options: FaceOptions | None = None) -> Iterator[Performance]:
    """Each person's head and motion, as their track ends. The video is read as a stream."""
    options = options or FaceOptions()
    require_for_arrays(options, "same_person")
    return (recording.finish(number) for number, recording in _recordings(Path(video), options))


def faces_of_video(folders: FaceFolders, draft: Path, options: FaceOptions) -> list[Entry]:
    """Write a folder for each track, and the video's `faces.json`."""
    source, entries = folders.source, []
    for number, recording in _recordings(source.path, options):
        frame, target = recording.best_view()
        first = recording.track.first_frame
        track = {"frame": frame, "first_frame": first, "frames": len(recording.times)}
        entry = listed(number, target.box, target.confidence or 1.0)
        place = folders.give(entry | track, pointed_at=bool(options.box or options.aligned))
        if not options.list:
            performance = recording.finish(number)
            table = {"motion.csv": _motion_table(performance)}
            folder = draft / source.name / place["folder"]
            entry = write_face(folder, performance.face, options, _animation(performance), table)
        entries.append(entry | place | track)
    if not entries:
        raise CloseupError(f"{source}: {NO_FACE}")
    faces = folders.with_earlier(entries)
    shown = [face for face in faces if not face.get("outdated")] or entries
    write_report(source, draft, faces, _numbered_frames(source.path, shown))
    return entries


def _recordings(path: Path, options: FaceOptions) -> Iterator[tuple[int, Recording]]:
    """The chosen tracks, numbered in the order in which they end."""
    count = video_info(path).frames
    frames = progress(read_video(path), path.name, count)
    number = -1
    for number, recording in enumerate(record_tracks(frames, count, str(path), options)):
        if options.faces is None or number in options.faces:
            yield number, recording
    if options.faces and 0 <= number < max(options.faces):
        raise CloseupError(f"{path}: has faces 0 to {number} only; --list shows them.")


def _animation(performance: Performance) -> Animation:
    fits = performance.fits
    rotations = np.array([fit.view_from_head for fit in fits])
    return Animation(
        performance.times, rotations, weights=np.array([fit.expression for fit in fits])
    )


def _motion_table(performance: Performance) -> bytes:
    model = performance.face.model
    shape = model.subset(model.landmark_vertices[:IBUG_LANDMARKS])
    text = io.StringIO()
    table = csv.writer(text)
    points = [f"{axis}{number}" for number in range(IBUG_LANDMARKS) for axis in "xy"]
    pose = ["yaw", "pitch", "roll", "x", "y", "scale"]
    table.writerow(["frame", "time", *pose, *model.expression_names, *points])
    for number, (time, fit) in enumerate(zip(performance.times, performance.fits, strict=True)):
        landmarks = fit.project(shape.points(fit.identity, fit.expression)).ravel()
        row = [*fit.angles, *fit.centre, fit.scale, *fit.expression, *landmarks]
        table.writerow([performance.first_frame + number, round(time, 5), *np.round(row, 3)])
    return text.getvalue().encode()


def _numbered_frames(path: Path, entries: list[Entry]) -> Rgb8:
    """The best frames of the first tracks, each with that face numbered, in a grid."""
    tiles = [number_faces(read_video_frame(path, e["frame"]).rgb, [e], 800) for e in entries[:24]]
    across = min(len(tiles), 1 + len(tiles) // 4 + (len(tiles) > 1), 4)
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % across)
    return np.vstack([np.hstack(tiles[n : n + across]) for n in range(0, len(tiles), across)])
