"""What the stand-ins share: the script's records, routing, token limits, prefixes and bills."""

import hashlib
import json
import math
import threading
import uuid
import zlib
from collections import namedtuple
from dataclasses import dataclass, field

from loopback import Handler, Raw, Server

TOKEN = 4  # bytes
THOUGHT = "hmm "  # one token

Prices = namedtuple("Prices", "input cache_read cache_write output")  # dollars for a million
Prefix = namedtuple("Prefix", "tokens digest")


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """A request in the shape of chat completions. A developer's message is a system message."""

    messages: list
    tools: list
    tool_choice: str | dict | None
    schema: dict | None
    wants_json: bool

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.messages)


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments)


@dataclass(frozen=True, kw_only=True)
class Output:
    """What is left of an answer after the stop sequences and the token limit."""

    text: str
    calls: list
    thinking: int
    tokens: int  # thinking included
    is_cut: bool
    stop: str | None


@dataclass(frozen=True, kw_only=True)
class Bill:
    input_tokens: int  # those read from the cache and written to it included
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int  # thinking included
    dollars: float


@dataclass(frozen=True)
class Model:
    name: str  # the one in a response
    prices: Prices
    window: int
    max_output: int
    is_current: bool = True  # or an older one, with fewer traps


class Refusal(Exception):
    """An error to send. `fields` go beside its message."""

    def __init__(self, message, status=400, **fields):
        self.message = message
        self.status = status
        self.fields = fields


class Fault(Exception):
    """Carries the `Raw` that a script returned."""


def not_simulated(what):
    return Refusal(f"AssertionError: the stand-in does not simulate {what}", 500)


def new_id(prefix):
    return prefix + uuid.uuid4().hex


def tokens(text):
    return math.ceil(len(text.encode()) / TOKEN)


def prefixes(scope, pieces):
    """The prefix that ends with each piece of bytes. Two scopes share no digest."""
    digest = hashlib.sha256(repr(scope).encode())
    size = 0
    ends = []
    for piece in pieces:
        digest.update(piece)
        size += len(piece)
        ends.append(Prefix(math.ceil(size / TOKEN), digest.digest()[:12]))
    return ends


def steps(scope, text):
    """The prefixes of a text at every 128 tokens."""
    data = text.encode()
    size = 128 * TOKEN
    return prefixes(scope, (data[end - size : end] for end in range(size, len(data) + 1, size)))


def longest(candidates, cache):
    return max((prefix.tokens for prefix in candidates if prefix in cache), default=0)


def subschemas(schema):
    """A JSON schema and all those within it."""
    if not isinstance(schema, dict):
        return
    yield schema
    children = [schema.get("items")]
    for key in ("anyOf", "allOf", "oneOf"):
        children += schema.get(key, [])
    for key in ("properties", "$defs", "definitions"):
        children += schema.get(key, {}).values()
    for child in children:
        yield from subschemas(child)


def as_list(value):
    return [value] if isinstance(value, str) else value or []


def embedding(text, size):
    """Hashed word counts, of length 1."""
    counts = [0] * size
    for word in str(text).lower().split():
        counts[zlib.crc32(word.encode()) % size] += 1
    length = math.hypot(*counts) or 1
    return [count / length for count in counts]


class PathHandler(Handler):
    def do_POST(self):
        self.server.current.path = self.path.partition("?")[0]
        super().do_POST()


class Provider(Server):
    """`script(prompt)` gives a text, an `Answer`, or a `Raw` to send in place of the response.

    A subclass has `host`, `base_path`, `key`, `model`, `models`, `routes` (each path's method),
    `authenticate(headers)`, `unknown_model(name)` and `error_body(refusal)`.
    """

    def __init__(self, script, thinking=200):
        super().__init__(script)
        self.RequestHandlerClass = PathHandler
        self.current = threading.local()
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = self.origin + self.base_path
        self.thinking = thinking
        self.refusals = []
        self.bills = []
        self.cache = set()

    def respond(self, request, headers):
        with self.lock:
            self.requests.append(request)
            self.headers.append(headers)
        try:
            if self.current.path not in self.routes:
                raise Refusal(f"Invalid URL (POST {self.current.path})", 404)
            self.authenticate({name.lower(): value for name, value in headers.items()})
            if request.get("stream"):
                raise not_simulated("streaming")
            return Raw(200, getattr(self, self.routes[self.current.path])(request))
        except Refusal as refusal:
            self.refusals.append(refusal.message)
            return Raw(refusal.status, self.error_body(refusal))
        except Fault as fault:
            return fault.args[0]

    def find_model(self, name):
        for alias, model in self.models.items():
            if name in (alias, model.name):
                return model
        raise self.unknown_model(name)

    def generate(self, prompt, *, thinks, limit, stops=None):
        """Thinking comes first, then the text, then the calls. A call is whole or left out."""
        answer = self.reply(prompt)
        if isinstance(answer, Raw):
            raise Fault(answer)
        if isinstance(answer, str):
            answer = Answer(answer)
        stop = min(
            (stop for stop in as_list(stops) if stop in answer.text),
            key=answer.text.index,
            default=None,
        )
        if stop:
            answer = Answer(answer.text.partition(stop)[0])
        thinking = min(self.thinking, limit) if thinks else 0
        text = answer.text.encode()[: (limit - thinking) * TOKEN].decode(errors="ignore")
        needed = (self.thinking if thinks else 0) + tokens(answer.text)
        calls = []
        for name, arguments in answer.calls:
            needed += tokens(name + json.dumps(arguments))
            if needed <= limit:
                calls.append((name, arguments))
        return Output(
            text=text,
            calls=calls,
            thinking=thinking,
            tokens=min(needed, limit),
            is_cut=needed > limit,
            stop=stop,
        )

    def read_steps(self, scope, text, minimum):
        """Reads the longest prefix that was seen before, at no fee for writing."""
        candidates = [prefix for prefix in steps(scope, text) if prefix.tokens >= minimum]
        with self.lock:
            read = longest(candidates, self.cache)
            self.cache.update(candidates)
        return read

    def read_and_write(self, lookups, breakpoints, minimum):
        """Reads the longest of `lookups`, and pays to write from there to the last breakpoint."""
        breakpoints = [prefix for prefix in breakpoints if prefix.tokens >= minimum]
        with self.lock:
            read = longest(lookups, self.cache)
            self.cache.update(breakpoints)
            return read, max(0, longest(breakpoints, self.cache) - read)

    def charge(self, prices, sent, output, read=0, written=0):
        dollars = (
            (sent - read - written) * prices.input
            + read * prices.cache_read
            + written * prices.cache_write
            + output.tokens * prices.output
        ) / 1e6
        bill = Bill(
            input_tokens=sent,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output.tokens,
            dollars=dollars,
        )
        with self.lock:
            self.bills.append(bill)
            self.input_tokens += sent
            self.output_tokens += output.tokens
        return bill
