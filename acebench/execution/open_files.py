"""Fitting a run into the system's limit on open files."""

import contextlib
import logging

_WANTED = 32_768
_MACOS_MOST = 10_240  # macOS may refuse more, though it reports no hard limit
_RESERVED = 24  # for Python, imports and the launcher
_PER_CALL = 2  # a connection to the model, and one to the embedder
_PER_CELL = 6  # its journal and steps, a file being saved, and its process's socket and output

logger = logging.getLogger("acebench")


def raise_limit() -> int:
    """As far as the system lets a process raise it. Returns the limit."""
    try:
        import resource
    except ImportError:  # Windows
        return _WANTED
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _WANTED
    for most in (_WANTED, _MACOS_MOST):
        wanted = most if hard == resource.RLIM_INFINITY else min(hard, most)
        if soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return wanted
    return soft


def fit_calls(wanted: int) -> int:
    """How many calls may be in flight. They get half of the files, and cells the rest."""
    fitted = _fit(wanted, _PER_CALL)
    if fitted < wanted:
        logger.warning(
            "--concurrency is lowered to %d, to fit the limit on open files (`ulimit -n`).", fitted
        )
    return fitted


def fit_cells(wanted: int) -> int:
    return _fit(wanted, _PER_CELL)


def _fit(wanted: int, files_each: int) -> int:
    return max(1, min(wanted, (raise_limit() - _RESERVED) // 2 // files_each))
