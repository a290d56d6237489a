"""The worker's end of `acebench.Engine`."""

import contextlib
import os
import runpy
import socket
from typing import Any

from acebench.worker.channel import Channel

_script: dict[str, Any] = {}
_errors: list[Exception] = []


def load(script: str, *arguments: str) -> None:
    """In the launcher. An error is kept for its workers to report."""
    try:
        _script.update(runpy.run_path(script))
        if "prepare" in _script:
            _script["prepare"](*arguments)
    except Exception as error:
        _errors.append(error)


class EngineServer:
    """Passes calls on to the script's `Jobs`."""

    def __init__(self, channel: Channel, gateway: socket.socket) -> None:
        os.environ["PORT"] = str(gateway.getsockname()[1])
        gateway.close()

    def begin(self, memory_mb: int | None) -> None:
        import resource  # Windows has none

        if _errors:
            raise _errors[0]
        if memory_mb:
            with contextlib.suppress(ValueError, OSError):  # a lower limit holds already
                resource.setrlimit(resource.RLIMIT_AS, (memory_mb << 20, memory_mb << 20))
        self._jobs = _script["Jobs"]()

    def do(self, job: str, arguments: list[Any]) -> Any:
        return getattr(self._jobs, job)(*arguments)
