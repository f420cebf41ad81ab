"""The one training loop: seeded, resumable, on a budget."""

import copy
import json
import signal
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from closeup.errors import CloseupError, UsageError
from closeup.jobs.ledger import Ledger, drafting
from closeup.jobs.outputs import open_output
from closeup.jobs.progress import progress, say
from closeup.networks.card import Card, TrainingRun, card_path, describe_scores, read_card
from closeup.networks.files import find_weights
from closeup.options.train import TrainOptions
from closeup.training.checkpoint import (
    Position,
    checkpoint_name,
    load_checkpoint,
    read_position,
    save_checkpoint,
)
from closeup.training.data.codec import encode_png
from closeup.training.data.photos import Photo
from closeup.training.export import load_onnx_weights
from closeup.training.recipe import Recipe

_CHECKPOINT_SECONDS = 240
_TICKS = 200  # of the progress bar
_STEPS_UNCHECKED = 16  # Looking at a loss makes the host wait for the device.


@dataclass(frozen=True)
class Data:
    """What a run learns from: names for the card, a checksum, and when its loading began."""

    names: list[str]
    checksum: int = 0
    started: float = field(default_factory=time.monotonic)


def build_recipe(network: str, photos: Sequence[Photo], options: TrainOptions) -> Recipe:
    """The recipe of that name, for these photos."""
    if network != "reconstructor":
        photos = [photo for photo in photos if not photo.rendered]
    return import_module(f"closeup.training.{network}.recipe").build(photos, options)


def train(recipe: Recipe, folder: Path, data: Data) -> Card:
    """Train until the budget is spent, leaving weights, card, log and pictures in `folder`.

    A checkpoint in `folder` is taken up where it stopped. Ctrl-C and SIGTERM save, and then end
    the program as they would have.
    """
    with open_output(folder, recipe.options.overwrite) as ledger:
        run = Run(recipe, ledger, data)
        if run.position.step and run.spent() >= 1:
            say(f"{folder}: this run is finished, and stays as it is. A larger budget goes on.")
            return read_card(folder / recipe.files()[0])
        # Denormals are very slow on a CPU. The setting is the thread's, so the caller gets it back.
        torch.set_flush_denormal(True)
        try:
            return _finish(run)
        finally:
            torch.set_flush_denormal(False)


def _finish(run: "Run") -> Card:
    recipe = run.recipe
    with _deferring_signals() as stops:
        for tick in progress(range(1, _TICKS + 1), f"Training the {recipe.name}"):
            while not stops and (run.spent() < tick / _TICKS or not run.position.step):
                run.step()
                if time.monotonic() - run.saved_at > _CHECKPOINT_SECONDS and run.spent() < 1:
                    say(f"Step {run.position.step}: {describe_scores(run.save().scores)}")
        card = run.save()
    say(f"Trained the {recipe.name} for {run.position.step} steps: {describe_scores(card.scores)}")
    if signal.SIGINT in stops:
        raise KeyboardInterrupt
    if stops:
        raise SystemExit(128 + stops[0])
    return card


class Run:
    """A recipe's weights, their running average and the optimisers, from a start or checkpoint."""

    def __init__(self, recipe: Recipe, ledger: Ledger, data: Data) -> None:
        self.recipe, self.ledger, self.options, self.data = recipe, ledger, recipe.options, data
        self.folder, self.key = ledger.out, f"train/{recipe.name}"
        self.log, self.sheet = (f"{recipe.name}.{end}" for end in ("log.jsonl", "validation.png"))
        self.earlier_runs = self._load_start()
        card = card_path(Path(recipe.files()[0])).name
        others = checkpoint_name(recipe.name), card, self.log, self.sheet
        ledger.check(self.key, [*recipe.files(), *others])
        self.position = self._find_position()
        self.average = copy.deepcopy(recipe.model).requires_grad_(False).eval()
        self.modules = nn.ModuleDict(
            {"model": recipe.model, "average": self.average, "aids": recipe.aids()}
        )
        self.modules.to(recipe.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = recipe.optimisers()
        self.rates = [optimiser.param_groups[0]["lr"] for optimiser in self.optimisers]
        self.logged = b""
        if self.position.step:
            load_checkpoint(self.folder, recipe.name, self.modules, self.optimisers)
            with suppress(FileNotFoundError):
                self.logged = (self.folder / self.log).read_bytes()
        self.began = data.started - self.position.seconds
        self.saved_at, self.saving_takes = time.monotonic(), 0.0
        self.unchecked: list[dict[str, Tensor]] = []
        self.recent: dict[str, list[float]] = defaultdict(list)

    def spent(self) -> float:
        """The share of the budget that is gone. Time is kept back for the last save."""
        if self.options.steps:
            return self.position.step / self.options.steps
        return (time.monotonic() - self.began + self.saving_takes) / (60 * self.options.minutes)

    def step(self) -> None:
        """Learn from one batch."""
        recipe, step = self.recipe, self.position.step
        factor = self.options.rate * recipe.rate_at(step, self.spent())
        # A batch depends only on where it stands, so a resumed run sees what a whole one would.
        rng = np.random.default_rng([self.options.seed, len(self.earlier_runs), step])
        torch.manual_seed(int(rng.integers(2**62)))
        with torch.no_grad():
            batch = recipe.draw(rng)
        with recipe.mixed_precision():
            losses = recipe.losses(batch, rng)
        self.modules.zero_grad()
        torch.stack([loss.float() for loss in losses.values()]).sum().backward()
        gradient = nn.utils.clip_grad_norm_(recipe.model.parameters(), 1.0, foreach=True)
        for optimiser, rate in zip(self.optimisers, self.rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * factor
            optimiser.step()
        follow = get_ema_multi_avg_fn(1 - max(0.004, 8 / (step + 8)))
        follow(_floats(self.average), _floats(recipe.model), step)
        self.position.step += 1
        self.unchecked.append({n: v.detach() for n, v in (losses | {"gradient": gradient}).items()})
        if len(self.unchecked) == _STEPS_UNCHECKED:
            self._check_losses()

    def save(self) -> Card:
        """Write the checkpoint, the weights, a sheet, the card and a line of the log."""
        recipe, started = self.recipe, time.monotonic()
        self._check_losses()
        self.position.seconds = started - self.began
        with drafting(self.folder) as draft, torch.no_grad():
            save_checkpoint(draft, recipe.name, self.modules, self.optimisers, self.position)
            validation = recipe.validate(self.average)
            recipe.export(copy.deepcopy(self.average).cpu(), draft)
            (draft / self.sheet).write_bytes(encode_png(validation.sheet))
            card = Card(
                network=recipe.name,
                backbones=recipe.backbones,
                parameters=sum(weight.numel() for weight in recipe.model.parameters()),
                runs=[*self.earlier_runs, self._this_run()],
                scores={name: round(float(v), 4) for name, v in validation.scores.items()},
            )
            card_path(draft / recipe.files()[0]).write_bytes(card.to_bytes())
            self.logged += self._log_line(card)
            (draft / self.log).write_bytes(self.logged)
            self.ledger.commit(self.key, draft)
        self.saved_at = time.monotonic()
        self.saving_takes = self.saved_at - started
        return card

    def _load_start(self) -> list[TrainingRun]:
        paths = [find_weights(name, self.options.models) for name in self.recipe.files()]
        if paths[0].resolve().parent == self.folder.resolve():
            raise UsageError(f"{self.folder}: training starts from here; give another -o folder.")
        present = [] if self.options.scratch else [path for path in paths if path.exists()]
        if present != paths:
            self.recipe.start_afresh()
        if paths[0] not in present:
            return []
        load_onnx_weights(self.recipe.model, present, whole=present == paths)
        return read_card(paths[0]).runs

    def _find_position(self) -> Position:
        """A checkpoint is taken up only by a run on the same data and from the same start."""
        name = self.recipe.name
        start = zlib.crc32(repr((self.earlier_runs, self.recipe.flags)).encode())
        origin = f"{self.data.checksum:08x}-{start:08x}"
        if (self.folder / checkpoint_name(name)).exists():
            position = read_position(self.folder, name)
            if not position.origin:  # Format 1 says so only on its card.
                *earlier, last = read_card(self.folder / self.recipe.files()[0]).runs
                if last.data == self.data.names and bool(earlier) == bool(self.earlier_runs):
                    position.origin, self.earlier_runs = origin, earlier
            if position.origin == origin:
                return position
        if self.ledger.get(self.key) and not self.options.overwrite:
            raise CloseupError(
                f"{self.folder}: its {name} was trained on other data or from other weights, or "
                "has lost its checkpoint; give another -o folder, or add --overwrite to replace it."
            )
        return Position(origin=origin)

    def _check_losses(self) -> None:
        values = [(name, value.item()) for step in self.unchecked for name, value in step.items()]
        self.unchecked.clear()
        for name, value in values:
            if not np.isfinite(value):
                raise CloseupError(f"{self.folder}: training diverged; resume with a lower --rate.")
            self.recent[name].append(value)

    def _log_line(self, card: Card) -> bytes:
        entry = {"step": self.position.step, "minutes": card.runs[-1].minutes} | card.scores
        entry |= {name: round(float(np.mean(seen)), 4) for name, seen in self.recent.items()}
        self.recent.clear()
        return json.dumps(entry).encode() + b"\n"

    def _this_run(self) -> TrainingRun:
        options, device = self.options, self.recipe.device
        budget = f"--steps {options.steps}" if options.steps else f"--minutes {options.minutes:g}"
        flags = f"{budget} --seed {options.seed} --batch {self.recipe.batch} --rate {options.rate}"
        return TrainingRun(
            command=f"closeup train {self.recipe.name} DATA -o DIR {flags}{self.recipe.flags}"
            + ("" if self.earlier_runs else " --scratch"),
            data=self.data.names,
            credit=options.credit,
            steps=self.position.step,
            minutes=round(self.position.seconds / 60, 1),
            hardware=torch.cuda.get_device_name(device)
            if device.type == "cuda"
            else f"CPU, {torch.get_num_threads()} thread(s)",
        )


@contextmanager
def _deferring_signals() -> Iterator[list[int]]:
    """The requests to stop that have come. A step that was cut short could not be saved."""
    stops: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _frame: stops.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    try:
        yield stops
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _floats(model: nn.Module) -> list[Tensor]:
    return [value for value in model.state_dict().values() if value.is_floating_point()]
