"""A batch whose results go into OUT through its ledger, here or from a cluster."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from closeup.errors import CloseupError
from closeup.jobs.batch import Batch, Failure, run_batch
from closeup.jobs.ledger import Ledger, discard_draft, new_draft
from closeup.jobs.progress import complain


def sift[Item](
    items: Sequence[Item], check: Callable[[Item], None]
) -> tuple[list[Item], list[Failure]]:
    """The items that pass a check, and a line for each that is refused."""
    passed, refused = [], []
    for item in items:
        try:
            check(item)
            passed.append(item)
        except CloseupError as error:
            refused.append(Failure(str(item), str(error)))
            complain(str(error))
    return passed, refused


def run_drafts[Item, Result](
    ledger: Ledger,
    items: Sequence[Item],
    work: Callable[[Item, Path], Result],
    commit: Callable[[Item, Path, Result], object],
    description: str,
    cluster: str | None = None,
) -> Batch[Result]:
    """`run_batch`, where `work` fills a draft for each item, and `commit` then runs here."""

    def finish(item: Item, made: tuple[Path, Result]) -> None:
        try:
            commit(item, *made)
        finally:
            discard_draft(made[0])

    drafted = partial(_in_draft, work, ledger.out.absolute())
    batch = run_batch(items, drafted, description, cluster=cluster, on_result=finish)
    return Batch([result for _, result in batch.results], batch.failures)


def _in_draft[Item, Result](
    work: Callable[[Item, Path], Result], out: Path, item: Item
) -> tuple[Path, Result]:
    draft = new_draft(out)
    try:
        return draft, work(item, draft)
    except BaseException:
        discard_draft(draft)
        raise
