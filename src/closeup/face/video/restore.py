"""Restoring a video as a stream: each frame enlarged, and each track's face drawn steadily."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from closeup.arrays import Rgb8, RgbFloat
from closeup.errors import naming
from closeup.face.crop import Box
from closeup.face.detection.boxes import match_boxes
from closeup.face.restoration.choose import restorer_for
from closeup.face.restoration.focus import focused_blur, in_focus, own_blur
from closeup.face.restoration.paste import Insert
from closeup.face.restoration.protocol import FaceCrop
from closeup.face.video.steady import SteadyPortraits
from closeup.face.video.track import Track, Tracker
from closeup.face.whole_picture import chooses_faces, compose
from closeup.formats.video import Frame
from closeup.geometry.parallel import ahead
from closeup.imaging.pictures import Picture, to_float
from closeup.imaging.resample import resize
from closeup.options.face import RestoreOptions
from closeup.options.face_presets import FACE_PRESETS

_FADE = 4  # frames in which a face's restoration comes and goes
_FOLLOW = 0.15  # the share of each frame in a running measure of blur
_FOCUS_EVERY = 5  # frames
_CUT = 0.1  # the mean change of a thumbnail, from 0 to 1, that means another shot


@dataclass(eq=False)
class _Face:
    """What is remembered of a face from one frame to the next."""

    box: Box
    blur: float
    shown: float  # from 0 to 1, as it fades in
    portraits: SteadyPortraits = field(default_factory=SteadyPortraits)


@dataclass
class _Drawn:
    """A frame whose faces are drawn. One that is out of focus has no insert."""

    frame: Frame
    inserts: dict[_Face, Insert | None]
    is_cut: bool


def restore_frames(
    frames: Iterable[Frame], size: tuple[int, int], options: RestoreOptions, name: str
) -> Iterator[tuple[Frame, int, int]]:
    """Each frame at that size; how many of its faces were restored, and left out of focus."""
    painter, most = _Painter(options), FACE_PRESETS[options.quality].thorough_pixels[1]

    def finish(drawn: _Drawn) -> tuple[Frame, int, int]:
        shown = list(filter(None, drawn.inserts.values()))
        canvas = compose(Picture(drawn.frame.rgb), size, shown, options, most)
        return Frame(drawn.frame.time, canvas.rgb), len(shown), len(drawn.inserts) - len(shown)

    def draw(frame: Frame) -> _Drawn:
        with naming(name):
            return painter.draw(frame)

    return map(finish, _fading_out(map(draw, frames)))


class _Painter:
    """Follows the faces, and draws each one's portrait."""

    def __init__(self, options: RestoreOptions) -> None:
        self._options, self._tracker = options, Tracker(options)
        self._restorer = restorer_for(options)
        self._faces: dict[Track, _Face] = {}
        self._thumbnail: RgbFloat | None = None
        self._count, self._focused = 0, np.inf

    def draw(self, frame: Frame) -> _Drawn:
        rgb, last = frame.rgb, self._thumbnail
        self._thumbnail = to_float(resize(rgb, 8, 8))
        is_cut = last is None or bool(np.abs(self._thumbnail - last).mean() > _CUT)
        if chooses_faces(self._options) and (is_cut or self._count % _FOCUS_EVERY == 0):
            found = focused_blur(rgb)
            self._focused = found if is_cut else (self._focused + found) / 2
        self._count += 1
        self._follow(self._tracker.step(rgb), rgb, is_cut)
        inserts = ahead(lambda item: self._insert(rgb, *item), self._faces.items())
        return _Drawn(frame, dict(zip(self._faces.values(), inserts, strict=True)), is_cut)

    def _follow(self, tracks: list[Track], rgb: Rgb8, is_cut: bool) -> None:
        """A face that was lost and at once found again goes on, and does not fade out and in."""
        new = [track for track in tracks if track not in self._faces]
        lost = [face for track, face in self._faces.items() if track not in tracks and not is_cut]
        boxes = [np.array([each.box for each in side]).reshape(-1, 4) for side in (new, lost)]
        known = self._faces | {new[a]: lost[b] for a, b in match_boxes(boxes[0], boxes[1], 0.25)}
        self._faces = {
            track: known.get(track) or _Face(track.box, own_blur(rgb, track.box), float(is_cut))
            for track in tracks
        }

    def _insert(self, rgb: Rgb8, track: Track, face: _Face) -> Insert | None:
        target = track.target(rgb.shape, self._options.aligned)
        face.box, face.shown = track.box, min(face.shown + 1 / _FADE, 1)
        face.blur += _FOLLOW * (own_blur(rgb, track.box) - face.blur)
        if not (strength := in_focus(face.blur, track.box[3], self._focused)):
            face.portraits = SteadyPortraits()
            return None
        window = target.window
        crop = FaceCrop(
            to_float(window.crop(rgb)),
            track.prediction.transformed(window.from_photo(window.side)),
            window.inside((rgb.shape[1], len(rgb))),
        )
        portrait = face.portraits(self._restorer(crop, 1)[0], crop.pixels, window)
        return Insert(target, portrait, face.blur, strength * face.shown)


def _fading_out(frames: Iterable[_Drawn]) -> Iterator[_Drawn]:
    """Holds a few frames back, so that a face whose track ends can fade before it does."""
    held: deque[_Drawn] = deque()
    for drawn in frames:
        ended = held[-1].inserts.keys() - drawn.inserts.keys() if held and not drawn.is_cut else ()
        for face, (age, earlier) in product(ended, enumerate(reversed(held), 1)):
            if insert := earlier.inserts.get(face):
                earlier.inserts[face] = replace(insert, strength=insert.strength * age / _FADE)
        held.append(drawn)
        if len(held) == _FADE:
            yield held.popleft()
    yield from held
