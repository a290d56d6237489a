"""The base agent for questions that are easier with a little code."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

import attrs
from attrs.validators import ge, le

import acebench
from acebench_agents.conversation import Conversation, with_listing
from acebench_agents.history import Output, Turn, trace
from acebench_agents.python.sandbox import Sandbox
from acebench_agents.question import question
from acebench_agents.replies import ANSWER, PYTHON, final_answer, first_block

LAST_TURN = "\n\nNo more code will be run. Give your final answer now."


@attrs.frozen(kw_only=True)
class Python:
    """Lets the model run Python in a sandbox for a few turns before it answers."""

    turns: int = attrs.field(default=3, validator=ge(1))
    seconds: float = attrs.field(default=10.0, validator=[ge(0.01), le(3600)])
    memory_mb: int = attrs.field(default=256, validator=[ge(1), le(1_000_000)])
    output_chars: int = attrs.field(default=4000, validator=ge(1))

    version = 2

    def workspace(self) -> contextlib.AbstractContextManager[Sandbox]:
        return contextlib.nullcontext(
            Sandbox(seconds=self.seconds, memory_mb=self.memory_mb, output_chars=self.output_chars)
        )

    def solve(
        self,
        task: acebench.Task,
        context: acebench.Context,
        model: acebench.Model,
        step: Callable[[str], acebench.Observation],
        toolbox: acebench.Toolbox | None = None,
    ) -> acebench.Attempt:
        """The trace is each reply up to the end of its code, its output, and the last reply."""
        prompt = Path(__file__).with_name("prompt.txt").read_text("utf-8")
        prompt = prompt.format(**attrs.asdict(self)).strip()
        talk = Conversation(model, question(task, with_listing(context, toolbox), prompt), toolbox)
        ran: set[str] = set()
        reply = talk.ask().text
        while talk.steps < self.turns and (block := _to_run(reply, ran)):
            code, kept = block
            ran.add(code)
            note = LAST_TURN if talk.steps + 1 == self.turns else ""
            talk.add(Turn(kept, [Output(step(code).text)], note))
            reply = talk.ask().text
        whole = "\n\n".join(filter(None, [trace(talk.turns, sys.maxsize), reply]))
        return acebench.Attempt(answer=final_answer(reply).strip(), trace=whole)


def _to_run(reply: str, ran: set[str]) -> tuple[str, str] | None:
    """The reply's first block, unless that is its answer, or old code quoted beside its answer."""
    if first_block(ANSWER.sub("", reply), PYTHON) is None:
        return None
    block = first_block(reply, PYTHON)
    return None if block and block[0] in ran and ANSWER.search(reply) else block


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"python": Python}
