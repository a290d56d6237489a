"""The `model`, episodes and `trainer` that a plugin is handed in its own process.

Each use is a call back to the harness, which has the meter and the samples.
"""

import contextlib
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acebench.canonical import converter
from acebench.contracts import (
    Completion,
    Context,
    Episode,
    Example,
    Message,
    Task,
    ToolUse,
    Transition,
)
from acebench.errors import Halt, Stopped
from acebench.models import lanes
from acebench.models.request import plain_number
from acebench.protocol.learner import as_context, as_count, as_temperature, contexts_for
from acebench.worker.channel import Channel, Closed, Gate

Waiting = Callable[[], contextlib.AbstractContextManager[None]]

_JITTER_SECONDS = 0.002


class OpenCall:
    """One call into a plugin. What that was handed stops working when it returns (COST-1).

    `late(what)` gives the error for a use after that. With `jitter`, calls from the method's own
    threads are delayed at random. `await_attempts` makes the wait for the agent's attempts, if
    those may call the method's tools.
    """

    def __init__(
        self, channel: Channel, number: int, late: Callable[[str], Halt], *, jitter: bool
    ) -> None:
        self._channel, self._number, self._late, self._jitter = channel, number, late, jitter
        self._thread = threading.current_thread()
        self.gate = Gate()
        self.waiting: Waiting = contextlib.nullcontext
        self.await_attempts: Callable[[Callable[[], Any]], Any] | None = None

    def ask(self, what: str, name: str, /, **arguments: Any) -> Any:
        with self.gate.entered() as is_open:
            if not is_open:
                raise self._late(what)
            if self.await_attempts and name in ("retries", "rollout"):
                return self.await_attempts(lambda: self.send(name, arguments))
            with self.waiting():
                return self.send(name, arguments)

    def send(self, name: str, arguments: Mapping[str, Any]) -> Any:
        if self._jitter and threading.current_thread() is not self._thread:
            delay_at_random()
        try:
            return self._channel.call(name, self._number, arguments, lanes.current())
        except Closed:
            raise Halt(Stopped("The run has ended.")) from None

    def episode(self, fields: Mapping[str, Any], context: Context) -> Episode:
        """The harness knows the episode by its number."""

        def retries(
            context: str | Context, n: int, *, temperature: float | None = None
        ) -> list[Episode]:
            given, temperature = as_context(context), as_temperature(temperature)
            arguments = {"context": given, "n": as_count(n), "temperature": temperature}
            found = self.ask("a retry", "retries", episode=fields["number"], **arguments)
            return [self.episode(each, given) for each in found]

        return Episode(
            task=Task(**fields["task"]),
            context=context,
            **fields["shown"],
            trajectory=converter.structure(fields["trajectory"], tuple[Transition, ...]),
            tool_calls=tuple(ToolUse(**use) for use in fields["tool_calls"]),
            retry=lambda context: retries(context, 1)[0],
            retries=retries,
        )


class RemoteModel:
    """`acebench.Model`. The harness checks the options, as it does for a method in its process."""

    def __init__(self, call: OpenCall, can_embed: bool, context_window: int | None) -> None:
        self._call, self.can_embed, self.context_window = call, can_embed, context_window

    def ask(self, prompt: str | Sequence[Message], **options: Any) -> str:
        return str(self._ask("ask", prompt=_listed(prompt), **options))

    def ask_json(
        self, prompt: str | Sequence[Message], schema: Mapping[str, Any], **options: Any
    ) -> Any:
        return self._ask("ask_json", prompt=_listed(prompt), schema=dict(schema), **options)

    def chat(self, messages: str | Sequence[Message], **options: Any) -> Completion:
        reply = self._ask("chat", messages=_listed(messages), **options)
        return converter.structure(reply, Completion)

    def embed(self, texts: Sequence[str], **options: Any) -> list[list[float]]:
        return list(self._ask("embed", texts=_listed(texts), **options))

    def reject(self) -> None:
        self._ask("reject")

    def _ask(self, name: str, /, **arguments: Any) -> Any:
        plain = {key: plain_number(value) for key, value in arguments.items()}
        return self._call.ask("the model", name, **plain)


class RemoteTrainer:
    """`acebench.Trainer`."""

    def __init__(self, call: OpenCall, train: Sequence[Task], dev: Sequence[Task]) -> None:
        self._call, self.train, self.dev = call, tuple(train), tuple(dev)

    def gold(self, task: Task) -> Example | None:
        example = self._call.ask("a trainer", "gold", task=task)
        return None if example is None else Example(**example)

    def rollout(
        self,
        tasks: Sequence[Task],
        context: str | Context | Sequence[str | Context],
        *,
        temperature: float | None = None,
    ) -> list[Episode]:
        tasks = list(tasks)
        contexts = contexts_for(len(tasks), context)
        distinct = list(dict.fromkeys(contexts))  # a long context crosses once
        found = self._call.ask(
            "a trainer",
            "rollout",
            tasks=tasks,
            contexts=distinct,
            chosen=[distinct.index(each) for each in contexts],
            temperature=as_temperature(temperature),
        )
        return [self._call.episode(*pair) for pair in zip(found, contexts, strict=True)]


def delay_at_random() -> None:
    """Real replies come back in any order."""
    time.sleep(random.SystemRandom().uniform(0, _JITTER_SECONDS))


def _listed(items: Any) -> Any:
    return items if isinstance(items, str) else list(items)
