"""One file of a journal: a zstd stream of JSON lines, which tells a lost tail from damage.

A closed stream has zstd's own checksum. One that was left open has none, so each line that is not
a text ends in a CRC of all that came before it.
"""

import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs
import zstandard

from acebench.errors import UsageError
from acebench.runlog.damage import MALFORMED, cause_of
from acebench.runlog.records import TEXT_PREFIX, Ended, Record, decode

MAX_RECORD_BYTES = 512 << 20

# Prompts repeat a growing context. An 8 MiB window stores each repeat as a few bytes.
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(
    3, window_log=23, enable_ldm=True, write_checksum=True
)
_CRC = re.compile(rb',"crc":"([0-9a-f]{8})"\}\n')
_CRC_BYTES = len(',"crc":"00000000"}\n')
_CHUNK = 256  # bytes. An error costs what was decoded from its chunk
_ZEROS = b"\0" * 3  # a closed stream without a checksum ends in two


class Encoder:
    def __init__(self) -> None:
        self._zstd = zstandard.ZstdCompressor(compression_params=_PARAMETERS).compressobj()
        self._crc = 0

    def flush(self, lines: Iterable[bytes]) -> bytes:
        """Bytes from which these lines can be read, whatever follows."""
        packed = self._zstd.compress(b"".join(map(self._signed, lines)))
        return packed + self._zstd.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)

    def close(self) -> bytes:
        return self._zstd.flush()

    def _signed(self, line: bytes) -> bytes:
        if line.startswith(TEXT_PREFIX):
            self._crc = zlib.crc32(line, self._crc)
            return line
        fields = line.removesuffix(b"}\n")
        self._crc = zlib.crc32(fields, self._crc)
        ending = b',"crc":"%08x"}\n' % self._crc
        self._crc = zlib.crc32(ending, self._crc)
        return fields + ending


class Lines:
    """The whole lines of a zstd file, up to any `error`. Zero bytes at its end are not read."""

    def __init__(self, path: Path) -> None:
        try:
            data = path.read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        self._path, self.zeroed = path, data.endswith(_ZEROS)
        self._data = data.rstrip(b"\0") if self.zeroed else data
        self.closed = False
        self.error: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        pending = bytearray()
        for text in self._decompressed():
            start = 0
            while end := text.find(b"\n", start) + 1:
                yield b"".join((pending, text[start:end]))
                pending.clear()
                start = end
            pending += text[start:]
            if len(pending) > MAX_RECORD_BYTES:
                limit = f"{MAX_RECORD_BYTES >> 20} MiB"
                raise UsageError(f"{self._path} has a record of over {limit}.")

    def _decompressed(self) -> Iterator[bytes]:
        zstd, at = zstandard.ZstdDecompressor().decompressobj(), 0
        try:
            while chunk := self._data[at : at + _CHUNK]:
                if zstd.eof:
                    zstd = zstandard.ZstdDecompressor().decompressobj()
                yield zstd.decompress(chunk)
                at += len(chunk) - len(zstd.unused_data)
            self.closed = zstd.eof
        except zstandard.ZstdError as error:
            self.error = str(error)


@attrs.frozen(kw_only=True)
class Segment:
    """Its first `sound` lines can be trusted, and `records` are those of them that are not texts.

    `damage` says what is wrong with the rest, unless the file merely ends there.
    """

    path: Path
    records: tuple[Record, ...] = ()
    sound: int = 0
    damage: str | None = None
    zeroed: bool = False

    def lines(self) -> Iterator[bytes]:
        return itertools.islice(Lines(self.path), self.sound) if self.sound else iter(())


def read_segment(path: Path) -> Segment:
    lines, checks = Lines(path), _Checks()
    records: dict[int, Record] = {}
    malformed: dict[int, str] = {}
    for line in lines:
        checks.add(line)
        if not line.startswith(TEXT_PREFIX) and not malformed:
            try:
                records[checks.count] = decode(line)
            except MALFORMED as error:
                malformed[checks.count] = cause_of(error)
    sound, damage = checks.count, lines.error
    if not lines.closed and (checks.passed or checks.failed or damage):
        sound, damage = checks.passed, damage or checks.failed
        if isinstance(records.get(sound), Ended):  # nothing is written after it
            damage = None
    for number, cause in malformed.items():
        if number <= sound:
            sound, damage = min(checks.passed, number - 1), f"record {number}: {cause}"
    kept = tuple(record for number, record in records.items() if number <= sound)
    return Segment(path=path, records=kept, sound=sound, damage=damage, zeroed=lines.zeroed)


@attrs.define
class _Checks:
    """Of `count` lines, the first `passed` match their CRC."""

    count: int = 0
    passed: int = 0
    failed: str | None = None
    _crc: int = 0

    def add(self, line: bytes) -> None:
        self.count += 1
        if self.failed:
            return
        self._crc = zlib.crc32(memoryview(line)[:-_CRC_BYTES], self._crc)
        if claimed := _CRC.fullmatch(line[-_CRC_BYTES:]):
            if int(claimed[1], 16) == self._crc:
                self.passed = self.count
            else:
                self.failed = f"record {self.count} fails its checksum"
        self._crc = zlib.crc32(line[-_CRC_BYTES:], self._crc)
