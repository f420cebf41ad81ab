"""Gather what one network needs to train on a bare GPU host, in a folder of a given size.

The folder gets the source, that network's weights alone, and as much of the packs as then fits:

    python tools/training_kit.py restorer faces.pack -o kit
    cd kit && python3 -m closeup.training restorer data.pack -o out --minutes 9
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from closeup.networks.files import SHIPPED, find_weights
from closeup.networks.tensor_files import tensor_bytes
from closeup.training import backbone
from closeup.training.data.pack import read_pack, write_pack
from closeup.training.labelling.budget import within_budget

RESNET = backbone.file_name(backbone.REPOSITORY)
FURTHER_FILES = {"reconstructor": ["head.safetensors"], "restorer": [RESNET]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("packs", nargs="+", type=Path)
    parser.add_argument("-o", "--out", required=True, type=Path, help="a new folder")
    parser.add_argument("--models", type=Path, help="weights to go on from")
    parser.add_argument("--megabytes", type=float, default=64)
    given = parser.parse_args()
    start = find_weights(f"{given.network}.onnx", given.models)
    if given.out.exists() or not start.exists():
        parser.error(f"{given.out} must be new, and {start} must exist")
    photos = [photo for pack in given.packs for photo in read_pack(pack)]
    photos = [photo for photo in photos if given.network == "reconstructor" or not photo.rendered]

    unneeded = shutil.ignore_patterns("__pycache__", SHIPPED.name)
    shutil.copytree(SHIPPED.parents[1], given.out / "closeup", ignore=unneeded)
    (weights := given.out / "closeup/networks/weights").mkdir()
    patterns = f"{given.network}.card.json", f"{given.network}*.onnx*"
    own = [file.name for pattern in patterns for file in start.parent.glob(pattern)]
    for name in own + FURTHER_FILES.get(given.network, []):
        if name == RESNET:
            (weights / name).write_bytes(used_part_of_resnet(given.models))
        else:
            shutil.copyfile(find_weights(name, given.models), weights / name)

    used = sum(file.stat().st_size for file in given.out.rglob("*"))
    kept = within_budget(photos, given.megabytes * 1e6 - used - 200, seed=0)
    write_pack(given.out / "data.pack", kept)
    print(f"{given.out}: {used / 1e6:.1f} MB without the pack, {len(kept)} of {len(photos)} photos")


def used_part_of_resnet(models: Path | None) -> bytes:
    """Its first three stages in half precision: 5.6 MB of the 47."""
    published = backbone.pretrained_weights(models)
    names = [name for name in backbone.Backbone().state_dict() if name in published]
    arrays = {name: published[name] for name in names}
    return tensor_bytes(
        {n: a.astype(np.float16) if a.ndim > 1 else a for n, a in arrays.items()}, {}
    )


if __name__ == "__main__":
    main()
