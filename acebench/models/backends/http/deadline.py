"""A time limit on a whole request. An HTTP client's own timeout starts again with each byte."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

_OPENED = (".connect_tcp.complete", ".start_tls.complete")  # events of httpx's `trace` extension


class Sockets:
    """Those that one HTTP client has open. `track` must be a request hook of that client."""

    def __init__(self) -> None:
        self._open: list[socket.socket] = []
        self.are_cut = False

    def track(self, request: "httpx2.Request") -> None:
        request.extensions = {**request.extensions, "trace": self._note}

    def cut(self) -> None:
        """End any wait on them, and on any that the client opens later."""
        self.are_cut = True
        for each in self._open:
            with contextlib.suppress(OSError):  # it is closed already
                # A TLS socket's own `shutdown` would also turn off its encryption.
                socket.socket.shutdown(each, socket.SHUT_RDWR)

    def _note(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(_OPENED):
            still_open = [each for each in self._open if each.fileno() >= 0]
            self._open = [*still_open, info["return_value"].get_extra_info("socket")]
            if self.are_cut:
                self.cut()


class Deadlines:
    """One thread cuts off every request that takes over `seconds`.

    A thread for each request would add about half to the request's CPU time.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due: dict[Sockets, float] = {}  # the earliest is first
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextlib.contextmanager
    def limit(self, sockets: Sockets) -> Iterator[None]:
        """Cut the sockets if the block is still running when its time is up."""
        with self._lock:
            self._due[sockets] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._lock:
                self._due.pop(sockets, None)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        """A request that starts during a wait is due after it, so none has to wake this thread."""
        while not self._closed.wait(self._cut_overdue()):
            pass

    def _cut_overdue(self) -> float:
        """Return the seconds until another request can be due."""
        with self._lock:
            now = time.monotonic()
            for sockets, due in list(self._due.items()):
                if due > now:
                    return due - now
                sockets.cut()
                del self._due[sockets]
        return self._seconds
