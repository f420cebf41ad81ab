"""Tuning the upscaler to one performer without PyTorch: its last layer, by least squares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from closeup.arrays import Floats, Indices, Mask, Pixels, Rgb
from closeup.geometry.islands import continue_islands
from closeup.imaging.measure import psnr_y
from closeup.imaging.pictures import to_depth
from closeup.imaging.resample import bicubic
from closeup.imaging.tiles import tiles
from closeup.jobs.atomic import save_bytes
from closeup.networks.card import TrainingRun, card_path, read_card
from closeup.networks.runner import Network
from closeup.options.common import CommonOptions
from closeup.superres.upscale import run_upscaler, upscaler_weights

PATCH = 64  # pixels a side, before enlarging
FEWEST_PATCHES = 8

_HELD_OUT_ONE_IN = 4
_WORTHWHILE_DB = 0.01
_RIDGE = 0.01  # of the features' mean power: a pull towards the weights that it starts from
_BORDER = 4  # pixels of a small patch that the convolutions' padding spoils


@dataclass(frozen=True)
class Example:
    """A sharp picture, and what the upscaler would be given in its place."""

    small: Rgb
    large: Annotated[NDArray, "2H 2W 3"]
    counts: Annotated[NDArray[np.bool_], "2H 2W"]  # where `large` shows the performer


@dataclass(frozen=True)
class Patches:
    """Pairs to learn from."""

    small: Annotated[NDArray, "N 64 64 3"]
    large: Annotated[NDArray, "N 128 128 3"]
    counts: Annotated[NDArray[np.bool_], "N 128 128"]  # true where `large` is to be trusted

    def __len__(self) -> int:
        return len(self.small)

    def __getitem__(self, chosen: Indices | slice) -> Patches:
        return Patches(self.small[chosen], self.large[chosen], self.counts[chosen])

    def split(self) -> tuple[Patches, Patches]:
        """Those to fit, and those to judge by."""
        held_out = np.arange(len(self)) % _HELD_OUT_ONE_IN == 0
        return self[~held_out], self[held_out]


@dataclass(frozen=True)
class Tuning:
    """What came of tuning. Give `weights` to `upscale_picture`."""

    weights: Path | None  # None if the tuned network did not win
    gain_db: float  # in Y-PSNR, on the held-out patches
    patches: int


def halved(rgb: Rgb, covered: Mask | None = None, blur: float = 0) -> Example:
    """An example from an atlas or a still. `blur` is a camera's, as a sigma in the sharp pixels."""
    height, width = (side // 2 for side in rgb.shape[:2])
    covered = np.ones(rgb.shape[:2], bool) if covered is None else covered
    even = np.s_[: 2 * height, : 2 * width]
    large = to_depth(continue_islands(rgb, covered)[even], np.uint16)
    soft = cv2.GaussianBlur(large, (0, 0), blur) if blur else large
    small = bicubic(soft, width, height)
    return Example(to_depth(small, np.uint8) if rgb.itemsize == 1 else small, large, covered[even])


def choose_patches(examples: Iterable[Example], most: int = 160) -> Patches:
    """Up to `most` patches that do not overlap, drawn evenly from where the performer is."""
    rng, side = np.random.default_rng(0), 2 * PATCH
    kept: list[tuple[float, Sequence[Pixels]]] = []
    for example in examples:
        for tile in tiles(len(example.small), example.small.shape[1], PATCH, 0):
            large, counts = example.large[tile.target(2)], example.counts[tile.target(2)].copy()
            if counts.shape == (side, side) and counts.mean() > 0.3 and np.ptp(large[..., 1]):
                for edge in (np.s_[: 2 * _BORDER], np.s_[-2 * _BORDER :]):
                    counts[edge] = counts[:, edge] = False
                pair = (to_depth(p, np.uint16).copy() for p in (example.small[tile.core], large))
                kept.append((rng.random(), (*pair, counts)))
        kept = sorted(kept, key=lambda entry: entry[0])[:most]
    return Patches(*(np.array([parts[index] for _, parts in kept]) for index in range(3)))


def tune_last_layer(patches: Patches, folder: Path, options: CommonOptions) -> Tuning:
    """Solve the last convolution for these patches, and save the network in `folder` if it wins."""
    import onnx
    from onnx import numpy_helper

    if len(patches) < FEWEST_PATCHES:
        return Tuning(None, 0.0, len(patches))
    start = upscaler_weights(options)
    gain = float(Network(start, "cpu").metadata["head_gain"])
    model = onnx.load(start)
    graph = model.graph
    head = next(n for n in graph.node if n.op_type == "Conv" and "head.weight" in n.input[1])
    stored = next(weight for weight in graph.initializer if weight.name.startswith(head.input[1]))
    graph.output.append(onnx.helper.make_empty_tensor_value_info(head.input[0]))
    probe = _open(model.SerializeToString(), start, options)
    graph.output.pop()
    kernel = numpy_helper.to_array(stored)
    change = _solve(probe, head.input[0], patches.split()[0]).T.reshape(kernel.shape) / gain
    stored.CopyFrom(numpy_helper.from_array((kernel + change).astype(kernel.dtype), stored.name))
    return keep_if_better(model.SerializeToString(), patches, folder, options)


def keep_if_better(tuned: bytes, patches: Patches, folder: Path, options: CommonOptions) -> Tuning:
    """Judge a tuned network on the held-out patches, and save it with a card if it wins."""
    start, held_out = upscaler_weights(options), patches.split()[1]
    gain = _score(_open(tuned, start, options), held_out)
    gain -= _score(Network(start, options.device), held_out)
    if not gain > _WORTHWHILE_DB:
        return Tuning(None, gain, len(patches))
    card = read_card(start if card_path(start).exists() else start.with_name("upscaler.onnx"))
    card.scores = {"db_over_untuned": round(gain, 4)}
    card.runs.append(
        TrainingRun(
            command="--tune",
            data=[f"{len(patches)} patches of one performer"],
            credit="The take's owner.",
            steps=0,
            minutes=0,
            hardware="",
        )
    )
    save_bytes(card_path(folder / start.name), card.to_bytes())
    save_bytes(folder / start.name, tuned)
    return Tuning(folder / start.name, gain, len(patches))


def _solve(
    probe: Network, features_name: str, patches: Patches
) -> Annotated[Floats, "features*9 outputs"]:
    """The change of kernel that best explains what the network misses."""
    gram, moments = 0.0, 0.0
    for small, large, counts in zip(patches.small, patches.large, patches.counts, strict=True):
        found = probe(small=small.transpose(2, 0, 1)[None] / np.float32(65535))
        features = found[features_name][0]
        missed = large.transpose(2, 0, 1) / np.float32(65535) - found["large"][0]
        # The last layer gives 2 x 2 pixels at once in the compact network, and one in the paper's.
        side, step = features.shape[1], 2 * PATCH // features.shape[1]
        targets = missed.reshape(3, side, step, side, step).transpose(1, 3, 0, 2, 4)
        used = counts.reshape(side, step, side, step).all(axis=(1, 3))
        windows = sliding_window_view(np.pad(features, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
        rows = windows.transpose(1, 2, 0, 3, 4)[used].reshape(used.sum(), len(features) * 9)
        gram += (rows.T @ rows).astype(np.float64)
        moments += (rows.T @ targets[used].reshape(len(rows), 3 * step**2)).astype(np.float64)
    ridge = _RIDGE * np.mean(np.diag(gram)) + 1e-12
    return np.linalg.solve(gram + ridge * np.eye(len(np.diag(gram))), moments)


def _score(network: Network, patches: Patches) -> float:
    results = np.array([run_upscaler(network, small) for small in patches.small])
    return psnr_y(results.clip(0, 1), patches.large, patches.counts)


def _open(content: bytes, like: Path, options: CommonOptions) -> Network:
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, like.name)).write_bytes(content)
        return Network(path, options.device)
