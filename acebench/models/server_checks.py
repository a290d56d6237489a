"""Health checks for what a server does to a prompt without saying so.

A chat template may have no place for tools, and llama.cpp then leaves them out. One may also open
the model's thinking, which vLLM and SGLang then send as the answer unless they have a parser.
"""

import functools
import threading

import attrs

from acebench.contracts import Message
from acebench.errors import UsageError
from acebench.models.health_checks import HEALTH_ROLE
from acebench.models.request import NEEDS_TOOLS, Ask, Rejected, Request
from acebench.runlog.records import Reply

# No prompt names the tool or its field, so a model knows them only if the server showed them.
FRUIT = {
    "type": "object",
    "properties": {"plum": {"type": "string", "enum": ["damson"]}},
    "required": ["plum"],
    "additionalProperties": False,
}
_TOOL = {"type": "function", "function": {"name": "pick", "parameters": FRUIT}}
_TEXT = "Call your tool if you have one. Otherwise say OK."
_TOKENS = 2000  # room to finish thinking about that

PLAIN = Request(
    role=HEALTH_ROLE, messages=(Message(role="user", content=_TEXT),), max_tokens=_TOKENS
)
WITH_TOOL = attrs.evolve(PLAIN, tools=(_TOOL,))
_LONGER = attrs.evolve(PLAIN, messages=(Message(role="user", content=f"{_TEXT} " * 3),))

TOOLS_IGNORED = (
    "The server does not show the model its tools: a prompt has as many tokens with one as "
    "without. Restart it with a chat template that has tools (in llama.cpp, --jinja "
    "--chat-template-file FILE), or choose a --model whose own template has them."
)


def is_check(request: Request) -> bool:
    return request.role == HEALTH_ROLE and request in (PLAIN, WITH_TOOL, _LONGER)


def ignores_tools(with_tool: Reply, ask: Ask) -> bool:
    """Whether a tool adds no tokens to a prompt, though words do. `with_tool` answers `WITH_TOOL`.

    A call settles it, since a proxy may estimate its counts from the messages alone.
    """
    tokens = _input_tokens(with_tool)
    if with_tool.tool_calls or not tokens:
        return False
    return _input_tokens(ask(PLAIN)) == tokens and _input_tokens(ask(_LONGER)) > tokens


def _input_tokens(reply: Reply) -> int:
    return reply.usage.input_tokens if reply.usage else 0


class ServerChecks:
    """Makes each check of one server at most once. Other threads wait for its reply."""

    def __init__(self) -> None:
        self._replies: list[tuple[Request, Reply]] = []
        self._are_tools_cleared = False
        self._lock = threading.Lock()

    def require_tools(self, reply: Reply, ask: Ask) -> None:
        """Raise if the model cannot have seen the tools of the request that got this reply."""
        if reply.tool_calls:
            self._are_tools_cleared = True
        if self._are_tools_cleared or reply.usage is None:
            return
        ask_once = functools.partial(self.once, ask=ask)
        if ignores_tools(ask_once(WITH_TOOL), ask_once):
            raise UsageError(
                f"{NEEDS_TOOLS} {TOOLS_IGNORED} With the same model, the same command resumes "
                "the run."
            )
        self._are_tools_cleared = True

    def once(self, request: Request, ask: Ask) -> Reply:
        """A check that the server rejects shows nothing."""
        with self._lock:
            for asked, reply in self._replies:
                if asked == request:
                    return reply
            try:
                reply = ask(request)
            except Rejected:
                reply = Reply(failure="refused")
            self._replies.append((request, reply))
            return reply
