"""The whole state of an unfinished run, in safetensors files of a size that can travel."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import torch
from numpy.typing import NDArray
from torch import nn

from closeup.errors import CloseupError
from closeup.networks.tensor_files import read_tensors, tensor_bytes
from closeup.training.export import in_shards


@dataclass
class Position:
    """How far a run has come, and a fingerprint of its data and starting point."""

    step: int = 0
    seconds: float = 0.0
    origin: str = ""  # Format 1 kept none.


def checkpoint_name(network: str, shard: int = 0) -> str:
    """The name of a checkpoint's file."""
    return f"{network}.checkpoint{f'-{shard + 1}' if shard else ''}.safetensors"


def save_checkpoint(
    folder: Path,
    network: str,
    modules: nn.Module,
    optimisers: list[torch.optim.Optimizer],
    position: Position,
) -> None:
    """Write the weights, the optimisers' moments and the position."""
    tensors = {f"module/{name}": value for name, value in modules.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in moments.items()}
    arrays = {name: value.numpy(force=True) for name, value in tensors.items()}
    shards = in_shards({name: array.nbytes for name, array in arrays.items()})
    metadata = {"position": json.dumps(asdict(position)), "shards": str(len(shards))}
    for number, names in enumerate(shards):
        shard = {name: arrays[name] for name in names}
        (folder / checkpoint_name(network, number)).write_bytes(tensor_bytes(shard, metadata))


def load_checkpoint(
    folder: Path, network: str, modules: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> None:
    """Put back what `save_checkpoint` wrote. Parts that a network has since gained stay as is."""
    with _reading(folder, network):
        arrays, _ = _read_shards(folder, network)
        weights, states = {}, [optimiser.state_dict() for optimiser in optimisers]
        for key, array in arrays.items():
            owner, name = key.split("/", 1)
            if owner == "module":
                weights[name] = torch.tensor(array)
            else:
                index, moment = name.split("/")
                states[int(owner)]["state"].setdefault(int(index), {})[moment] = torch.tensor(array)
        gained, unknown = modules.load_state_dict(weights, strict=False)
        if unknown:
            raise KeyError(unknown)
        if any(key.startswith("model.") for key in gained):
            return  # The moments are numbered by weight. They build up again in a few steps.
        for optimiser, state in zip(optimisers, states, strict=True):
            optimiser.load_state_dict(state)
            _match_layout(optimiser)


def read_position(folder: Path, network: str) -> Position:
    """Where the run in a folder stands."""
    with _reading(folder, network):
        return _read_shards(folder, network)[1]


@contextmanager
def _reading(folder: Path, network: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise CloseupError(
            f"{folder / checkpoint_name(network)}: this checkpoint is damaged, incomplete or from "
            "other settings; give another -o folder."
        ) from error


def _read_shards(
    folder: Path, network: str
) -> tuple[dict[str, Annotated[NDArray, "..."]], Position]:
    arrays, metadata = read_tensors(folder / checkpoint_name(network))
    for number in range(1, int(metadata.get("shards", 1))):
        more, its_metadata = read_tensors(folder / checkpoint_name(network, number))
        if its_metadata != metadata:
            raise ValueError("shards of different steps")
        arrays |= more
    return arrays, Position(**json.loads(metadata["position"]))


def _match_layout(optimiser: torch.optim.Optimizer) -> None:
    """Fused optimisers walk raw memory, so each moment must be laid out like its weight."""
    for weight, moments in optimiser.state.items():
        for name, value in moments.items():
            if value.ndim:
                moments[name] = torch.empty_like(weight).copy_(value)
