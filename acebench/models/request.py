"""What the meter asks of a backend."""

import base64
import json
import math
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

import attrs
from attrs.validators import ge, gt, le, optional

from acebench.contracts import Message
from acebench.errors import Error, Stopped, UsageError
from acebench.runlog.cost import LIBRARY_ROLE
from acebench.runlog.records import JUDGE, Reply, Via

# Above any price, and a wait that sockets and locks can still count.
_RANGE = [ge(0.0), le(1_000_000.0)]

LIMIT_FIELDS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}

NEEDS_TOOLS = "This run needs function calling, for a method's files or tools, or a task's tools."

Api = Literal["chat", "responses", "anthropic"]


def _sendable(_: object, __: object, extra: dict[str, Any]) -> None:
    for name in ("model", "models", "messages", "input", "system", "stream", "n"):
        if name in extra:
            raise UsageError(f"model.extra cannot set {name!r}: the harness decides that field.")
    if extra.get("temperature") is not None:
        raise UsageError("Set the temperature with model.temperature, not in model.extra.")
    try:
        json.dumps(extra, allow_nan=False)
    except (TypeError, ValueError):
        raise UsageError("model.extra holds a value that is not valid JSON, such as NaN.") from None


@attrs.frozen(kw_only=True)
class ModelOptions:
    """The `model.*` options. Prices are dollars a million tokens."""

    temperature: float = attrs.field(default=0.0, validator=_RANGE)
    max_tokens: int | None = attrs.field(default=None, validator=optional(gt(0)))
    context_window: int | None = attrs.field(default=None, validator=optional(gt(0)))
    timeout: float = attrs.field(default=600.0, validator=[gt(0.0), *_RANGE])
    patience: float = attrs.field(default=600.0, validator=_RANGE)
    api: Api | None = None
    json_mode: Literal["schema", "object", "prompt"] = "schema"
    extra: dict[str, Any] = attrs.field(factory=dict, validator=_sendable)
    input_price: float | None = attrs.field(default=None, validator=optional(_RANGE))
    cached_price: float | None = attrs.field(default=None, validator=optional(_RANGE))
    cache_write_price: float | None = attrs.field(default=None, validator=optional(_RANGE))
    output_price: float | None = attrs.field(default=None, validator=optional(_RANGE))
    embedder_price: float | None = attrs.field(default=None, validator=optional(_RANGE))

    def __attrs_post_init__(self) -> None:
        given = (self.input_price, self.output_price, self.cached_price, self.cache_write_price)
        if None in given[:2] and set(given) != {None}:
            raise UsageError("Set both model.input_price and model.output_price, or no price.")

    @property
    def is_greedy(self) -> bool:
        """Whether it is asked not to sample. A server that is sent no temperature does."""
        return self.temperature == 0 and "temperature" not in self.extra

    def temperature_for(self, request: "Request") -> float:
        return self.temperature if request.temperature is None else request.temperature

    def max_tokens_for(self, request: "Request") -> int | None:
        return request.max_tokens or self.max_tokens

    def over(self, request: "Request") -> "Request":
        """The request without a library's token limit, if the user has set one."""
        is_overruled = self.max_tokens and request.max_tokens and request.role == LIBRARY_ROLE
        return attrs.evolve(request, max_tokens=None) if is_overruled else request

    @property
    def has_extra_limit(self) -> bool:
        return bool(self.extra.keys() & LIMIT_FIELDS)

    @property
    def extra_limit(self) -> int | None:
        """The token limit in `extra`, which overrides all others."""
        limits = [self.extra.get(name) for name in LIMIT_FIELDS]
        return max((limit for limit in limits if isinstance(limit, int)), default=None)

    def limit_sent(self, request: "Request") -> int:
        """The token limit that a server first gets with a chat request, or 0."""
        return (self.extra_limit if self.has_extra_limit else self.max_tokens_for(request)) or 0

    @property
    def limit_remedy(self) -> str:
        """For a token limit that is more than the model can take."""
        if self.has_extra_limit:
            return "Lower the token limit in model.extra, or use model.max_tokens in its place."
        return "Lower model.max_tokens, or leave it out."


# Options that cannot change a reply, so a resumed run may change them.
FREE_OPTIONS = ("timeout", "patience", "api")


@attrs.frozen(kw_only=True)
class Request:
    """A chat request, or an embedding request if it has `texts`. None leaves it to the options.

    `json_object` asks for any JSON object, where there is no `schema`. `sample` says which draw of
    a repeated request this is. `opaque` has the provider's state for earlier turns, by their index.
    It is added on the way to a server, and is no part of the request that is logged.
    """

    role: str
    messages: tuple[Message, ...] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None
    texts: tuple[str, ...] = ()
    tools: tuple[dict[str, Any], ...] = ()
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    json_object: bool = False
    stop: tuple[str, ...] = ()
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    sample: int = 0
    opaque: dict[int, dict[str, Any]] = attrs.Factory(dict)

    @property
    def wants_json(self) -> bool:
        return self.schema is not None or self.json_object

    def sampling(self) -> dict[str, float]:
        """The sampling fields that are set, besides the temperature, under OpenAI's names."""
        fields = {
            "top_p": self.top_p,
            "frequency_penalty": self.frequency_penalty,
            "presence_penalty": self.presence_penalty,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def with_format_prompt(self) -> tuple[Message, ...]:
        """The messages with the format in words, for a model that cannot be held to it."""
        if self.schema is not None:
            ask = f"Reply with JSON alone. It must fit this JSON Schema:\n{json.dumps(self.schema)}"
        elif self.json_object:
            ask = "Reply with a JSON object alone."
        else:
            return self.messages
        *earlier, last = self.messages
        return (*earlier, {**last, "content": f"{last['content']}\n\n{ask}"})


Ask = Callable[[Request], Reply]


class Transient(Exception):
    """Worth another try, after `wait` seconds if the server said so.

    `billed`: it may have cost something. `suspect`: it may happen only to this request.
    """

    def __init__(
        self,
        message: str,
        *,
        wait: float | None = None,
        billed: bool = False,
        suspect: bool = False,
    ) -> None:
        super().__init__(message)
        self.wait, self.billed, self.suspect = wait, billed, suspect


class Rejected(UsageError):
    """A bad request, by the server's account. It ends the run unless its content is the cause."""


def in_terms_of(via: Via, error: Error) -> Error:
    """A judge's remedies are its own flag and options."""
    if via != JUDGE or type(error) not in (UsageError, Stopped):
        return error
    text = str(error).replace("--model", "--judge").replace("--base-url", "judge.base_url")
    return type(error)(re.sub(r"\bmodel\.(?=[a-z])", "judge.", text))


class Backend(Protocol):
    """One try at one request, from any thread: the meter owns retries, limits and the log."""

    @property
    def priced(self) -> bool:
        """Whether replies come with dollars."""

    @property
    def serial(self) -> bool:
        """Whether it must be given one request at a time."""

    @property
    def is_remote(self) -> bool:
        """Whether a server stands between, whose faults may look like replies."""

    def prepare(self) -> None:
        """Do the slow set-up, such as loading weights. Called once, before the first `send`."""

    def send(self, request: Request) -> Reply:
        """Raise `Transient` to be tried again, or an `acebench.Error` to end the run."""


@runtime_checkable
class Checking(Protocol):
    """A backend that may need health checks of its server to know what a reply is worth."""

    def checked(self, request: Request, reply: Reply, ask: Ask) -> Reply:
        """The reply as it is to be logged. `ask` makes a check. It may raise, as `send` does."""


def tokens_in(text: str) -> int:
    """An estimate that needs no tokenizer. Bytes follow token counts across scripts."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def plain_number(value: Any) -> Any:
    """A numpy scalar as Python's own. Anything else is left as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def pack(vectors: Iterable[Sequence[float]]) -> str:
    """Vectors as a reply's text: a line each, of little-endian float32 in base64."""
    return "\n".join(base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors)


def unpack(text: str) -> list[list[float]]:
    rows = [base64.b64decode(line) for line in text.splitlines()]
    return [list(struct.unpack(f"<{len(row) // 4}f", row)) for row in rows]
