"""The base agent for tasks that one reply settles."""

from typing import Literal

import attrs

import acebench
from acebench_agents.question import question
from acebench_agents.replies import ANSWER, final_answer


@attrs.frozen
class Direct:
    """Asks the model once. The answer is its last <answer> block, or else its whole reply."""

    version: Literal[1, 2] = 2

    def solve(
        self, task: acebench.Task, context: acebench.Context, model: acebench.Model
    ) -> acebench.Attempt:
        reply = model.ask(question(task, context), role="generator")
        if self.version == 1:
            answer = (ANSWER.findall(reply) or [reply])[-1]
        else:
            answer = final_answer(reply)
        return acebench.Attempt(answer=answer.strip(), trace=reply)


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"direct": Direct}
