"""Opening an output folder. Training does this on Python 3.12 too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from closeup.jobs.ledger import Ledger
from closeup.jobs.lock import lock_folder
from closeup.jobs.migrate import adopt_unrecorded


@contextmanager
def open_output(out: Path, overwrite: bool = False) -> Iterator[Ledger]:
    """Make and lock `out`, and give its ledger."""
    with lock_folder(out):
        ledger = read_ledger(out, overwrite)
        ledger.recover()
        try:
            yield ledger
        finally:
            ledger.recover()
            if not ledger.is_new:
                ledger.digests.save()


def read_ledger(out: Path, overwrite: bool = False) -> Ledger:
    """The ledger without the lock, which is enough to write a single file."""
    ledger = Ledger(out, overwrite)
    if ledger.is_new:
        adopt_unrecorded(ledger)
    return ledger
