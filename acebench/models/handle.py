"""The `model` that a method or an agent is handed, for the length of one call."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from acebench.canonical import digest, dumps
from acebench.contracts import Message
from acebench.errors import Failure, Halt, UsageError
from acebench.models.json_replies import parse_json
from acebench.models.meter import Meter
from acebench.models.request import Request, unpack
from acebench.rules import Violation
from acebench.runlog.cost import AGENT_ROLE
from acebench.runlog.journal import Journal
from acebench.runlog.records import Call, Reply, StepKey, Via

EMBED_BATCH = 128  # OpenAI refuses over 2,048 texts or 300,000 tokens in a request

Route = Callable[[StepKey, Request], tuple[Via, Request]]


def requests_digest(requests: Sequence[str]) -> str:
    """One digest for the requests of a step or rollout, in whatever order threads made them."""
    return digest(" ".join(sorted(requests)))


class Handle:
    """Answers from the journal where it can, and from the meter otherwise."""

    def __init__(
        self,
        meter: Meter,
        journal: Journal,
        where: StepKey,
        *,
        role: str = AGENT_ROLE,
        route: Route | None = None,
    ) -> None:
        self._meter, self._journal, self._where = meter, journal, where
        self._role, self._route = role, route
        self._lock = threading.Lock()
        self._made: Counter[str] = Counter()
        self._began, self._waited = time.perf_counter(), 0.0
        self._open = True
        self._halt: Halt | None = None
        self.unusable, self.requests, self.seconds = 0, "", 0.0

    def __enter__(self) -> "Handle":
        return self

    def __exit__(self, *_: object) -> None:
        self._open = False
        self.requests = requests_digest(list(self._made.elements()))
        self.seconds = round(max(0.0, time.perf_counter() - self._began - self._waited), 6)
        if self._halt is not None:  # a bare `except:` or a plugin's thread may have swallowed it
            raise self._halt

    @property
    def can_embed(self) -> bool:
        return "embedder" in self._meter.backends

    def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        role: str = "",
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> str:
        return self._chat(prompt, None, role, temperature, max_tokens).text

    def ask_json(
        self,
        prompt: str | Sequence[Message],
        schema: Mapping[str, Any],
        *,
        role: str = "",
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Any:
        reply = self._chat(prompt, dict(schema), role, temperature, max_tokens)
        try:
            return parse_json(reply, dict(schema))
        except Failure:
            self.reject()
            raise

    def embed(self, texts: Sequence[str], *, role: str = "embedder") -> list[list[float]]:
        if isinstance(texts, str):
            raise TypeError("embed takes a list of texts, not one text")
        if not self.can_embed:
            raise Halt(UsageError("This method needs an embedding model. Add --embedder NAME."))
        vectors = []
        for first in range(0, len(texts), EMBED_BATCH):
            request = Request(role=role, texts=tuple(texts[first : first + EMBED_BATCH]))
            vectors += unpack(self._call("embedder", request).text)
        return vectors

    def reject(self) -> None:
        with self._lock:
            self.unusable += 1

    @contextmanager
    def billed(self, what: str) -> Iterator[None]:
        """Guard work that is metered elsewhere: it must not be late, nor be timed twice."""
        if not self._open:
            message = (
                f"{what} was used after the call that received it had returned ({self._where}).\n"
                "  Use only the one that is passed to the current call, and do not keep it."
            )
            raise Halt(Violation("COST-1", message))
        began = time.perf_counter()
        try:
            yield
        except Halt as halt:
            self._halt = halt
            raise
        finally:
            with self._lock:
                self._waited += time.perf_counter() - began

    def _chat(
        self,
        prompt: str | Sequence[Message],
        schema: dict[str, Any] | None,
        role: str,
        temperature: float | None,
        max_tokens: int | None,
    ) -> Reply:
        request = Request(
            role=role or self._role,
            messages=_messages(prompt),
            temperature=temperature,
            max_tokens=max_tokens,
            schema=schema,
        )
        via, request = self._route(self._where, request) if self._route else ("model", request)
        return self._call(via, request)

    def _call(self, via: Via, request: Request) -> Reply:
        with self.billed("a model handle"):
            body = dumps(request)
            name = digest(body)
            with self._lock:
                occurrence = self._made[name]
                self._made[name] += 1
            call = Call(
                where=self._where, role=request.role, via=via, request=name, occurrence=occurrence
            )
            reply = self._journal.reply(call)
            if reply is None:
                self._journal.keep(body, name)
                reply = self._meter.send(call, request, self._journal.write)
        if reply.failure is None:
            return reply
        if reply.failure != "overflow":
            self.reject()
        raise Failure(reply.failure, reply.text)


def _messages(prompt: str | Sequence[Message]) -> tuple[Message, ...]:
    if isinstance(prompt, str):
        return (Message(role="user", content=prompt),)
    messages = tuple(Message(role=each["role"], content=each["content"]) for each in prompt)
    if not messages or not all(isinstance(each["content"], str) for each in messages):
        raise TypeError("a prompt is a string, or a list of messages whose content is a string")
    return messages
