"""The base agent for tasks that one reply settles."""

import re

import attrs

import acebench

_BLOCK = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)


@attrs.frozen
class Direct:
    """One call; the answer is the reply's last <answer> block, or else the whole reply."""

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
        blocks = _BLOCK.findall(reply) or [reply]
        return acebench.Attempt(answer=blocks[-1].strip(), trace=reply)


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"direct": Direct}
