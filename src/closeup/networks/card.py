"""The card that travels with a network's weights."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from closeup.errors import CloseupError


@dataclass(kw_only=True)
class TrainingRun:
    """One stretch of training that the weights carry."""

    command: str
    data: list[str]
    credit: str
    steps: int
    minutes: float
    hardware: str


@dataclass(kw_only=True)
class Card:
    """What a network learned from, for how long, and how it scores on held-out training data."""

    format: Literal[1] = 1
    network: str
    backbones: str
    parameters: int
    runs: list[TrainingRun]
    scores: dict[str, float]

    def to_bytes(self) -> bytes:
        """The content of its file."""
        return json.dumps(asdict(self), indent=2).encode() + b"\n"


def card_path(weights: Path) -> Path:
    """Where the card of a weights file lies."""
    return weights.with_suffix(".card.json")


def read_card(weights: Path) -> Card:
    """The card beside a weights file."""
    path = card_path(weights)
    try:
        stored = json.loads(path.read_bytes())
        return Card(**stored | {"runs": [TrainingRun(**run) for run in stored["runs"]]})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CloseupError(f"{path}: no readable card; keep it beside its weights.") from error


def describe_scores(scores: dict[str, float]) -> str:
    """Scores on one line."""
    return ", ".join(f"{name} {score:.3g}" for name, score in scores.items())
