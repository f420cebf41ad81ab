"""HTML pages that open from disk, with no network."""

import math
import os
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_page(template: str, **context: Any) -> str:
    """Fill a template, which extends `base.html`. Paths need the `url` filter."""
    return _ENVIRONMENT.get_template(template).render(**context)


def _url(relative_path: str | PurePath) -> str:
    """A name with "#", "?" or ":" in it still points at its file, and at nothing else."""
    return quote(os.fsencode(PurePath(relative_path).as_posix()))


def _number(value: float | None, digits: int = 2) -> str:
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return "\N{INFINITY}" if math.isinf(value) else f"{value:,.{digits}f}"


_ENVIRONMENT = Environment(
    loader=PackageLoader("closeup.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"url": _url, "number": _number}
