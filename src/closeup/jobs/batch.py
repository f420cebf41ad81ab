"""Doing one piece of work for each of many inputs, here or on a cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass

from closeup.errors import CloseupError, UsageError
from closeup.jobs.atomic import DiskFullError
from closeup.jobs.executors import open_executor
from closeup.jobs.progress import complain, progress


@dataclass(frozen=True)
class Failure:
    """An input that could not be done, and the line that says why."""

    input: str
    message: str


@dataclass(frozen=True)
class Batch[Result]:
    """What came of each input, in the inputs' order."""

    results: list[Result]
    failures: list[Failure]


def run_batch[Item, Result](
    items: Sequence[Item],
    work: Callable[[Item], Result],
    description: str,
    *,
    cluster: str | None = None,
    on_result: Callable[[Item, Result], None] | None = None,
) -> Batch[Result]:
    """Do `work` for each item. One that fails is reported in a line, and the rest are done.

    With `cluster`, the address of a Dask scheduler, `work` and the items are pickled, and paths
    in them must be absolute. `on_result` runs here as each item ends well, and may still fail it.
    """
    results: dict[int, Result] = {}
    failures: dict[int, Failure] = {}
    with open_executor(cluster) as (executor, window):
        finished = _as_finished(executor, window, work, items)
        for index, future in progress(finished, description, len(items)):
            try:
                result = future.result()
                if on_result is not None:
                    on_result(items[index], result)
                results[index] = result
            except UsageError, DiskFullError:
                raise
            except Exception as error:
                failures[index] = Failure(str(items[index]), describe(error, str(items[index])))
                complain(failures[index].message)
    return Batch(
        [results[index] for index in sorted(results)],
        [failures[index] for index in sorted(failures)],
    )


def describe(error: Exception, subject: str) -> str:
    """One line for any failure. With CLOSEUP_DEBUG set, an unforeseen one is raised instead."""
    if isinstance(error, CloseupError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{subject}: out of memory; use a smaller input or scale."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or subject}: {error.strerror}; check the path and its permissions."
    if os.environ.get("CLOSEUP_DEBUG"):
        raise error
    cause = " ".join(str(error).split())
    return f"{subject}: failed with {type(error).__name__} ({cause}); CLOSEUP_DEBUG=1 shows where."


def _as_finished[Item, Result](
    executor: Executor, window: int, work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[tuple[int, Future[Result]]]:
    """Each item's index and future as it ends, with at most `window` of them under way."""
    running: dict[Future[Result], int] = {}
    for index, item in enumerate(items):
        running[executor.submit(work, item)] = index
        while len(running) >= (1 if index == len(items) - 1 else window):
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future
