"""Agent Workflow Memory (Wang et al., arXiv 2409.07429): routines induced from successes."""

from typing import Any

import attrs
from attrs.validators import ge

import acebench
from acebench_methods import outcome, prompting

_STEPS = {**prompting.array(prompting.TEXT), "minItems": 2}
_WORKFLOW = prompting.record(goal=prompting.TEXT, steps=_STEPS)
_SCHEMA = prompting.record(workflows=prompting.array(_WORKFLOW), status=prompting.END)


@attrs.frozen(kw_only=True)
class Memory:
    """The latest successes, as they are shown, and the workflows induced so far."""

    successes: tuple[str, ...] = ()
    workflows: str = ""


@attrs.frozen
class WorkflowMemory:
    """After each success, induces the routines that the successes share, and shows them all."""

    example_tokens: int = attrs.field(default=20_000, validator=ge(100))

    def start(self) -> Memory:
        return Memory()

    def recall(self, state: Memory, task: acebench.Task, model: acebench.Model) -> str:
        if not state.workflows:
            return ""
        workflows = prompting.clip_to_window(state.workflows, model)
        return prompting.prompt(__name__, "generator", workflows=workflows)

    def update(self, state: Memory, episode: acebench.Episode, model: acebench.Model) -> Memory:
        is_success, _ = outcome.succeeded(episode, model)
        if not is_success:
            return state
        room = prompting.room(self.example_tokens, model)
        solved = f"## Task\n{episode.task.input}\n## Solution\n{episode.trace or episode.answer}"
        solved = prompting.clip_to_tokens(solved, room // prompting.BLOCKS)
        if solved in state.successes:
            return state
        successes = prompting.latest((*state.successes, solved), room)

        def write(tokens: int) -> str:
            parts = [episode.task.instructions, "\n\n".join(successes), state.workflows]
            instructions, examples, known = prompting.share(parts, tokens)
            return prompting.prompt(
                __name__,
                "curator",
                instructions=instructions or "(none)",
                examples=examples,
                workflows=known or "(none yet)",
            )

        try:
            reply = prompting.ask_fitted(model, write, _SCHEMA, role="curator", temperature=1)
        except acebench.Failure:  # the next induction can still use this success
            return attrs.evolve(state, successes=successes)
        workflows = "\n\n".join(map(_as_text, reply["workflows"]))
        return Memory(successes=successes, workflows=workflows or state.workflows)

    def files(self, state: Memory) -> dict[str, str]:
        return {"workflows.md": f"{state.workflows}\n"}


def _as_text(workflow: dict[str, Any]) -> str:
    steps = (f"{number}. {step}" for number, step in enumerate(workflow["steps"], 1))
    return "\n".join([f"## {workflow['goal']}", *steps])


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"awm": WorkflowMemory}
