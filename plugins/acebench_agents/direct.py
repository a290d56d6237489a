"""The base agent for tasks that one reply settles."""

import re
from typing import Literal

import attrs

import acebench

_BLOCK = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)
_THOUGHT = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL)
_ECHO = re.compile(r"\W*(?:and|\.\.\.|…)\W*")  # "between <answer> and </answer>"
_JOINT = re.compile(r"[\s,]*or(?: maybe| perhaps)?\s*", re.IGNORECASE)


@attrs.frozen
class Direct:
    """One call; the answer is the reply's last <answer> block, or else the whole reply."""

    version: Literal[1, 2] = 2

    def solve(
        self, task: acebench.Task, context: acebench.Context, model: acebench.Model
    ) -> acebench.Attempt:
        # What changes least comes first, so that a provider's prefix cache covers the most.
        system = "\n\n".join(filter(None, [task.instructions, context.text]))
        messages: list[acebench.Message] = [{"role": "system", "content": system}] if system else []
        for example in context.examples:
            messages.append({"role": "user", "content": example.input})
            messages.append({"role": "assistant", "content": example.answer})
        messages.append({"role": "user", "content": task.input})
        reply = model.ask(messages, role="generator")
        answer = (_BLOCK.findall(reply) or [reply])[-1] if self.version == 1 else _answer(reply)
        return acebench.Attempt(answer=answer.strip(), trace=reply)


def _answer(reply: str) -> str:
    """Nothing comes from thinking, and blocks that are joined by "or" stay a hedge."""
    reply = _THOUGHT.sub("", reply)
    blocks = list(_BLOCK.finditer(reply))
    answers = [block for block in blocks if not _ECHO.fullmatch(block[1][:100])]
    if not answers:
        # With nothing else in the reply, "and" is the answer.
        return blocks[0][1] if blocks and " " not in blocks[0][1] else _BLOCK.sub("", reply)
    *earlier, last = answers
    if earlier and _JOINT.fullmatch(reply, earlier[-1].end(), last.start()):
        return last[1] if earlier[-1][1] == last[1] else f"{earlier[-1][1]} or {last[1]}"
    return last[1]


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"direct": Direct}
