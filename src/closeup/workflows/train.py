"""`closeup train` and `closeup pack`. PyTorch is imported only when training starts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from closeup.errors import CloseupError, UsageError
from closeup.face.appearance import albedo_prior, prior
from closeup.face.morphable import model as head_model
from closeup.jobs.batch import Failure
from closeup.jobs.inputs import Inputs
from closeup.jobs.ledger import Origin, drafting
from closeup.jobs.outputs import open_output, read_ledger
from closeup.jobs.progress import progress, say
from closeup.networks.card import Card, card_path, read_card
from closeup.options.checks import checked
from closeup.options.common import CommonOptions
from closeup.options.train import NetworkName, PackOptions, TrainOptions
from closeup.training.data import pack
from closeup.training.data.photos import Photo
from closeup.training.labelling.budget import within_budget
from closeup.training.labelling.folders import load_photos
from closeup.training.labelling.guides import with_guides
from closeup.training.labelling.heads import with_mediapipe_heads, with_own_heads
from closeup.training.reconstructor.studio import render_heads

_MOST_RENDERS = 10_000  # heads, for data that brings none


@dataclass(frozen=True)
class Trained:
    """The weights that were written, and their card. The head model's credit is inside it."""

    weights: Path
    card: Card | None
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class Packed:
    """A pack, and what went into it."""

    path: Path
    photos: int
    left_out: int
    faces: int
    heads: int
    failures: list[Failure]


@checked
def train_network(
    network: NetworkName,
    data: Inputs,
    out: Path | str,
    options: TrainOptions | None = None,
) -> Trained:
    """Train one network into `out`, which every command then takes as `models`."""
    options, paths, out = options or TrainOptions(), _paths(data), Path(out)
    started = time.monotonic()
    options.refuse_idle(network)
    if network == "head":
        return _build_head(paths, out, options.overwrite)
    if network == "appearance":
        return _build_appearance(paths, out, options, started)
    if network == "albedo":
        return _build_albedo(paths, out, options)
    if not find_spec("torch"):
        raise UsageError("closeup train needs PyTorch; install Closeup's `train` extra.")
    from closeup.training.loop import Data, build_recipe, train

    loaded = load_photos(paths, CommonOptions(models=options.models), out)
    photos = loaded.results
    source = Data([path.name for path in paths], pack.checksum(photos), started)
    if network == "reconstructor":
        photos = _with_heads_and_renders(photos, options)
    if network == "restorer" and not options.no_detail:
        photos = with_guides(photos, CommonOptions(models=options.models))
    recipe = build_recipe(network, photos, options)
    card = train(recipe, out, source)
    say(f"Use --models {out}")
    return Trained(out / recipe.files()[0], card, loaded.failures)


@checked
def pack_photos(data: Inputs, out: Path | str, options: PackOptions | None = None) -> Packed:
    """Label photos once, and store them with their labels in one file that training takes."""
    options, paths, out = options or PackOptions(), _paths(data), Path(out)
    if out.suffix != pack.SUFFIX:
        raise UsageError(f"{out}: the name of a pack ends in {pack.SUFFIX}.")
    ledger, key = read_ledger(out.parent, options.overwrite), f"pack/{out.name}"
    ledger.protect(paths)
    ledger.check(key, [out.name])
    # Only its place tells one DATA from another: a digest would mean reading all of it twice.
    place = ledger.origin(*paths).path
    ledger.require_same_input(key, origin := Origin(place, place))
    common = CommonOptions(models=options.models)
    loaded = load_photos(paths, common)
    photos = loaded.results
    if options.points is not None:
        photos = with_mediapipe_heads(photos, options.points, common)
    if options.heads:
        photos = with_own_heads(photos, common)
    if options.guides:
        photos = with_guides(photos, common)
    if options.renders:
        photos += render_heads(
            head_model.load_head_model(options.models), photos, options.renders, options.seed
        )
    if options.megabytes is None:
        kept = [pack.recoded(photo) for photo in progress(photos, "Compressing")]
    else:
        kept = within_budget(photos, options.megabytes * 1e6 - 200, options.seed)
    if not kept:
        raise CloseupError(f"{out}: not one photo fits in that size; raise --megabytes.")
    with drafting(out.parent) as draft:
        pack.write_pack(draft / out.name, kept)
        ledger.commit(key, draft, origin=origin)
    faces, heads = sum(len(p.label.faces) for p in kept), sum(bool(p.label.head) for p in kept)
    given = len(photos) + len(loaded.failures)
    say(f"{out}: {len(kept)} of {given} photos, with {faces} faces and {heads} fitted heads")
    return Packed(out, len(kept), given - len(kept), faces, heads, loaded.failures)


def _with_heads_and_renders(photos: list[Photo], options: TrainOptions) -> list[Photo]:
    """What `pack --heads --renders` would have added, if the data lacks it."""
    if not any(photo.label.head for photo in photos):
        photos = with_own_heads(photos, CommonOptions(models=options.models))
    if any(photo.rendered for photo in photos):
        return photos
    head, count = head_model.load_head_model(options.models), min(_MOST_RENDERS, 2 * len(photos))
    return photos + render_heads(head, photos, count, options.seed)


def _paths(data: Inputs) -> list[Path]:
    paths = [Path(data)] if isinstance(data, Path | str) else [Path(one) for one in data]
    if not paths:
        raise UsageError("No data; name at least one folder of photos or one pack.")
    for path in paths:
        if not path.exists():
            raise CloseupError(f"{path}: no such file or folder; check the path.")
    return paths


def _build_head(paths: list[Path], out: Path, overwrite: bool) -> Trained:
    from closeup.training.head.build import CREDIT, build_head_model

    if len(paths) != 1:
        raise UsageError("closeup train head takes one file: a model of scanned heads, as .npz.")
    weights = out / head_model.FILE_NAME
    _save_built([weights], paths, overwrite, lambda: [build_head_model(paths[0]).to_bytes(CREDIT)])
    say(f"Built {weights}. A changed head model needs its own reconstructor.")
    return Trained(weights, None)


def _build_albedo(paths: list[Path], out: Path, options: TrainOptions) -> Trained:
    from closeup.training.head.albedo import build_albedo_prior
    from closeup.training.head.sitters import sitters_views

    common, weights = CommonOptions(models=options.models), out / albedo_prior.FILE_NAME
    loaded = load_photos(paths, common, out)

    def build() -> list[bytes]:
        model = head_model.load_head_model(options.models)
        people = sitters_views(loaded.results, common)
        return [build_albedo_prior(model, people).to_bytes(options.credit)]

    _save_built([weights], paths, options.overwrite, build)
    say(f"Built {weights}. Use --models {out}")
    return Trained(weights, None, loaded.failures)


def _build_appearance(
    paths: list[Path], out: Path, options: TrainOptions, started: float
) -> Trained:
    from closeup.training.appearance.learn import learn_appearance

    common, weights = CommonOptions(models=options.models), out / prior.FILE_NAME
    loaded = load_photos(paths, common, out)

    def build() -> list[bytes]:
        photos, names = with_own_heads(loaded.results, common), [path.name for path in paths]
        model, card = learn_appearance(photos, names, options, started)
        return [model.to_bytes(), card.to_bytes()]

    _save_built([weights, card_path(weights)], paths, options.overwrite, build)
    say(f"Built {weights}. Use --models {out}")
    return Trained(weights, read_card(weights), loaded.failures)


def _save_built(
    files: list[Path], paths: list[Path], overwrite: bool, build: Callable[[], list[bytes]]
) -> None:
    names = [file.name for file in files]
    with open_output(files[0].parent, overwrite) as ledger:
        ledger.check(key := f"train/{files[0].stem}", names)
        ledger.require_same_input(key, origin := ledger.origin(*paths))
        ledger.save(key, dict(zip(names, build(), strict=True)), origin=origin)
