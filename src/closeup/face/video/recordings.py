"""From a stream of frames to one recording for each lasting track."""

from collections.abc import Iterable, Iterator

from closeup.errors import naming
from closeup.face.video.performance import Recording
from closeup.face.video.track import Track, Tracker
from closeup.formats.video import Frame
from closeup.options.face import FaceOptions

_SHORTEST_TRACK = 8  # frames; a briefer one is mostly a false alarm


def record_tracks(
    frames: Iterable[Frame], count: int, name: str, options: FaceOptions
) -> Iterator[Recording]:
    """The tracks of a video of `count` frames, in the order in which they end."""
    shortest = 1 if options.aligned or options.box else min(_SHORTEST_TRACK, count)
    for recording in _ended(frames, name, options):
        if len(recording.times) >= shortest and (shortest < 6 or recording.track.confirmations > 1):
            yield recording


def _ended(frames: Iterable[Frame], name: str, options: FaceOptions) -> Iterator[Recording]:
    tracker = Tracker(options)
    running: dict[Track, Recording] = {}
    for frame in frames:
        with naming(name):
            shown = tracker.step(frame.rgb)
        yield from [running.pop(track) for track in list(running) if track not in shown]
        for track in shown:
            running.setdefault(track, Recording(track, options)).add(frame.rgb, frame.time)
    yield from running.values()
