"""Gets an error out through a library that would swallow it and return its starting point."""

from collections.abc import Iterator
from contextlib import contextmanager


class _Escape(BaseException):
    pass


@contextmanager
def unswallowable() -> Iterator[None]:
    """Goes around code that the library calls back."""
    try:
        yield
    except Exception as error:
        raise _Escape(error) from None


@contextmanager
def reraised() -> Iterator[None]:
    """Goes around the call into the library."""
    try:
        yield
    except _Escape as escape:
        raise escape.args[0] from None
