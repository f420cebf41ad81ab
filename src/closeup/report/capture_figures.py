"""The pictures of a take's page, and its turntable video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from closeup.arrays import Mask, Rgb, Rgb8, RgbFloat
from closeup.capture.colour.table import Table, apply_table
from closeup.capture.matching.couples import Couple
from closeup.capture.take.load import atlases_if_whole
from closeup.formats.meshes import read_mesh
from closeup.formats.video import Frame
from closeup.formats.video_write import write_video
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.orbit import orbit_camera
from closeup.geometry.render import render, render_shaded
from closeup.imaging.measure import ciede2000_map
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize, shrink_to_fit
from closeup.jobs.atomic import atomic_file, save_picture
from closeup.jobs.progress import progress
from closeup.report.heat import heat_with_scale

_BACKDROP = 0.86
_SIDES = (0, 90, 180, 270)
_RATE, _TURN = 25, 100  # frames a second, and frames in a full turn


@dataclass(frozen=True)
class Pair:
    """One frame's mesh file in the take, and in the output."""

    before: Path
    after: Path


@dataclass(frozen=True)
class _Model:
    mesh: Mesh
    pages: list[Rgb8]

    @staticmethod
    def read(path: Path) -> _Model:
        source = read_mesh(path)
        return _Model(source.mesh, [to_uint8(atlas.rgb) for atlas in atlases_if_whole(source)])

    def picture(self, camera: Camera) -> Rgb8:
        if not self.pages:
            shade, covered = render_shaded(self.mesh, camera)
            return to_uint8(np.dstack([np.where(covered, 0.7 * shade, _BACKDROP)] * 3))
        rgb, _ = render(self.mesh, self.pages, camera, supersample=2, background=255 * _BACKDROP)
        return to_uint8(rgb / 255)


def save_couple(out: Path, index: int, couple: Couple, table: Table) -> None:
    """`report/couple-NN.jpg`: the frame, the frame corrected, and the still."""
    shot, still = couple.shot, couple.still
    panels = [
        (shot.rgb, shot.mask),
        (apply_table(table, shot.rgb), shot.mask),
        (still.rgb, still.mask),
    ]
    path = out / "report" / f"couple-{index:02d}.jpg"
    save_picture(path, np.hstack([_panel(*panel) for panel in panels]))


def save_comparison(out: Path, pair: Pair, up: Sequence[float]) -> None:
    """Into `report/`: whole and close renders from four sides, the atlas, and the change."""
    models = {"before": _Model.read(pair.before), "after": _Model.read(pair.after)}
    mesh, pictures = models["after"].mesh, {}
    for degrees in _SIDES:
        whole = orbit_camera(mesh, np.array(up), degrees, 720)
        for framing, camera in (("whole", whole), ("close", _close_up(mesh, whole))):
            for name, model in models.items():
                pictures[f"{framing}-{degrees}-{name}"] = model.picture(camera)
    for name, model in models.items():
        page = model.pages[0] if model.pages else np.full((8, 8, 3), 219, np.uint8)
        pictures[f"atlas-{name}"] = shrink_to_fit(page, 1024)
    before, after = (
        np.hstack([pictures[f"whole-{d}-{name}"][::2, ::2] for d in _SIDES]) for name in models
    )
    shown = (after != after[0, 0]).any(axis=2)
    pictures["change"] = heat_with_scale(ciede2000_map(before, after), shown, "CIEDE2000")
    for name, picture in pictures.items():
        save_picture(out / "report" / f"{name}.jpg", picture)


def save_turntable(path: Path, pairs: Sequence[Pair], up: Sequence[float]) -> None:
    """Before beside after, going round as the take plays; a short take is held for one turn."""
    count = max(_TURN, len(pairs))

    def frames() -> Iterator[Frame]:
        first, current, models = _Model.read(pairs[0].after).mesh, None, []
        for step in progress(range(count), "Turntable"):
            if (pair := pairs[step * len(pairs) // count]) is not current:
                current, models = pair, [_Model.read(pair.before), _Model.read(pair.after)]
            camera = orbit_camera(first, np.array(up), 360 * step / _TURN, 720).cropped(
                40, 0, 640, 720
            )
            yield Frame(step / _RATE, np.hstack([model.picture(camera) for model in models]))

    with atomic_file(path) as unfinished:
        write_video(unfinished, frames(), _RATE)


def _close_up(mesh: Mesh, whole: Camera) -> Camera:
    """The top two fifths of a standing figure."""
    zoomed = whole.scaled(2.4)
    pixels = zoomed.project(mesh.vertices)
    top = pixels[:, 1].min()
    middle = np.median(pixels[pixels[:, 1] < top + whole.height, 0])
    return zoomed.cropped(middle - whole.width / 2, top - 24, whole.width, whole.height)


def _panel(rgb: Rgb, mask: Mask) -> RgbFloat:
    cut = np.where(mask[..., None], rgb, np.float32(_BACKDROP))
    factor = min(360 / len(cut), 200 / cut.shape[1])
    cut = resize(cut, max(1, round(cut.shape[1] * factor)), max(1, round(len(cut) * factor)))
    spare = np.subtract((380, 210), cut.shape[:2])
    padding = [(side // 2, side - side // 2) for side in spare]
    return np.pad(cut, [*padding, (0, 0)], constant_values=_BACKDROP)
