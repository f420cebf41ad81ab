"""The panel for heads: expression sliders, and the candidates that the result was chosen from."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import viser

from closeup.arrays import Rgb8
from closeup.formats.glb import join_glb, split_glb
from closeup.formats.glb_read import reading_gltf
from closeup.formats.glb_write import encode_glb
from closeup.formats.mesh_file import MeshFile
from closeup.formats.meshes import read_mesh
from closeup.imaging.pictures import encode_picture, read_picture, to_uint8
from closeup.imaging.resample import resize
from closeup.report.viewer.stage import Exhibit, Stage, paragraph

_SCALE = 3.2  # A head is about 0.3 m tall.


class HeadPanel:
    """One face folder. Its controls go wherever the GUI is adding things."""

    def __init__(self, gui: viser.GuiApi, stage: Stage, folder: Path) -> None:
        self._stage, self._folder = stage, folder
        with reading_gltf(folder / "head.glb") as gltf:
            self._document, self._buffer = split_glb(gltf.path.read_bytes())
            self._document.pop("animations", None)  # It would overrule the sliders.
            self._shape = self._document["meshes"][0]
            self._fitted = list(self._shape.get("weights", []))
            names = self._shape.get("extras", {}).get("targetNames", range(len(self._fitted)))
        entry = _entry(folder)
        self._candidates, self._best = entry.get("candidates") or [{}], entry.get("best", 0)
        self._portrait = gui.add_image(self._portraits(self._best), format="jpeg", jpeg_quality=92)
        last = len(self._candidates) - 1
        self._candidate = gui.add_slider(
            "Candidate", 0, max(last, 1), 1, self._best, visible=last > 0
        )
        self._candidate.on_update(lambda _: self.show())
        self._caption = gui.add_html("")
        gui.add_button("Expression as fitted").on_click(lambda _: self._set(self._fitted))
        gui.add_button("Neutral expression").on_click(
            lambda _: self._set([0.0] * len(self._fitted))
        )
        self._sliders = [
            gui.add_slider(str(name), 0.0, 1.0, 0.01, round(min(max(weight, 0.0), 1.0), 2))
            for name, weight in zip(names, self._fitted, strict=True)
        ]
        for slider in self._sliders:
            slider.on_update(lambda _: self.show())

    def show(self) -> None:
        self._stage.show(self._exhibits)

    def _set(self, weights: list[float]) -> None:
        for slider, weight in zip(self._sliders, weights, strict=True):
            slider.value = round(weight, 2)  # type: ignore[misc]
        self.show()

    def _exhibits(self) -> list[Exhibit]:
        number = self._candidate.value
        own_shape = self._folder / "candidates" / f"{number:02d}.obj"
        self._portrait.image = self._portraits(number)
        self._caption.content = paragraph(self._describe(number, own_shape.is_file()))
        if number != self._best and own_shape.is_file():
            head = replace(self._head.mesh, vertices=read_mesh(own_shape).mesh.vertices)
            return [Exhibit(encode_glb(head, self._texture), _SCALE)]
        if self._sliders:
            self._shape["weights"] = [slider.value for slider in self._sliders]
        return [Exhibit(join_glb(self._document, self._buffer), _SCALE)]

    def _describe(self, number: int, has_shape: bool) -> str:
        score = self._candidates[number].get("score")
        scored = "" if score is None else f"Score {score:.2f}. "
        if number == self._best:
            return f"{scored}The chosen candidate."
        if has_shape:
            return f"{scored}This candidate's own shape; the sliders move only the chosen one."
        return f"{scored}Run with --keep-candidates to see this candidate's shape too."

    def _portraits(self, number: int) -> Rgb8:
        """The input beside a candidate."""
        own, strip = (
            self._folder / "candidates" / f"{number:02d}.png",
            self._folder / "candidates.jpg",
        )
        portrait = read_picture(own if own.is_file() else self._folder / "restored.png").rgb
        if number != self._best and not own.is_file() and strip.is_file():
            portrait = np.array_split(read_picture(strip).rgb, len(self._candidates), 1)[number]
        pair = read_picture(self._folder / "input.png").rgb, portrait
        return np.hstack([resize(to_uint8(picture), 256, 256) for picture in pair])

    @cached_property
    def _head(self) -> MeshFile:
        return read_mesh(self._folder / "head.obj")

    @cached_property
    def _texture(self) -> bytes:
        return encode_picture(self._head.read_atlases()[0], ".jpg")


def _entry(folder: Path) -> dict:
    """What `faces.json` says of this face, if the folder is still beside it."""
    listing = folder.absolute().parent / "faces.json"
    faces = json.loads(listing.read_bytes())["faces"] if listing.is_file() else []
    return next((face for face in faces if face["folder"] == folder.absolute().name), {})
