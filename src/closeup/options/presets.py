"""What `fast`, `standard` and `best` mean for captures and for upscaling."""

from dataclasses import dataclass

from closeup.options.common import Quality


@dataclass(frozen=True, kw_only=True)
class CapturePreset:
    """How hard each stage works."""

    key_frames: int
    pictures_to_match: int  # by `match-colour`
    back_projections: tuple[int, int]  # rounds, when the frames are small and when they are large
    full_size_baking: bool  # even where the frames are coarser than the take's own atlas
    despeckle: bool
    tunes_by_default: bool
    renders: bool  # for the report's page
    upscaler: str
    flips: tuple[int, int]  # of the self-ensemble, for a small picture and for a large one
    second_doubling: Quality  # It has four times the pixels and far less to find.


# fmt: off
CAPTURE_PRESETS: dict[Quality, CapturePreset] = {
    "fast": CapturePreset(
        key_frames=1, pictures_to_match=4, back_projections=(1, 1), full_size_baking=False,
        despeckle=False, tunes_by_default=False, renders=False,
        upscaler="upscaler-fast.onnx", flips=(1, 1), second_doubling="fast",
    ),
    "standard": CapturePreset(
        key_frames=3, pictures_to_match=12, back_projections=(2, 1), full_size_baking=False,
        despeckle=True, tunes_by_default=True, renders=True,
        upscaler="upscaler.onnx", flips=(1, 1), second_doubling="fast",
    ),
    "best": CapturePreset(
        key_frames=5, pictures_to_match=32, back_projections=(2, 2), full_size_baking=True,
        despeckle=True, tunes_by_default=True, renders=True,
        upscaler="upscaler.onnx", flips=(8, 4), second_doubling="standard",
    ),
}
# fmt: on
