"""The failures that a user can mend. Each message names the file, the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class CloseupError(Exception):
    """An input or output that cannot be used. The command prints one line and exits with 1."""


class UsageError(CloseupError, ValueError):
    """A wrong call, such as an option out of range. The command exits with 2."""


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Put a file's name before the errors of code that was given only its contents."""
    try:
        yield
    except UsageError:
        raise
    except CloseupError as error:
        raise type(error)(f"{subject}: {error}") from error


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Make the system's refusal to write a file one of our errors."""
    try:
        yield
    except OSError as error:
        raise CloseupError(f"{path}: {error.strerror}; write it somewhere else.") from error
