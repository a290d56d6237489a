"""The `model` that a method or an agent is handed, for the length of one call."""

import itertools
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Completion, Message
from acebench.errors import Failure, Halt, no_embedder
from acebench.models import lanes
from acebench.models.conversation import read_messages, read_tool_choice, read_tools
from acebench.models.defaults import without_defaults
from acebench.models.json_replies import parse_json
from acebench.models.meter import Meter
from acebench.models.request import Request, plain_number, tokens_in, unpack
from acebench.rules import Violation
from acebench.runlog.cost import AGENT_ROLE
from acebench.runlog.journal import Journal
from acebench.runlog.records import Call, Refused, Reply, StepKey, Via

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
        context_window: int | None = None,
    ) -> None:
        self._meter, self._journal, self._where = meter, journal, where
        self._role, self._route = role, route
        self._lock = threading.Lock()
        self._made: defaultdict[tuple[str, str], set[int]] = defaultdict(set)  # occurrences
        self._lane = lanes.entered()
        self._began, self.waited = time.perf_counter(), 0.0
        self._open = True
        self._halt: Halt | None = None
        self.unusable, self.requests, self.seconds = 0, "", 0.0
        self.cut_off: list[str] = []  # the replies that ended at the token limit
        self.context_window = context_window or meter.context_window
        self.too_long: list[int] = []  # about how many tokens each prompt had that did not fit
        self.refused: Counter[str] = Counter()  # what the gateway turned away, by its reason

    def __enter__(self) -> "Handle":
        self._lane.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._open = False
        self._lane.__exit__(None, None, None)
        self.requests = requests_digest(
            [name for (name, _), made in self._made.items() for _ in made]
        )
        self.seconds = round(max(0.0, time.perf_counter() - self._began - self.waited), 6)
        if self._halt is not None:  # a bare `except:` or a plugin's thread may have swallowed it
            raise self._halt
        if self.refused and not self._journal.is_finished(self._where):
            self._journal.write(Refused(where=self._where, reasons=dict(self.refused)))

    @property
    def can_embed(self) -> bool:
        return "embedder" in self._meter.backends

    @property
    def abilities(self) -> dict[str, Any]:
        """What the `model` in a plugin's process says of itself."""
        return {"can_embed": self.can_embed, "context_window": self.context_window}

    def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        role: str = "",
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> str:
        return self._ask(prompt, None, role, temperature, max_tokens).text

    def ask_json(
        self,
        prompt: str | Sequence[Message],
        schema: Mapping[str, Any],
        *,
        role: str = "",
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Any:
        reply = self._ask(prompt, without_defaults(schema), role, temperature, max_tokens)
        try:
            return parse_json(reply, dict(schema))
        except Failure:
            self.reject()
            raise

    def chat(
        self,
        messages: str | Sequence[Message],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        tool_choice: str | Mapping[str, Any] | None = None,
        role: str = "",
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Completion:
        offered = read_tools(tools)
        request = Request(
            role=role or self._role,
            messages=_messages(messages) if isinstance(messages, str) else read_messages(messages),
            temperature=plain_number(temperature),
            max_tokens=plain_number(max_tokens),
            tools=offered,
            tool_choice=read_tool_choice(tool_choice, offered),
        )
        reply = usable(self.send(request))
        return Completion(text=reply.text, tool_calls=reply.tool_calls, cut_off=reply.cut_off)

    def embed(self, texts: Sequence[str], *, role: str = "embedder") -> list[list[float]]:
        if isinstance(texts, str):
            raise TypeError("embed takes a list of texts, not one text")
        replies = self.send_texts(texts, role=role)
        return [vector for reply in replies for vector in unpack(reply.text)]

    def send(self, request: Request, *, asked: str = "") -> Reply:
        """The logged reply to a chat request, failed or not. `asked` is a library's model name."""
        via, request = self._route(self._where, request) if self._route else ("model", request)
        return self._call(via, request, asked)

    def send_texts(
        self, texts: Sequence[str], *, role: str = "embedder", asked: str = ""
    ) -> list[Reply]:
        """The embedder's reply to each batch of the texts. The first that fails is raised."""
        if not self.can_embed:
            with self.billed("a model handle"):  # which remembers the halt
                raise Halt(no_embedder("This method"))
        replies = []
        for first in range(0, len(texts), EMBED_BATCH):
            request = Request(role=role, texts=tuple(texts[first : first + EMBED_BATCH]))
            replies.append(usable(self._call("embedder", request, asked)))
        return replies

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
            self._halt = self._halt or halt  # the first is the cause of the rest
            raise
        finally:
            self.leave_out(time.perf_counter() - began)

    def leave_out(self, seconds: float) -> None:
        """Time that is not the plugin's own."""
        with self._lock:
            self.waited += seconds

    def _ask(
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
            temperature=plain_number(temperature),
            max_tokens=plain_number(max_tokens),
            schema=schema,
        )
        return usable(self.send(request))

    def _call(self, via: Via, request: Request, asked: str) -> Reply:
        with self.billed("a model handle"):
            if self._halt is not None:  # the step is lost, so nothing more is paid for
                raise Halt(self._halt.error)
            body = dumps(request)
            name = digest(body)
            first = Call(
                where=self._where,
                role=request.role,
                via=via,
                request=name,
                occurrence=0,
                asked=asked,
            )
            call = attrs.evolve(first, occurrence=self._next_occurrence(first))
            reply = self._journal.reply(call, body)
            if reply is None:
                self._journal.keep(body, name)
                if states := self._journal.opaque.of(via, request.messages):
                    request = attrs.evolve(request, opaque=states)
                reply = self._meter.send(call, request, self._journal.write)
                self._journal.opaque.keep(via, reply)
        if reply.failure not in (None, "overflow"):
            self.reject()
        if reply.failure == "overflow" and via == "model":
            self.too_long.append(sum(tokens_in(each["content"]) for each in request.messages))
        if reply.cut_off:
            self.cut_off.append(reply.text)
        return reply

    def _next_occurrence(self, first: Call) -> int:
        """The one that this lane had before, if any, so that no key depends on a race.

        In a step that was cut short, a lane that had none must not take another's.
        """
        logged = self._journal.lanes(first)
        own = sorted(at for at, lane in logged.items() if lane == lanes.current())
        reserved = {} if self._journal.is_finished(self._where) else logged
        free = (at for at in itertools.count() if at not in reserved)
        with self._lock:
            made = self._made[first.request, first.asked]
            occurrence = next(at for at in itertools.chain(own, free) if at not in made)
            made.add(occurrence)
        return occurrence


def usable(reply: Reply) -> Reply:
    """The reply, or its `Failure`."""
    if reply.failure is not None:
        raise Failure(reply.failure, reply.text)
    return reply


def _messages(prompt: str | Sequence[Message]) -> tuple[Message, ...]:
    if isinstance(prompt, str):
        return (Message(role="user", content=prompt),)
    messages = tuple(Message(role=each["role"], content=each["content"]) for each in prompt)
    if not messages or not all(isinstance(each["content"], str) for each in messages):
        raise TypeError("a prompt is a string, or a list of messages whose content is a string")
    return messages
