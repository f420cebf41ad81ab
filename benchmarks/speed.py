"""Every timing in one run: faces, the upscaler and captures, each beside its peers."""

import subprocess
import sys

from benchmarks.faces.shared import arguments
from benchmarks.size import sized


def main():
    args = arguments(__doc__).parse_args()
    common = [args.data, *(["--models", args.models] if args.models else [])]
    timings = (
        ["faces.speed", *(["--mediapipe", args.mediapipe] if args.mediapipe else [])],
        ["upscale", "--only", "speed"],
        ["captures.speed"],
    )
    for module, *own in sized(timings, tiny=timings[1:2]):
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *common, *own], check=True)


if __name__ == "__main__":
    main()
