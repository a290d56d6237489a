"""What the meter asks of a backend."""

import base64
import struct
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol

import attrs
from attrs.validators import ge, gt, optional

from acebench.contracts import Message
from acebench.runlog.records import Reply as Reply
from acebench.runlog.records import Usage as Usage


@attrs.frozen(kw_only=True)
class ModelOptions:
    """The `model.*` options. Prices are dollars a million tokens."""

    temperature: float = attrs.field(default=0.0, validator=ge(0))
    max_tokens: int | None = attrs.field(default=None, validator=optional(gt(0)))
    timeout: float = attrs.field(default=600.0, validator=gt(0))
    patience: float = attrs.field(default=600.0, validator=ge(0))
    json_mode: Literal["auto", "schema", "object", "off"] = "auto"
    extra: dict[str, Any] = attrs.Factory(dict)
    input_price: float | None = attrs.field(default=None, validator=optional(ge(0)))
    cached_price: float | None = attrs.field(default=None, validator=optional(ge(0)))
    output_price: float | None = attrs.field(default=None, validator=optional(ge(0)))


# Options that cannot change a reply, so a resumed run may change them.
FREE_OPTIONS = ("timeout", "patience")


@attrs.frozen(kw_only=True)
class Request:
    """A chat request, or an embedding request if it has `texts`. None leaves it to the options."""

    role: str
    messages: tuple[Message, ...] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None
    texts: tuple[str, ...] = ()


class Transient(Exception):
    """Worth another try, after `wait` seconds if the server said so. `billed`: it may have cost."""

    def __init__(self, message: str, *, wait: float | None = None, billed: bool = False) -> None:
        super().__init__(message)
        self.wait, self.billed = wait, billed


class Backend(Protocol):
    """One try at one request, from any thread: the meter owns retries, limits and the log."""

    @property
    def priced(self) -> bool:
        """Whether replies come with dollars."""

    @property
    def serial(self) -> bool:
        """Whether it must be given one request at a time."""

    def prepare(self) -> None:
        """Do the slow set-up, such as loading weights. Called once, before the first `send`."""

    def send(self, request: Request) -> Reply:
        """Raise `Transient` to be tried again, or an `acebench.Error` to end the run."""


def pack(vectors: Iterable[Sequence[float]]) -> str:
    """Vectors as a reply's text: a line each, of little-endian float32 in base64."""
    return "\n".join(base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors)


def unpack(text: str) -> list[list[float]]:
    rows = [base64.b64decode(line) for line in text.splitlines()]
    return [list(struct.unpack(f"<{len(row) // 4}f", row)) for row in rows]
