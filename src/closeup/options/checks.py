"""Checking values against their annotations, so that a Python call is held to what a flag is.

Training imports this on hosts with Python 3.12 and no other library, so it needs no more.
"""

import inspect
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cache, wraps
from numbers import Integral, Real
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    Protocol,
    Self,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from closeup.errors import UsageError

_IN_MEMORY = "this function only returns its result"
_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    NoneType: "None",
}


@dataclass(frozen=True)
class Within:
    """A closed range, as in `Annotated[int, Within(1, 100)]`. NaN lies in none."""

    lowest: float
    highest: float

    def __contains__(self, value: float) -> bool:
        return self.lowest <= value <= self.highest


class Numbers[Number](Protocol):
    """Several numbers, which a flag takes in one word, such as `--box 10,20,30,40`."""

    # Unlike the default, this alias shows the settings that `cli` attaches to the class.
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Number]: ...
    def __getitem__(self, index: Any, /) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings whose fields are checked, and made plain values, as their annotations say."""

    def __post_init__(self) -> None:
        for name, hint in _hints(type(self)).items():  # type: ignore[arg-type]
            object.__setattr__(self, name, check(_flag(name), getattr(self, name), hint))

    def with_absolute_paths(self) -> Self:
        """These options as a process in any other working folder needs them."""
        paths = {name: value for name, value in vars(self).items() if isinstance(value, Path)}
        return replace(self, **{name: path.absolute() for name, path in paths.items()})

    def refuse(self, *names: str, because: str) -> None:
        """Stop a call that has set any of these options, and would not use it."""
        defaults = {field.name: field.default for field in fields(self)}
        if idle := [_flag(name) for name in names if getattr(self, name) != defaults[name]]:
            them = "it" if len(idle) == 1 else "them"
            raise UsageError(f"{', '.join(idle)} would do nothing: {because}; leave {them} out.")

    def refuse_for_arrays(self, *also: str) -> None:
        """`refuse` what only a command that writes files can use."""
        names = {"overwrite", "cluster", "list", "keep_candidates", *also}
        self.refuse(*(f.name for f in fields(self) if f.name in names), because=_IN_MEMORY)

    def refuse_all_but(self, *names: str, because: str) -> None:
        """`refuse`, for every other option."""
        self.refuse(*(f.name for f in fields(self) if f.name not in names), because=because)


def checked[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make a public function check its arguments as their annotations say."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound, hints = inspect.signature(function).bind_partial(*args, **kwargs), _hints(function)
        for name, value in bound.arguments.items():
            bound.arguments[name] = check(f"{function.__name__}: {name}", value, hints[name])
        return function(*bound.args, **bound.kwargs)

    return call


def check(name: str, value: Any, hint: Any) -> Any:
    """The value as the hint's own type, or a UsageError that calls it `name`."""
    try:
        return _convert(value, hint)
    except (TypeError, ValueError, OverflowError):  # fmt: skip
        raise UsageError(f"{name} is {_show(value)}; give {_describe(hint)}.") from None


@cache
def _hints(subject: Any) -> dict[str, Any]:
    return get_type_hints(subject, include_extras=True)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """A hint's outer type and what it has in brackets, seen through any `type` aliases."""
    origin = get_origin(hint) or hint
    if hasattr(origin, "__value__"):
        return _parts(origin.__value__)
    return (UnionType if origin is Union else origin), get_args(hint)


def _convert(value: Any, hint: Any) -> Any:
    kind, inner = _parts(hint)
    if kind is UnionType:
        for choice in inner:
            with suppress(TypeError, ValueError, OverflowError):
                return _convert(value, choice)
    elif kind is Annotated:
        plain = _convert(value, inner[0])
        if isinstance(inner[1], str) or plain in inner[1]:  # Text only names an array's shape.
            return plain
    elif kind is Literal:
        if isinstance(value, str | int) and value in inner:
            return inner[inner.index(value)]
    elif kind is Numbers:
        words = map(float, value.split(",")) if isinstance(value, str) else value
        items = words if isinstance(words, Iterable) else [words]
        return tuple(_convert(item, inner[0]) for item in items)
    elif kind in (Sequence, Iterable, list) and inner:
        # One picture can be iterated too, but its rows are not pictures.
        if not isinstance(value, str | bytes) and getattr(value, "ndim", 1) not in (2, 3):
            return [_convert(item, inner[0]) for item in value]
    elif kind in _WORDS:
        return _plain(value, kind)
    elif kind is Any or isinstance(value, kind):
        return value
    raise ValueError


def _plain(value: Any, kind: type) -> Any:
    value = value.item() if getattr(value, "shape", None) == () else value  # NumPy's scalars
    if kind is Path and isinstance(value, str | os.PathLike) and "\0" not in str(value):
        return Path(value)
    if kind is bool and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        number: Any = value
        if kind is float or (kind is int and number == int(number)):
            return kind(number)
        if kind is str and isinstance(value, Integral):  # as `--frames 0` is text
            return str(value)
    if kind in (str, NoneType) and isinstance(value, kind):
        return value
    raise ValueError


def _describe(hint: Any) -> str:
    kind, inner = _parts(hint)
    if kind is UnionType:
        named = [each for each in inner if each is not NoneType]
        return _either(_describe(each) for each in named if not (each is str and Path in named))
    if kind is Annotated and isinstance(inner[1], str):
        return _describe(inner[0])
    if kind is Annotated and isinstance(span := inner[1], Within):
        return f"{_describe(inner[0])} from {span.lowest:,} to {span.highest:,}"
    if kind in (Annotated, Literal):
        return _either(map(str, inner[1] if kind is Annotated else inner))
    if kind in (Numbers, Sequence, Iterable, list) and inner:
        return f"a list in which each is {_describe(inner[0])}"
    name = kind.__name__.replace("ndarray", "NumPy array")
    return _WORDS.get(kind) or f"{'an' if name[0] in 'AEIOU' else 'a'} {name}"


def _either(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def _show(value: Any) -> str:
    if isinstance(value, str | Real | tuple | list | None):
        return " ".join(reprlib.repr(value).split())
    return f"of type {type(value).__name__}"
