"""The panel for a take: scrub through its frames, before against after."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import viser

from closeup.capture.take.listing import find_meshes
from closeup.formats.glb_write import encode_glb
from closeup.formats.meshes import read_mesh
from closeup.geometry.orbit import find_up
from closeup.imaging.pictures import encode_picture, to_uint8
from closeup.imaging.resample import shrink_to_fit
from closeup.report.viewer.stage import Exhibit, Stage, paragraph

_LARGEST_TEXTURE = 8192  # pixels a side; about all that a browser takes
# By the take's up axis: its right, up and front, which become the viewer's X, Y and Z.
_AXES = {
    "+Y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "+Z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "+X": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "-Y": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "-Z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "-X": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
}
_BOTH, _BEFORE, _AFTER = "Before and after", "Before", "After"


class TakePanel:
    """A folder of meshes, and the take that they were made from if that is known."""

    def __init__(self, gui: viser.GuiApi, stage: Stage, folder: Path, before: Path | None) -> None:
        self._stage = stage
        self._after = [mesh for _, mesh in find_meshes(folder)]
        self._before = {mesh.stem: mesh for _, mesh in find_meshes(before)} if before else {}
        # The first frame places them all, so that the performer moves and the floor does not.
        mesh = read_mesh(self._after[0]).mesh
        first, up = mesh.vertices, find_up(mesh)
        self._middle, self._extent = (first.min(0) + first.max(0)) / 2, np.ptp(first, axis=0)
        last = len(self._after) - 1
        self._frame = gui.add_slider("Frame", 0, max(last, 1), 1, 0, visible=last > 0)
        self._side = gui.add_dropdown("Show", [_BOTH, _BEFORE, _AFTER] if before else [_AFTER])
        axis = max(_AXES, key=lambda name: up @ _AXES[name][1])
        self._up = gui.add_dropdown("Up", list(_AXES), initial_value=axis)
        self._caption = gui.add_html("")
        for control in (self._frame, self._side, self._up):
            control.on_update(lambda _: self.show())

    def show(self) -> None:
        self._stage.show(self._exhibits)

    def _exhibits(self) -> list[Exhibit]:
        after, side, up = self._after[self._frame.value], self._side.value, self._up.value
        before = self._before.get(after.stem)
        paths = [before, after] if side == _BOTH else [before if side == _BEFORE else after]
        shown = [path for path in paths if path is not None]
        note = "Before is on the left." if len(shown) == 2 else ""
        note = note if before else "To compare, name the original take with --before."
        self._caption.content = paragraph(f"{after.name}. {note}")
        scale = 1 / (float(self._extent.max()) or 1)
        spacing = max(0.5, 1.1 * scale * abs(float(self._extent @ _AXES[up][0])))
        return [
            Exhibit(
                _glb(path, path.stat().st_mtime_ns, tuple(self._middle), up),
                scale,
                ((place - (len(shown) - 1) / 2) * spacing, 0, 0),
            )
            for place, path in enumerate(shown)
        ]


@lru_cache(maxsize=32)
def _glb(path: Path, _modified_ns: int, middle: tuple[float, ...], up: str) -> bytes:
    source = read_mesh(path)
    mesh = replace(source.mesh, vertices=(source.mesh.vertices - middle) @ np.transpose(_AXES[up]))
    textures = [
        encode_picture(to_uint8(shrink_to_fit(atlas.rgb, _LARGEST_TEXTURE)), ".jpg")
        for atlas in (source.read_atlases() if source.atlases else [])
    ]
    return encode_glb(mesh, textures, unlit=True)
