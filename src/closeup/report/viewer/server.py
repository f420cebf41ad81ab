"""A viser server that only this machine's user can reach, and only through its own page."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial

import viser
from websockets.asyncio import server as websockets_server

_OWN_PAGE = re.compile(r"http://(127\.0\.0\.1|localhost)(:\d+)?")
_STARTING = threading.Lock()


@contextmanager
def _own_page_only() -> Iterator[None]:
    """Any site open in the browser may connect to a local WebSocket, and would be sent the faces.

    viser has no setting for the origins that it accepts, so its call of `serve` is given one.
    """
    with _STARTING:
        serve = websockets_server.serve
        websockets_server.serve = partial(serve, origins=[_OWN_PAGE])  # type: ignore
        try:
            yield
        finally:
            websockets_server.serve = serve  # type: ignore


class PrivateServer(viser.ViserServer):
    """Listens on 127.0.0.1, at `port` or the next free one, and prints nothing."""

    def __init__(self, port: int) -> None:
        with _own_page_only(), redirect_stdout(io.StringIO()):
            super().__init__("127.0.0.1", port, label="Closeup", verbose=False)
        self.gui.configure_theme(
            control_width="large",
            show_logo=False,
            show_share_button=False,
            brand_color=(194, 65, 12),
        )
        self.gui.main_panel.dock_right()

    def request_share_url(self, verbose: bool = True) -> None:
        """Never: viser would open a tunnel to a public relay."""

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()
