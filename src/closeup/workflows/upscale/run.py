"""`closeup upscale`: pictures, atlases and textured meshes at two or four times the size."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from closeup.arrays import Mask
from closeup.errors import CloseupError
from closeup.formats.mesh_file import MeshFile
from closeup.formats.meshes import MESH_SUFFIXES, is_mesh, read_mesh
from closeup.formats.repack import repack
from closeup.imaging.pictures import (
    PICTURE_SUFFIXES,
    Picture,
    encode_picture,
    picture_size,
    read_picture,
)
from closeup.jobs.atomic import save_bytes
from closeup.jobs.batch import Failure
from closeup.jobs.drafts import run_drafts, sift
from closeup.jobs.inputs import Inputs
from closeup.jobs.ledger import Ledger, drafting
from closeup.jobs.outputs import open_output
from closeup.jobs.placing import new_inputs
from closeup.options.checks import checked
from closeup.options.upscale import UpscaleOptions
from closeup.superres.tune import Example, Tuning, halved
from closeup.superres.upscale import island_mask, require_scale, upscale_picture
from closeup.workflows.shared_atlases import SharedAtlas
from closeup.workflows.tuning import free_models_folder, require_tuner, tune_upscaler
from closeup.workflows.upscale.plan import Task, plan_upscaling

_MOST_TUNING_INPUTS = 12


@dataclass(frozen=True)
class Upscaled:
    """An input and its files; the picture or the mesh itself is the last."""

    input: Path
    files: list[Path]


@dataclass(frozen=True)
class UpscaleResult:
    """What `upscale` wrote, and what it could not."""

    results: list[Upscaled]
    failures: list[Failure]
    tuning: Tuning | None = None


@checked
def upscale(
    inputs: Inputs, out: Path | str, options: UpscaleOptions | None = None
) -> UpscaleResult:
    """Write `OUT/<stem>.png` for each picture, and each mesh with its enlarged atlases."""
    options, out = options or UpscaleOptions(), Path(out)
    require_tuner(options.tune)
    if options.cluster:
        out = out.absolute()
        options = options.with_absolute_paths()
    with open_output(out, options.overwrite) as ledger:
        ledger.protect(options.models.glob("*.*") if options.models else [])
        files = new_inputs(ledger, "upscale", inputs, PICTURE_SUFFIXES | MESH_SUFFIXES)
        tasks = plan_upscaling([f.absolute() for f in files] if options.cluster else files, ledger)
        shares = {task.key for task in tasks}

        def commit(task: Task, draft: Path, _: Upscaled) -> None:
            ledger.commit(task.key, draft, origin=task.source.origin, shares=shares)

        tasks, refused = sift(tasks, lambda task: ledger.check(task.key, task.files, shares=shares))
        tuning = _tune(ledger, tasks, options) if tasks and options.tune != "off" else None
        weights = tuning.weights if tuning else None
        work = partial(_do, out=out, options=options, weights=weights)
        batch = run_drafts(ledger, tasks, work, commit, "Upscaling", options.cluster)
    return UpscaleResult(batch.results, refused + batch.failures, tuning)


def _tune(ledger: Ledger, tasks: list[Task], options: UpscaleOptions) -> Tuning:
    """Each set of inputs has its own weights."""
    key = f"upscale-weights/{ledger.digests.fingerprint(sorted(task.key for task in tasks))}"
    folder = free_models_folder(ledger, key, options)
    with drafting(ledger.out) as draft:
        tuning = tune_upscaler(_examples(tasks), options.tune, draft / folder, options)
        if tuning.weights is None:
            return tuning
        ledger.commit(key, draft)
    return replace(tuning, weights=ledger.out / folder / tuning.weights.name)


def _do(
    task: Task, draft: Path, out: Path, options: UpscaleOptions, weights: Path | None
) -> Upscaled:
    source = task.source
    if is_mesh(source.path):
        mesh_file = read_mesh(source.path)
        mesh_file.require_atlases()
        atlases = []
        for origin, (atlas, covered) in zip(mesh_file.atlases, _atlases(mesh_file), strict=True):
            require_scale(atlas.rgb.shape[1], len(atlas.rgb), options.scale, str(source))
            if isinstance(origin, Path) and (shared := task.shared.get(origin.resolve())):
                atlases.append(_enlarge_shared(shared, options, weights))
            else:
                atlases.append(upscale_picture(atlas, options.scale, options, covered, weights))
        others = [file for file, atlas in task.shared.items() if source.path not in atlas.meshes]
        files = repack(mesh_file, atlases, as_png=True, elsewhere=others)
    else:
        require_scale(*picture_size(source.path), options.scale, str(source))
        large = upscale_picture(read_picture(source.path), options.scale, options, None, weights)
        files = {f"{source.name}.png": encode_picture(large)}
    for name, content in files.items():
        save_bytes(draft / task.folder / name, content)
    return Upscaled(source.path, [out / task.folder / name for name in files])


@lru_cache(maxsize=2)
def _enlarge_shared(atlas: SharedAtlas, options: UpscaleOptions, weights: Path | None) -> Picture:
    """Once for all the frames of a sequence that has one atlas."""
    return upscale_picture(read_picture(atlas.path), options.scale, options, atlas.covered, weights)


def _atlases(source: MeshFile) -> Iterator[tuple[Picture, Mask]]:
    for page, atlas in enumerate(source.read_atlases()):
        yield atlas, island_mask(source.mesh, atlas.rgb.shape[1], len(atlas.rgb), page)


def _examples(tasks: list[Task]) -> Iterator[Example]:
    for task in tasks[:: -(-len(tasks) // _MOST_TUNING_INPUTS)]:
        with suppress(CloseupError):
            if is_mesh(task.source.path):
                pictures: list = list(_atlases(read_mesh(task.source.path)))
            else:
                pictures = [(read_picture(task.source.path), None)]
            yield from (
                halved(one.rgb, mask) for one, mask in pictures if min(one.rgb.shape[:2]) > 1
            )
