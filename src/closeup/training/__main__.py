"""`python -m closeup.training`: `closeup train` for packs, where Closeup is not installed."""

import argparse
import sys
import time
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from closeup.errors import CloseupError, UsageError
from closeup.jobs.progress import complain, show_progress
from closeup.options.train import NetworkName, TrainOptions


def main() -> int:
    """The status is as for `closeup`."""
    started = time.monotonic()
    parser = argparse.ArgumentParser("python -m closeup.training", description=__doc__)
    parser.add_argument(
        "network",
        choices=[n for n in get_args(NetworkName) if n not in ("head", "albedo", "appearance")],
    )
    parser.add_argument("packs", nargs="+", type=Path)
    parser.add_argument("-o", "--out", required=True, type=Path)
    for option in fields(TrainOptions):
        reading: dict[str, Any] = {"type": Path if option.name == "models" else _numbers}
        if isinstance(option.default, bool | str):
            reading = {"action": "store_true"} if option.default is False else {}
        parser.add_argument(f"--{option.name.replace('_', '-')}", default=option.default, **reading)
    given = vars(parser.parse_args())
    network, packs, out = (given.pop(name) for name in ("network", "packs", "out"))
    show_progress()
    try:
        options = TrainOptions(**given)
        options.refuse_idle(network)
        from closeup.training.data.pack import checksum, read_pack
        from closeup.training.loop import Data, build_recipe, train

        photos = [photo for pack in packs for photo in read_pack(pack)]
        data = Data([pack.name for pack in packs], checksum(photos), started)
        train(build_recipe(network, photos, options), out, data)
    except CloseupError as error:
        complain(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _numbers(word: str) -> float | list[float]:
    values = [int(part) if part.isdigit() else float(part) for part in word.split(",")]
    return values if len(values) > 1 else values[0]


if __name__ == "__main__":
    sys.exit(main())
