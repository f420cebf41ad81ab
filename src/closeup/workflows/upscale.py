"""`closeup upscale`: pictures, atlases and textured meshes at two or four times the size."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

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
from closeup.jobs.batch import Failure, run_batch
from closeup.jobs.inputs import InputGuard, Inputs, list_inputs
from closeup.jobs.lock import lock_folder
from closeup.options.upscale import UpscaleOptions
from closeup.superres.tune import Example, Tuning, halved
from closeup.superres.upscale import island_mask, require_scale, upscale_picture
from closeup.workflows.tuning import tune_upscaler
from closeup.workflows.upscale_plan import SharedAtlas, Task, plan_upscaling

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


def upscale(
    inputs: Inputs, out: Path | str, options: UpscaleOptions | None = None
) -> UpscaleResult:
    """Write `OUT/<stem>.png` for each picture, and each mesh with its enlarged atlases."""
    options, out = options or UpscaleOptions(), Path(out)
    sources = list_inputs(inputs, PICTURE_SUFFIXES | MESH_SUFFIXES, out)
    if options.cluster:
        sources = [replace(source, path=source.path.absolute()) for source in sources]
        out = out.absolute()
        options = replace(options, models=options.models and options.models.absolute())
    with lock_folder(out):
        tasks, guard = plan_upscaling(sources, out)
        tuning = None
        if options.tune != "off":
            tuning = tune_upscaler(_examples(tasks), options.tune, out / "models", options)
        weights = tuning.weights if tuning else None
        work = partial(_do, options=options, weights=weights, guard=guard)
        batch = run_batch(tasks, work, "Upscaling", cluster=options.cluster)
    return UpscaleResult(batch.results, batch.failures, tuning)


def _do(task: Task, options: UpscaleOptions, weights: Path | None, guard: InputGuard) -> Upscaled:
    source = task.source
    if is_mesh(source.path):
        mesh_file = read_mesh(source.path)
        guard.check(task.folder / source.path.name)
        mesh_file.require_atlases()
        atlases = []
        for origin, (atlas, covered) in zip(mesh_file.atlases, _atlases(mesh_file), strict=True):
            require_scale(atlas.rgb.shape[1], len(atlas.rgb), options.scale, str(source))
            if shared := task.shared.get(origin):
                atlases.append(_enlarge_shared(shared, options, weights))
            else:
                atlases.append(upscale_picture(atlas, options.scale, options, covered, weights))
        files = repack(mesh_file, atlases, as_png=True)
    else:
        guard.check(task.folder / f"{source.name}.png")
        require_scale(*picture_size(source.path), options.scale, str(source))
        large = upscale_picture(read_picture(source.path), options.scale, options, None, weights)
        files = {f"{source.name}.png": encode_picture(large)}
    paths = [task.folder / name for name in files]
    guard.check(*paths)
    for path, content in zip(paths, files.values(), strict=True):
        save_bytes(path, content)
    return Upscaled(source.path, paths)


@lru_cache(maxsize=2)
def _enlarge_shared(atlas: SharedAtlas, options: UpscaleOptions, weights: Path | None) -> Picture:
    """Once for all the frames of a sequence that has one atlas."""
    return upscale_picture(read_picture(atlas.path), options.scale, options, atlas.covered, weights)


def _atlases(source: MeshFile) -> Iterator[tuple[Picture, NDArray[np.bool_]]]:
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
