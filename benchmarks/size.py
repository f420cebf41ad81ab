"""Sizes and counts that shrink when a benchmark is run only to see that it works."""

import os

SWITCH = "CLOSEUP_TINY_BENCHMARKS"


def sized(full, *, tiny):
    """`tiny` under `python -m benchmarks.smoke`, and otherwise `full`."""
    return tiny if SWITCH in os.environ else full
