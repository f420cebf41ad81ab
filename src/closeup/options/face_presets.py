"""What `fast`, `standard` and `best` mean for faces."""

from dataclasses import dataclass
from math import inf

from closeup.options.common import Quality


@dataclass(frozen=True)
class FacePreset:
    """Everything that `--quality` decides in `face` and `restore`."""

    samples: int  # candidates, unless --samples says otherwise
    self_ensemble: bool  # also restore the mirror image, whose errors partly cancel
    encoder_passes: int  # each is framed by the one before
    atlas_size: int  # even the least has more texels on the face than a portrait has pixels
    doubled_pixels: float  # a picture up to this size is also searched at twice its size
    extras: bool  # renders, depth, wrinkles, and the appearance model's say in the albedo
    thorough_pixels: tuple[float, float]  # the largest photo, and frame, for the whole enhancer


FACE_PRESETS: dict[Quality, FacePreset] = {
    "fast": FacePreset(1, False, 2, 512, 0.02e6, False, (0, 0)),
    "standard": FacePreset(10, True, 2, 1024, 0.1e6, True, (4.2e6, 0.25e6)),
    "best": FacePreset(10, True, 3, 2048, 9e6, True, (inf, inf)),
}
