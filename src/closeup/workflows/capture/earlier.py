"""What earlier runs of `closeup capture` left in OUT: what is current, and what is refused."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

from closeup.capture.take.listing import Frame, Take
from closeup.capture.take.stills import side_files
from closeup.errors import CloseupError
from closeup.formats.links import name_inside
from closeup.formats.meshes import is_mesh
from closeup.jobs.ledger import Ledger, Origin
from closeup.options.capture import CaptureOptions
from closeup.superres.upscale import upscaler_weights
from closeup.workflows.capture.plan import CALIBRATION, key_frames
from closeup.workflows.capture.tasks import FrameTask

PLAN, FRAME, REPORT, TURNTABLE = (
    f"capture/{name}" for name in ("plan", "frame/", "report", "turntable")
)
# These say which files are made, and where; or else the content of their files stands for them.
_NOT_SETTINGS = (
    *("frames", "cluster", "device", "overwrite", "glb", "turntable"),
    *("stills", "models", "restorer", "calibration", "exclude_cameras"),
)


class Earlier:
    """Compares OUT's results with what this run would make of `take`."""

    def __init__(
        self, ledger: Ledger, take: Take, stills: Sequence[Path], options: CaptureOptions
    ) -> None:
        self._ledger, self._take, self._options = ledger, take, options
        self._origins: dict[Path, Origin] = {}
        models = sorted(options.models.glob("*.*")) if options.models else []
        restorer = [options.restorer] if options.restorer else []
        ledger.protect(
            [*stills, *models, *restorer, *(file for one in take.frames for file in one.files)]
        )
        files = [
            *(file for still in stills for file in (still, *side_files(still).values())),
            *(file for frame in key_frames(take, options) for file in frame.files),
            upscaler_weights(options),
            *(file for file in models if file.suffix == ".onnx"),
            *restorer,
        ]
        names = [field.name for field in fields(options) if field.name not in _NOT_SETTINGS]
        settings = [version("closeup"), {name: getattr(options, name) for name in names}]
        self.job = ledger.digests.fingerprint([settings, take.cameras], files)
        """Everything that all frames depend on."""
        names = [*ledger.under(FRAME), *(frame.mesh.name for frame in take.frames)]
        self.shares = {"capture/unfinished", *(FRAME + name for name in names)}
        """The results that may have files in common."""

    def origin(self, frame: Frame) -> Origin:
        """The take's folder, and a digest of this frame's part of it."""
        if frame.mesh not in self._origins:
            indices = [footage.index for footage in frame.pictures.values()]
            digest = self._ledger.digests.fingerprint(indices, frame.files)
            self._origins[frame.mesh] = Origin(str(self._take.folder.resolve()), digest)
        return self._origins[frame.mesh]

    def recipe(self, frame: Frame) -> str:
        """Everything that one frame depends on."""
        return f"{self.job} {self.origin(frame).digest}"

    def is_current(self, frame: Frame) -> bool:
        """Whether the frame's result is there, and made from these settings and inputs."""
        key = FRAME + frame.mesh.name
        return bool(self._ledger.get(key)) and self._ledger.is_current(key, self.recipe(frame))

    def has(self, frame: Frame, name: str) -> bool:
        """Whether the frame's result includes this file."""
        entry = self._ledger.get(FRAME + frame.mesh.name)
        return bool(entry and name in entry.files and (self._ledger.out / name).exists())

    def shared_atlases_made(self, tasks: Iterable[FrameTask]) -> set[Path]:
        """Those that a frame which is still current has written for the others too."""
        made = set[Path]()
        for task in tasks:
            if task.writes and self.is_current(task.frame):
                entry = self._ledger.get(FRAME + task.frame.mesh.name)
                made |= task.writes if entry and entry.summary.get("makes_shared") else set()
        return made

    def require_same_take(self) -> None:
        """OUT holds one take, since all frames share its tables and its report."""
        out, frames = self._ledger.out, self._ledger.under(FRAME)
        meshes = [file for file in out.glob("meshes/[!.]*") if is_mesh(file)]
        if not frames and not all(self._ledger.owners(f"meshes/{m.name}") for m in meshes):
            raise CloseupError(
                f"{out / 'meshes'}: holds meshes that `closeup capture` has no record of writing, "
                "and will not overwrite; give -o another folder."
            )
        done = [(frames[f.mesh.name], f) for f in self._take.frames if f.mesh.name in frames]
        places = {entry.origin.path for entry in frames.values()}
        if not frames or str(self._take.folder.resolve()) in places:
            return
        for entry, frame in done:
            # Closeup 0.1.0 recorded no digest, so its take counts as moved if it is gone.
            moved = not (entry.recipe or (entry.origin.path and Path(entry.origin.path).exists()))
            if moved or entry.origin.digest == self.origin(frame).digest:
                return
        raise CloseupError(
            f"{out}: holds the results of another take, {max(places)}; give -o another folder."
        )

    def require_no_mixing(self, wanted: Sequence[Frame]) -> None:
        """Refuse to give new tables to only some of the frames that are current."""
        plan = self._ledger.get(PLAN)
        if plan is None or plan.recipe in ("", self.job):
            return
        chosen = {frame.mesh for frame in wanted}
        for frame in self._take.frames:
            entry = self._ledger.get(FRAME + frame.mesh.name)
            if entry and entry.recipe.startswith(plan.recipe) and frame.mesh not in chosen:
                raise CloseupError(
                    f"{self._ledger.out}: holds results from other settings or inputs that this "
                    f"run would not replace, such as {frame.mesh.name}; widen --frames, or give "
                    "-o another folder."
                )

    def require_no_poorer(self, graded: bool) -> None:
        """Stills or footage that have gone missing must not cost the results made with them."""
        plan = self._ledger.get(PLAN)
        if plan is None or self._options.overwrite or not self._ledger.under(FRAME):
            return
        cameras = [*(camera.name for camera in self._take.cameras), *self._take.excluded]
        lost = [f"camera {name}" for name in plan.summary["cameras"] if name not in cameras]
        lost += ["stills that match the take"] if plan.summary["couples"] and not graded else []
        if lost:
            raise CloseupError(
                f"{self._ledger.out}: its results were made with {lost[-1]}, which this run "
                "lacks; put that right, or add --overwrite to replace them all the same."
            )

    def require_writable(self, frames: Sequence[Frame]) -> None:
        """Refuse now if one of these frames, or what goes with them, could not be written."""
        ledger = self._ledger
        for frame in frames:
            files = [frame.mesh, *frame.linked]
            names = [f"meshes/{name_inside(frame.mesh.parent, file)}" for file in files]
            if not frame.linked and frame.mesh.suffix.lower() in (".obj", ".ply"):
                names += [f"meshes/{frame.mesh.stem}.{kind}" for kind in ("png", "mtl", "obj")]
            names += [glb_name(frame)] if self._options.glb else []
            ledger.check(FRAME + frame.mesh.name, names, shares=self.shares)
        if not ledger.is_current(PLAN, self.job):
            cubes = [camera.name for camera in self._take.cameras] or ["atlas"]
            tables = [f"luts/{name}.cube" for name in cubes]
            ledger.check(PLAN, [*tables, CALIBRATION, *self._existing("couple-*")])
        figures = self._existing("*-before", "*-after", "change")
        ledger.check(REPORT, ["report.json", *figures])
        if ledger.get(TURNTABLE) is None:
            ledger.check(TURNTABLE, ["turntable.mp4"] if self._options.turntable else [])
        elif frames:
            ledger.check(TURNTABLE)

    def _existing(self, *figures: str) -> list[str]:
        found = (file for name in figures for file in self._ledger.out.glob(f"report/{name}.jpg"))
        return [f"report/{file.name}" for file in found]


def glb_name(frame: Frame) -> str:
    """Where `--glb` puts a frame."""
    return f"glb/{frame.mesh.stem}.glb"
