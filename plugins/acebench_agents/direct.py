"""The base agent for tasks that one reply settles."""

import attrs

import acebench
from acebench_agents.question import question
from acebench_agents.replies import final_answer


@attrs.frozen
class Direct:
    """Asks the model once. The answer is its last <answer> block, or else its whole reply."""

    version = 2

    def solve(
        self, task: acebench.Task, context: acebench.Context, model: acebench.Model
    ) -> acebench.Attempt:
        reply = model.ask(question(task, context), role="generator")
        return acebench.Attempt(answer=final_answer(reply).strip(), trace=reply)


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"direct": Direct}
