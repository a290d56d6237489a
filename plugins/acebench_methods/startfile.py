"""Reading a file that a method starts from."""

from pathlib import Path

import acebench

_MAX_BYTES = 16 << 20


def read(path: Path, option: str) -> str:
    """The file's text. Errors name the `option` that gave the path."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise acebench.UsageError(f"{option}: {path} is over {_MAX_BYTES >> 20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise acebench.UsageError(f"{option}: cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise acebench.UsageError(
            f"{option}: {path} is not UTF-8 text. Save it as UTF-8."
        ) from error
