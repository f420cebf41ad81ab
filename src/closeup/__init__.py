"""Closeup: restored portraits, 3D heads and sharper volumetric video.

The public names are listed in `__init__.pyi`. Each loads on first use, so importing is instant.
"""

from functools import cache
from typing import Any


@cache
def _stub() -> tuple:
    import lazy_loader  # only now, since a bare GPU host trains without it

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    find, _, names = _stub()
    return names if name == "__all__" else find(name)


def __dir__() -> list[str]:
    return list(_stub()[2])
