"""Where a page goes in OUT, so that it takes the place of no other page."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from closeup.jobs.ledger import Ledger
from closeup.jobs.placing import numbered
from closeup.report.page import render_page

_INDEX = "index.html"


def publish_page(
    ledger: Ledger, name: str, html: str, title: str, items: Sequence[str] = ()
) -> Path:
    """Save a command's page, and return its path.

    A lone page is `index.html`, if that is free. Several are each `<name>.html`, and `index.html`
    lists them, by their titles and the results that they show.
    """
    others = {key: page for key, page in ledger.under("page/").items() if key not in (name, "")}
    content, summary = html.encode(errors="replace"), {"title": title, "items": items}
    if not others:
        return _save(ledger, name, [_INDEX], content, summary)
    for key, page in others.items():
        if _INDEX in page.files and not ledger.edited(page.key):
            _save(ledger, key, [], (ledger.out / _INDEX).read_bytes(), page.summary)
    path = _save(ledger, name, [], content, summary)
    pages = {min(page.files): page.summary for key, page in ledger.under("page/").items() if key}
    _save(ledger, "", [_INDEX], render_page("index.html", pages=pages).encode(errors="replace"))
    return path


def _save(
    ledger: Ledger, name: str, wanted: list[str], content: bytes, summary: object = None
) -> Path:
    key, choices = f"page/{name}", chain(wanted, numbered(f"{name or 'closeup'}.html"))
    file = next(file for file in choices if ledger.can_write(key, [file]))
    ledger.save(key, {file: content}, summary=summary)
    return ledger.out / file
