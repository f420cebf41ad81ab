"""Progress bars and messages on standard error. Silent until `show_progress` turns them on."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager

_shown = False
_problems_shown = False


def show_progress(shown: bool = True) -> None:
    """Turn bars and messages on or off. After either call, problems are printed."""
    global _shown, _problems_shown
    _shown, _problems_shown = shown, True


def say(message: str) -> None:
    """Tell of progress or of a result, unless quiet."""
    if _shown:
        _print(message)


def complain(message: str) -> None:
    """Tell of a problem, even under --quiet. From Python, problems come back in the result."""
    if _problems_shown:
        _print(f"closeup: {message}")


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """The items, with a bar that advances as each one is finished."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with progress_bar(description, total) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A bar, as the function that advances it. Bars may nest, and vanish when they end."""
    if not (_shown and sys.stderr.isatty()):
        yield lambda _amount: None
        return
    from closeup.jobs.terminal import terminal_bar

    with terminal_bar(_printable(description), total) as advance:
        yield advance


def _print(message: str) -> None:
    print(_printable(message), file=sys.stderr)  # Rich lifts this above any live bar.


def _printable(text: str) -> str:
    """A file's name may hold line breaks, or a terminal's escape codes."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
