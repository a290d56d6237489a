"""The messages that put a question to the model."""

import acebench


def question(
    task: acebench.Task, context: acebench.Context, prompt: str = ""
) -> list[acebench.Message]:
    """The agent's own `prompt`, the instructions and the context; the examples; then the input."""
    # What changes least comes first, so that a provider's prefix cache covers the most.
    system = "\n\n".join(filter(None, [prompt, task.instructions, context.text]))
    messages: list[acebench.Message] = [{"role": "system", "content": system}] if system else []
    for example in context.examples:
        steps = [f"Action: {s.action}\nObservation: {s.observation}" for s in example.trajectory]
        messages.append({"role": "user", "content": example.input})
        messages.append({"role": "assistant", "content": "\n".join(steps) or example.answer})
    messages.append({"role": "user", "content": task.input})
    return messages
