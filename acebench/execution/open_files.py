"""Fitting a run into the system's limit on open files."""

import contextlib
import logging
import sys

_WANTED = 1 << 15
_RESERVED = 24  # for Python, imports and the launcher
_A_CALL = 2  # a connection to the model, and one to the embedder
_A_CELL = 6  # its journal and steps, a file being saved, and the lines to its process

logger = logging.getLogger("acebench")


def raise_limit() -> int:
    """As far as the system lets a process raise it. Returns the limit."""
    if sys.platform == "win32":
        return _WANTED
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED if hard == resource.RLIM_INFINITY else min(hard, _WANTED)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return soft if soft >= 0 else _WANTED


def fit_calls(wanted: int) -> int:
    """How many calls may be in flight. They get half of the files, and cells the rest."""
    fitted = _fit(wanted, _A_CALL)
    if fitted < wanted:
        logger.warning(
            "--concurrency is lowered to %d, to fit the limit on open files (`ulimit -n`).", fitted
        )
    return fitted


def fit_cells(wanted: int) -> int:
    return _fit(wanted, _A_CELL)


def _fit(wanted: int, files_each: int) -> int:
    return max(1, min(wanted, (raise_limit() - _RESERVED) // 2 // files_each))
