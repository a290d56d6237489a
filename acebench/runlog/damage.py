"""Naming damage to a run folder, and noticing it in a JSON file."""

import re
import zlib
from pathlib import Path

import cattrs

from acebench.errors import UsageError

MALFORMED = (ValueError, KeyError, TypeError, RecursionError, cattrs.BaseValidationError)

REPEAT = "repeat the run's command, which writes it again"
REBUILD = "repeat the run's command with --drop-damaged, which rebuilds it from the journals"
DROP = (
    "repeat the run's command with --drop-damaged, which keeps the records before the damage and "
    "pays for that cell's later calls again"
)

_CHECKSUM = re.compile(rb',\n "checksum": "(\d{1,12}):([0-9a-f]{8})"\n\}\n')


class Damaged(UsageError):
    """A file of a run folder is not as it was written."""


def damaged(path: Path, cause: str, remedy: str) -> Damaged:
    return Damaged(f"{path} is damaged ({cause}). Restore it from a copy, or {remedy}.")


def cause_of(error: BaseException) -> str:
    if isinstance(error, cattrs.BaseValidationError):
        return cattrs.transform_error(error)[0]
    return f"no {error}" if isinstance(error, KeyError) else str(error)


def with_checksum(text: bytes) -> bytes:
    """An indented JSON object, with a last key that has the length and CRC of all before it."""
    body = text.removesuffix(b"\n}\n")
    return b'%s,\n "checksum": "%d:%08x"\n}\n' % (body, len(body), zlib.crc32(body))


def fails_checksum(text: bytes) -> bool:
    """Damage that leaves valid JSON keeps the length. An editor, or Git, seldom does."""
    found = _CHECKSUM.search(text, max(0, len(text) - 50))
    if found is None or int(found[1]) != found.start():
        return False
    return int(found[2], 16) != zlib.crc32(text[: found.start()])
