"""A cell's model calls, with their prompts and replies, and an interactive attempt's turns."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from acebench.contracts import ToolCall
from acebench.protocol import probes
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Call, Exchange, Reply, Sent

MISLED = "spoilt: asked to mislead"
_OPENING_FENCE = re.compile(r"(`{3,}|~{3,})[\w+-]*$")


@attrs.frozen
class LoggedCall:
    """The prompt is too large to keep at hand: `requests` reads it.

    It is `misled` if the probe `harmful` asked for a misleading reply.
    """

    call: Call
    reply: Reply
    misled: bool = False

    @property
    def title(self) -> str:
        """Such as `update, reflector`."""
        via = "" if self.call.via == "model" else f", by {self.call.via}"
        asked = f", asking for {self.call.asked}" if self.call.asked else ""
        return f"{self.call.where.stage}, {self.call.role}{via}{asked}"

    @property
    def flaws(self) -> list[str]:
        flaws = {self.reply.failure: True, "cut off": self.reply.cut_off, MISLED: self.misled}
        return [flaw for flaw, applies in flaws.items() if flaw and applies]

    @property
    def text(self) -> str:
        """The reply, with any tool calls in words."""
        if self.call.via == "embedder" and not self.reply.failure:
            return "(vectors)"
        tools = (_tool_call(each.name, each.arguments) for each in self.reply.tool_calls)
        return "\n".join(filter(None, [self.reply.text, *tools]))


@attrs.frozen(kw_only=True)
class Turn:
    """What the model `said` before its `code`, and the `output` of running that.

    In an environment with tools, the `kind` of that code is a tool call, or words to the user.
    """

    kind: str = "code"
    said: str = ""
    code: str = ""
    output: str = ""
    failure: str | None = None


def logged_calls(log: CellLog, *, in_fit: bool) -> list[LoggedCall]:
    """Those of the cell's `fit`, or else of its steps, in the order in which they were sent."""

    def is_wanted(record: Sent | Answered) -> bool:
        return (record.call.where.stage == "fit") == in_fit

    replies = {each.call: each.reply for each in filter(is_wanted, log.of(Answered))}
    sent = dict.fromkeys(each.call for each in filter(is_wanted, log.of(Sent)))
    return [
        LoggedCall(call, replies.get(call) or Reply(failure="none was logged")) for call in sent
    ]


def requests(run: Run, log: CellLog, calls: Iterable[LoggedCall]) -> Iterator[tuple[str, Any]]:
    """Each request's digest and fields, one at a time, in one pass over the journal at most."""
    for text in run.texts_once(log.cell, (each.call.request for each in calls)):
        yield text.digest, json.loads(text.body)


def with_misled(run: Run, log: CellLog, calls: Sequence[LoggedCall]) -> Sequence[LoggedCall]:
    """Only a reflection's prompt tells whether it was one of the spoilt share."""
    if not (log.cell.probe and log.cell.probe.harmful):
        return calls
    order = probes.order_to_mislead()
    prompts = requests(run, log, (logged for logged in calls if logged.call.role == probes.ROLE))
    spoilt = {
        name
        for name, request in prompts
        if any(text.endswith(order) for _, text in prompt_parts(request))
    }
    return [attrs.evolve(logged, misled=logged.call.request in spoilt) for logged in calls]


def prompt_parts(request: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each message's role and text, and then whatever else the request holds."""
    for message in request.get("messages", ()):
        asked = (each["function"] for each in message.get("tool_calls", ()))
        tools = (_tool_call(each["name"], each["arguments"]) for each in asked)
        yield message["role"], "\n".join(filter(None, [message["content"], *tools]))
    for text in request.get("texts", ()):
        yield "text to embed", text
    for field in ("schema", "tools"):
        if request.get(field):
            yield field, json.dumps(request[field])


def turns(replies: Sequence[LoggedCall], exchanges: Sequence[Exchange]) -> list[Turn]:
    """An action goes with the next reply that holds it. A reply with no action is a turn too."""
    has_tools = any(isinstance(exchange.action, ToolCall) for exchange in exchanges)
    left = [part for logged in replies for part in _one_call_each(logged)]
    made = []
    for exchange in exchanges:
        action = exchange.action
        said = ""
        at = next((at for at, logged in enumerate(left) if _holds(logged, action)), None)
        if at is not None:
            made += [Turn(said=logged.text) for logged in left[:at]]
            text = left[at].reply.text
            said = _before_code(text, action) if isinstance(action, str) else text
            left = left[at + 1 :]
        kind = "to the user" if has_tools else "code"
        turn = Turn(
            kind=kind if isinstance(action, str) else "tool call",
            said=said,
            code=str(action),
            output=exchange.text,
            failure=exchange.failure,
        )
        made.append(turn)
    return made + [Turn(said=logged.text) for logged in left]


def _one_call_each(logged: LoggedCall) -> list[LoggedCall]:
    """A reply with several tool calls, as several replies. The first has its words."""
    reply = logged.reply
    parts = (
        attrs.evolve(reply, text="" if at else reply.text, tool_calls=(call,))
        for at, call in enumerate(reply.tool_calls)
    )
    return [LoggedCall(logged.call, part) for part in parts] or [logged]


def _holds(logged: LoggedCall, action: str | ToolCall) -> bool:
    if isinstance(action, str):
        return bool(action) and action in logged.reply.text
    return any(call.name == action.name for call in logged.reply.tool_calls)


def _before_code(reply: str, code: str) -> str:
    """The reasoning may quote the code, so the place that follows a fence comes first."""
    places = [found.start() for found in re.finditer(re.escape(code), reply)]
    starts = [reply[:at].rstrip() for at in places]
    fenced = (text[: found.start()] for text in starts if (found := _OPENING_FENCE.search(text)))
    return next(fenced, starts[0]).strip()


def _tool_call(name: str, arguments: str) -> str:
    return f"Calls {name}: {arguments}"
