"""Reading video, a frame at a time, upright and with each frame's own time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorTrc

from closeup.arrays import Rgb8
from closeup.errors import CloseupError
from closeup.imaging.files import require_file

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".mxf"})

# FFmpeg goes by content, and a playlist under a video's name would have it open other files.
_ONLY_VIDEO_FILES = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,mp4,matroska,webm,avi,mpegts,mxf",
}
_HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG
_TO_SRGB = {"dst_color_trc": ColorTrc.IEC61966_2_1, "dst_color_primaries": ColorPrimaries.BT709}


@dataclass(frozen=True)
class Frame:
    """One picture of a video."""

    time: float  # seconds from the start of the file
    rgb: Rgb8


@dataclass(frozen=True)
class VideoInfo:
    """A video's upright size, and how many frames it shows."""

    width: int
    height: int
    frames: int
    rate: Fraction  # frames a second, on average


def video_info(path: Path) -> VideoInfo:
    """Decodes one frame only."""
    height, width = read_video_frame(path, 0).rgb.shape[:2]
    with open_video(path) as container:
        stream = container.streams.video[0]
        rate = Fraction(str(stream.average_rate or stream.guessed_rate or 25))
    return VideoInfo(width, height, len(_stamps(path, path.stat().st_mtime_ns)), rate)


def read_video(path: Path) -> Iterator[Frame]:
    """Every frame once, in order, however unevenly they are spaced."""
    _stamps(require_file(path), path.stat().st_mtime_ns)  # A truncated file fails now, not late.
    with open_video(path) as container:
        stream = container.streams.video[0]
        period, time = 1 / float(stream.average_rate or 25), -np.inf
        for frame in container.decode(stream):
            stated = (frame.time or 0.0) - start_time(container)
            time = max(stated, 0.0) if stated > time else time + period
            yield Frame(time, _upright(frame, stream))


def read_video_frame(path: Path, index: int) -> Frame:
    """Frame number `index`, from 0, decoded from the key frame before it."""
    stamps = _stamps(require_file(path), path.stat().st_mtime_ns)
    if not 0 <= index < len(stamps):
        raise CloseupError(
            f"{path}: has {len(stamps)} frames, so no frame {index}; check the file."
        )
    if index and stamps[index] is not None:
        with open_video(path) as container:
            stream = container.streams.video[0]
            container.seek(wanted := stamps[index] or 0, stream=stream)
            for frame in container.decode(stream):
                if frame.pts == wanted:
                    time = (frame.time or 0.0) - start_time(container)
                    return Frame(time, _upright(frame, stream))
                if frame.pts is None or frame.pts > wanted:
                    break
    # Some containers have no index to seek by.
    for number, counted in enumerate(read_video(path)):
        if number == index:
            return counted
    raise _damaged(path)


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    """The open file, known to hold video. FFmpeg's errors become ours."""
    name = f"file:{require_file(path).absolute()}"
    try:
        with av.open(name, options=dict(_ONLY_VIDEO_FILES)) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise CloseupError(f"{path}: holds no video that can be decoded; save it as MP4.")
            container.streams.video[0].codec_context.thread_type = "AUTO"
            yield container
    except av.FFmpegError as error:
        raise _damaged(path) from error


def start_time(container: InputContainer) -> float:
    """The time stamp, in seconds, at which the file begins."""
    return (container.start_time or 0) / av.time_base


@lru_cache(maxsize=256)
def _stamps(path: Path, _modified_ns: int) -> list[int | None]:
    """Each shown frame's time stamp, in order; None for all, where the container's are unsure."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        packets = [(p.pts, p.is_discard, p.is_corrupt) for p in container.demux(stream) if p.size]
        if not packets or packets[-1][2]:
            raise _damaged(path)
        stamps = [stamp for stamp, discarded, _ in packets if not discarded]
        if None in stamps or container.format.name == "avi":  # AVI stamps in decoding order.
            return [None] * len(stamps)
        return sorted(stamps)  # type: ignore[type-var]


def _upright(frame: av.VideoFrame, stream: av.VideoStream) -> Rgb8:
    width = round(frame.width * (stream.sample_aspect_ratio or 1))
    # Phones film in HDR, which looks washed out unless its curve and gamut are converted.
    colours: dict = _TO_SRGB if frame.color_trc in _HDR_CURVES else {}
    rgb = frame.reformat(width, frame.height, "rgb24", **colours).to_ndarray()
    return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)), np.uint8)


def _damaged(path: Path) -> CloseupError:
    return CloseupError(f"{path}: not a video, or truncated or damaged; copy or export it again.")
