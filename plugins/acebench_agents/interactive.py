"""The messages that open an attempt in an environment."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import attrs

import acebench
from acebench_agents.history import Output, Turn, as_messages

GUIDANCE = "Guidance from earlier tasks, to use where it applies:\n\n"
NEW_TASK = "That was an earlier task, and nothing done in it carries over. A new task starts here."
UNFINISHED = "The attempt was stopped, unfinished, after step {steps}."

# How an agent's model writes an action. None if the model calls tools, and otherwise just speaks.
Writer = Callable[[str], str] | None


def opening(
    prompt: str, task: acebench.Task, context: acebench.Context, write: Writer
) -> list[acebench.Message]:
    """The agent's prompt, the instructions and the context; the examples; then the task."""
    parts = [prompt.strip(), task.instructions, context.text and GUIDANCE + context.text]
    system: acebench.Message = {"role": "system", "content": "\n\n".join(filter(None, parts))}
    return [system, *after_examples(context.examples, write, [_user(task.input)])]


def after_examples(
    examples: Sequence[acebench.Example], write: Writer, messages: Sequence[acebench.Message]
) -> list[acebench.Message]:
    """Each example as the agent's own attempt at it, and then the messages."""
    # Anthropic wants no id twice, and Mistral wants nine letters or digits.
    ids = (f"ex{number:07}" for number in itertools.count())
    shown: list[acebench.Message] = []
    ending = ""  # it opens the next message, since some templates refuse two user turns in a row
    for example in examples:
        shown.append(_user(ending, example.input))
        shown += as_messages([_turn(step, write, ids) for step in example.trajectory])
        if not example.trajectory:
            answer = write(example.answer) if write else example.answer
            shown.append({"role": "assistant", "content": answer})
            ending = ""
        elif shown[-1]["role"] == "tool":
            shown.append({"role": "assistant", "content": "Done."})
            ending = NEW_TASK
        else:
            ending = f"{shown.pop()['content']}\n\n{NEW_TASK}"
    if messages and messages[0]["role"] == "user":
        return [*shown, _user(ending, messages[0]["content"]), *messages[1:]]
    return [*shown, *([_user(ending)] if ending else []), *messages]


def _turn(step: acebench.Transition, write: Writer, ids: Iterator[str]) -> Turn:
    if write:
        return Turn(write(str(step.action)), [Output(step.observation)])
    if isinstance(step.action, str):
        return Turn(step.action, [Output(step.observation, "user")])
    return Turn("", [Output(step.observation, call=attrs.evolve(step.action, id=next(ids)))])


def _user(*texts: str) -> acebench.Message:
    return {"role": "user", "content": "\n\n".join(filter(None, texts))}
