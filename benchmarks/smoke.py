"""A tiny run of each benchmark, on stand-in data. It shows that they work, and measures nothing."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.size import SWITCH
from benchmarks.stand_in import write_stand_in_data

FOLDER = Path(__file__).parent


def benchmark_names():
    """The modules that are programs."""
    return [
        ".".join(path.relative_to(FOLDER).with_suffix("").parts)
        for path in sorted(FOLDER.rglob("*.py"))
        if path.name != "smoke.py" and '__name__ == "__main__"' in path.read_text("utf-8")
    ]


def works(name, data, scratch):
    """Run one, and show its output if it fails or prints no table."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", data],
        env=os.environ | {SWITCH: "1", "TMPDIR": scratch},
        cwd=FOLDER.parent,
        capture_output=True,
        text=True,
    )
    good = done.returncode == 0 and "|" in done.stdout
    if not good:
        print(done.stdout, done.stderr)
    seconds = time.perf_counter() - started
    print(f"{name}: {'works' if good else 'FAILS'} ({seconds:.0f} s)", flush=True)
    return good


def main():
    names = benchmark_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=names, help="by default, all")
    parser.add_argument("--data", type=Path, help="keep the stand-in data here, and use it again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = (args.data or Path(scratch, "data")).absolute()
        if not data.exists():
            write_stand_in_data(data)
        results = [works(name, data, scratch) for name in args.names or names]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
