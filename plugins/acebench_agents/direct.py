"""The base agent for tasks that one reply settles."""

import attrs

import acebench
from acebench_agents.conversation import Conversation, with_listing
from acebench_agents.question import question
from acebench_agents.replies import final_answer


@attrs.frozen
class Direct:
    """Asks the model once. The answer is its last <answer> block, or else its whole reply."""

    version = 2

    def solve(
        self,
        task: acebench.Task,
        context: acebench.Context,
        model: acebench.Model,
        toolbox: acebench.Toolbox | None = None,
    ) -> acebench.Attempt:
        talk = Conversation(model, question(task, with_listing(context, toolbox)), toolbox)
        reply = talk.ask().text
        return acebench.Attempt(answer=final_answer(reply).strip(), trace=talk.trace(reply))


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"direct": Direct}
