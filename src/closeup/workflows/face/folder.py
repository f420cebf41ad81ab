"""A finished face as a folder of files, and as an entry of `faces.json`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from closeup.arrays import Rgb8
from closeup.face.appearance.texture import HeadTexture
from closeup.face.appearance.wrinkles import add_detail
from closeup.face.crop import Box
from closeup.face.pipeline import Face
from closeup.formats.glb_write import Animation
from closeup.formats.obj_write import encode_obj
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import as_picture, encode_picture
from closeup.imaging.resample import resize
from closeup.jobs.atomic import save_bytes, save_json, save_picture, to_json
from closeup.jobs.inputs import Source
from closeup.options.face import FaceOptions
from closeup.options.face_presets import FACE_PRESETS
from closeup.report.head_renders import depth_map, render_head
from closeup.workflows.face.earlier import Entry, folder_name
from closeup.workflows.face.glb import encode_head

_THUMBNAIL = 160


@dataclass(frozen=True)
class FaceReport:
    """What was written for one input."""

    source: Path
    name: str  # the folder under OUT
    faces: list[Entry]  # this run's, as in its `faces.json`


def write_face(
    folder: Path,
    face: Face,
    options: FaceOptions,
    animation: Animation | None = None,
    more: dict[str, bytes] | None = None,
) -> Entry:
    """Write a face's folder, with `more` files by name, and return its entry."""
    # Compressing the large pictures leaves Python free to do the rest meanwhile.
    with ThreadPoolExecutor(1) as pool:
        maps = pool.submit(_texture_maps, face.texture)
        files = _detail_and_renders(face) if FACE_PRESETS[options.quality].extras else {}
        normal_map = files.get("head-normal.png")
        files |= encode_obj("head.obj", face.mesh, "head.png", normal_map and "head-normal.png")
        files |= _portraits(face, options) | {"parameters.json": _parameters(face)}
        files |= maps.result()
    files["head.glb"] = encode_head(face, files["albedo.png"], normal_map, animation)
    files |= more or {}
    for name, content in files.items():
        save_bytes(folder / name, content)
    return _entry(face) | {"files": [name for name in files if "/" not in name]}


def write_report(source: Source, draft: Path, faces: list[Entry], numbered: Rgb8) -> None:
    """Write `faces.json` and the numbered picture."""
    save_picture(draft / source.name / "faces.jpg", numbered)
    save_json(draft / source.name / "faces.json", {"source": source.path.name, "faces": faces})


def listed(number: int, box: Box, confidence: float) -> Entry:
    """The entry of a face that was only found."""
    return {
        "folder": folder_name(number),
        "number": number,
        "box": [round(float(value), 2) for value in box],
        "confidence": round(confidence, 4),
    }


def _entry(face: Face) -> Entry:
    return listed(face.number, face.box, face.confidence) | {
        "trusted": not face.doubts,
        "doubts": face.doubts,
        "uncertainty": round(face.uncertainty, 4),
        "crop": [face.window.left, face.window.top, face.window.side, face.window.side],
        "landmarks_head": face.landmarks_head.astype(float).round(7),
        "camera": {"K": face.camera.K, "R": face.camera.R, "t": face.camera.t},
        "landmarks": face.landmarks.round(4),
        "candidates": [
            {"psnr": each.psnr, "rmshd_mm": each.rmshd_mm, "score": each.score}
            for each in face.candidates
        ],
        "best": face.best,
    }


def _portraits(face: Face, options: FaceOptions) -> dict[str, bytes]:
    grey = not np.ptp(face.input, axis=2).any()

    def encode(rgb: Rgb8) -> bytes:
        return encode_picture(as_picture(rgb[..., 0] if grey else rgb))

    files = {"input.png": encode(face.input), "restored.png": encode(face.restored)}
    if len(face.candidates) > 1:
        tiles = [resize(each.portrait, _THUMBNAIL, _THUMBNAIL) for each in face.candidates]
        files["candidates.jpg"] = encode_picture(np.hstack(tiles), ".jpg")
    for number, each in enumerate(face.candidates if options.keep_candidates else []):
        name = f"candidates/{number:02d}"
        files[f"{name}.png"] = encode(each.portrait)
        files |= encode_obj(f"{name}.obj", Mesh(each.mesh.vertices, each.mesh.triangles))
    return files


def _texture_maps(texture: HeadTexture) -> dict[str, bytes]:
    maps = {
        "head.png": texture.colour,
        "albedo.png": texture.albedo,
        "roughness.png": texture.roughness,
        "seen.png": texture.seen,
    }
    return {name: encode_picture(atlas) for name, atlas in maps.items()}


def _detail_and_renders(face: Face) -> dict[str, bytes]:
    detail = add_detail(face.model, face.mesh, face.texture.albedo)
    renders = render_head(face, detail.mesh)
    files = {f"render-{name}.png": encode_picture(picture) for name, picture in renders.items()}
    files["head-normal.png"] = encode_picture(detail.normal_map)
    files["displacement.png"] = encode_picture(detail.displacement_levels)
    files["depth.png"] = encode_picture(depth_map(face, detail.mesh))
    return files | encode_obj("head_detail.obj", detail.mesh, "head.png")


def _parameters(face: Face) -> bytes:
    prediction = face.candidates[face.best].prediction
    yaw, pitch, roll = np.round(face.fit.angles, 2)
    parameters = {
        "format": 1,
        "identity": face.fit.identity.round(4),
        "expression": dict(
            zip(face.model.expression_names, face.fit.expression.round(4), strict=True)
        ),
        "pose_degrees": {"yaw": yaw, "pitch": pitch, "roll": roll},
        "light": prediction.light.round(4),
        "skin_colour": prediction.skin.round(4),
    }
    return (to_json(parameters) + "\n").encode()
