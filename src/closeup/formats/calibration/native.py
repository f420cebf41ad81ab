"""Closeup's own cameras.json."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt, TypeAdapter, ValidationError

from closeup.geometry.camera import Camera

MENDED_CAMERAS = "mended-cameras.json"  # what a job calls the calibration that it has corrected
_Row = tuple[float, float, float]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = ""
    image: str = ""  # Calibrations of single pictures often name the camera so.
    width: PositiveInt
    height: PositiveInt
    K: tuple[_Row, _Row, _Row]
    R: tuple[_Row, _Row, _Row]
    t: _Row | tuple[tuple[float], tuple[float], tuple[float]]  # OpenCV returns a column,
    distortion: list[float] | tuple[list[float]] | None = None  # and a row.


def parse(content: Any) -> list[Camera]:
    """The cameras in the file's parsed JSON."""
    try:
        entries = TypeAdapter(list[_Entry]).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(map(str, first["loc"][:2]))
        raise ValueError(f"entry {place}: {first['msg']}" if place else first["msg"]) from error
    return [
        Camera(
            entry.width,
            entry.height,
            np.array(entry.K),
            np.array(entry.R),
            np.ravel(entry.t),
            np.ravel(entry.distortion) if entry.distortion else None,
            entry.name or PurePosixPath(entry.image).stem,
        )
        for entry in entries
    ]


def encode_cameras(cameras: Sequence[Camera]) -> bytes:
    """A cameras.json file."""
    entries = [
        {"name": camera.name, "width": camera.width, "height": camera.height}
        | {"K": camera.K.tolist(), "R": camera.R.tolist(), "t": camera.t.tolist()}
        | ({} if camera.distortion is None else {"distortion": camera.distortion.tolist()})
        for camera in cameras
    ]
    return ("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n").encode()
