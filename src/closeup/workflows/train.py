"""`closeup train` and `closeup pack`. PyTorch is imported only when training starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from closeup.errors import CloseupError, UsageError
from closeup.face.morphable import model as head_model
from closeup.jobs.atomic import save_bytes
from closeup.jobs.ledger import Origin, drafting
from closeup.jobs.lock import lock_folder
from closeup.jobs.outputs import read_ledger
from closeup.jobs.progress import say
from closeup.networks.card import Card, describe_scores
from closeup.networks.runner import find_weights
from closeup.options.common import CommonOptions
from closeup.options.train import NetworkName, PackOptions, TrainOptions
from closeup.training import dataset
from closeup.training.photos import Photo, write_pack

if TYPE_CHECKING:
    from closeup.training.recipe import Recipe


@dataclass(frozen=True)
class Trained:
    """The weights that were written, and their card. The head model's credit is inside it."""

    weights: Path
    card: Card | None


@dataclass(frozen=True)
class Packed:
    """A pack, and what went into it."""

    path: Path
    photos: int
    left_out: int
    faces: int
    heads: int


def train_network(
    network: NetworkName,
    data: Sequence[Path | str],
    out: Path | str,
    options: TrainOptions | None = None,
) -> Trained:
    """Train one network into `out`, which every command then takes as `models`."""
    options, paths, out = options or TrainOptions(), _paths(data), Path(out)
    if network == "head":
        return _build_head(paths, out)
    if not find_spec("torch"):
        raise UsageError("closeup train needs PyTorch; install Closeup's `train` extra.")
    from closeup.training.loop import prepare_torch, train

    with lock_folder(out):
        common = CommonOptions(models=options.models)
        photos = dataset.load_photos(paths, common, out)
        if network == "reconstructor" and not any(photo.label.head for photo in photos):
            photos = dataset.with_own_heads(photos, common)
        prepare_torch(options)
        recipe = _recipe(network, photos, options)
        card = train(recipe, out, options, [path.name for path in paths])
    scores = describe_scores(card.scores)
    say(f"Trained the {network} for {card.runs[-1].steps} steps: {scores}. Use --models {out}")
    return Trained(out / recipe.files()[0], card)


def pack_photos(
    data: Sequence[Path | str], out: Path | str, options: PackOptions | None = None
) -> Packed:
    """Label photos once, and store them with their labels in one file that training takes."""
    options, paths, out = options or PackOptions(), _paths(data), Path(out)
    if out.suffix != dataset.PACK_SUFFIX:
        raise UsageError(f"{out}: the name of a pack ends in {dataset.PACK_SUFFIX}.")
    ledger, key = read_ledger(out.parent, options.overwrite), f"pack/{out.name}"
    ledger.protect(paths)
    ledger.check(key, [out.name])
    # Only its place tells one DATA from another: a digest would mean reading all of it twice.
    place = ledger.origin(*paths).path
    ledger.require_same_input(key, origin := Origin(place, place))
    common = CommonOptions(models=options.models)
    photos = dataset.load_photos(paths, common)
    if options.points is not None:
        photos = dataset.with_mediapipe_heads(photos, options.points, common)
    if options.heads:
        photos = dataset.with_own_heads(photos, common)
    kept = photos
    if options.megabytes is not None:
        kept = dataset.within_budget(photos, options.megabytes * 1e6 - 200, options.seed)
    if not kept:
        raise CloseupError(f"{out}: not one photo fits in that size; raise --megabytes.")
    with drafting(out.parent) as draft:
        write_pack(draft / out.name, kept)
        ledger.commit(key, draft, origin=origin)
    faces, heads = sum(len(p.label.faces) for p in kept), sum(bool(p.label.head) for p in kept)
    say(f"{out}: {len(kept)} of {len(photos)} photos, with {faces} faces and {heads} fitted heads")
    return Packed(out, len(kept), len(photos) - len(kept), faces, heads)


def _paths(data: Sequence[Path | str]) -> list[Path]:
    paths = [Path(data)] if isinstance(data, Path | str) else [Path(one) for one in data]
    if not paths:
        raise UsageError("No data; name at least one folder of photos or one pack.")
    for path in paths:
        if not path.exists():
            raise CloseupError(f"{path}: no such file or folder; check the path.")
    return paths


def _build_head(paths: list[Path], out: Path) -> Trained:
    from closeup.training.head.build import CREDIT, build_head_model

    if len(paths) != 1:
        raise UsageError("closeup train head takes one file: a model of scanned heads, as .npz.")
    weights = out / head_model.FILE_NAME
    save_bytes(weights, build_head_model(paths[0]).to_bytes(CREDIT))
    say(f"Built {weights}. A changed head model needs its own reconstructor.")
    return Trained(weights, None)


def _recipe(network: NetworkName, photos: list[Photo], options: TrainOptions) -> Recipe:
    from closeup.training import detector, reconstructor, restorer, upscaler
    from closeup.training.upscaler_network import RcanSize

    match network:
        case "detector":
            return detector.DetectorRecipe(photos)
        case "restorer":
            parts = find_weights("reconstructor.onnx", options.models)
            return restorer.RestorerRecipe(photos, parts, detail=not options.no_detail)
        case "reconstructor":
            head = head_model.load_head_model(options.models)
            return reconstructor.ReconstructorRecipe(photos, head)
        case "upscaler":
            size = RcanSize(*options.size) if options.size else None
            return upscaler.upscaler_recipe(photos, options.preset, size)
    raise UsageError(f"There is no network called {network}; see closeup train --help.")
