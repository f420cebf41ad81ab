"""`closeup view`: the heads and takes in an output folder, in the browser."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from closeup.errors import CloseupError
from closeup.formats.meshes import MESH_SUFFIXES
from closeup.jobs.batch import describe
from closeup.jobs.inputs import files_under
from closeup.options.checks import Within, checked
from closeup.report.viewer.heads import HeadPanel
from closeup.report.viewer.server import PrivateServer
from closeup.report.viewer.stage import Stage, paragraph
from closeup.report.viewer.takes import TakePanel

_Opener = Callable[..., HeadPanel | TakePanel]


class Viewer:
    """A running viewer at `url`. Close it, or use it in a `with` block."""

    def __init__(self, subjects: dict[str, _Opener], port: int) -> None:
        self._subjects, self._lock = subjects, threading.Lock()
        self._server = server = PrivateServer(port)
        self.url = f"http://127.0.0.1:{server.get_port()}"
        server.scene.set_up_direction("+y")
        server.scene.configure_default_lights(cast_shadow=False)
        server.initial_camera.position, server.initial_camera.look_at = (0, 0, 2.6), (0, 0, 0)
        server.initial_camera.up, server.initial_camera.fov = (0, 1, 0), 0.5
        self._stage = Stage(server)
        self._choice = server.gui.add_dropdown("Subject", list(subjects))
        self._choice.on_update(lambda _: self._open())
        self._controls = server.gui.add_folder(None)
        self._open()

    def close(self) -> None:
        self._stage.close()
        self._server.stop()

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        gui, name = self._server.gui, self._choice.value
        with self._lock:
            self._controls.remove()
            self._controls = gui.add_folder(None)
            with self._controls:
                try:
                    self._subjects[name](gui, self._stage).show()
                except Exception as error:
                    gui.add_html(paragraph(describe(error, name)))
                    self._stage.show(list)


@checked
def view(
    out: Path | str, port: Annotated[int, Within(0, 65535)] = 8080, before: Path | str | None = None
) -> Viewer:
    """Serve what `closeup face`, `capture` or `upscale` wrote, on 127.0.0.1. Returns at once.

    `before` is the take that a capture was made from, if it has been moved since.
    """
    out = Path(out)
    if before is not None and not Path(before).is_dir():
        raise CloseupError(f"{before}: no such folder; give --before the original take.")
    folders = dict.fromkeys(file.parent for file in files_under(out, MESH_SUFFIXES))
    subjects: dict[str, _Opener] = {}
    for folder in folders:
        if (folder / "head.glb").is_file():
            subjects[_label(folder, out)] = partial(HeadPanel, folder=folder)
        elif folder.name not in ("candidates", "glb") or folder == out:
            original = Path(before) if before else _original_take(folder.parent)
            subjects[_label(folder, out)] = partial(TakePanel, folder=folder, before=original)
    if not subjects:
        raise CloseupError(f"{out}: no heads or meshes here; name the -o folder of a finished job.")
    return Viewer(subjects, port)


def _label(folder: Path, out: Path) -> str:
    name = out.resolve().name if folder == out else folder.relative_to(out).as_posix()
    return name.encode(errors="replace").decode()


def _original_take(out: Path) -> Path | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        take = out / json.loads((out / "report.json").read_bytes())["take"]
        return take if take.is_dir() else None
    return None
