"""Standard streams that never raise, so that a closed terminal or pipe cannot end a paid run."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any


class _Forgiving(io.FileIO):
    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = self.error or error
            return len(data)


@contextlib.contextmanager
def forgiving(name: str) -> Iterator[list[OSError]]:
    """Replace `sys.stdout` or `sys.stderr`. Afterwards, the list holds what went wrong with it.

    A pipe whose reader has had enough is no fault. On Windows, a console is no plain file.
    """
    stream, errors = getattr(sys, name), list[OSError]()
    if stream is None or stream is not getattr(sys, f"__{name}__") or sys.platform == "win32":
        yield errors
        return
    raw = _Forgiving(stream.fileno(), "w", closefd=False)
    text = io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True
    )
    setattr(sys, name, text)
    try:
        yield errors
    finally:
        text.flush()
        setattr(sys, name, stream)
        if raw.error and not isinstance(raw.error, BrokenPipeError):
            errors.append(raw.error)
