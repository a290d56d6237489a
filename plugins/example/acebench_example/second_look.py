"""An agent that makes more than one call."""

from pathlib import Path

import attrs

import acebench

PROMPT = Path(__file__).with_name("second_look.txt").read_text(encoding="utf-8")


@attrs.frozen
class SecondLook:
    """Drafts an answer, then checks it once."""

    def solve(
        self, task: acebench.Task, context: acebench.Context, model: acebench.Model
    ) -> acebench.Attempt:
        question = "\n\n".join(filter(None, [task.instructions, str(context), task.input]))
        draft = model.ask(question)
        final = model.ask(
            [
                {"role": "user", "content": question},
                {"role": "assistant", "content": draft},
                {"role": "user", "content": PROMPT},
            ]
        )
        return acebench.Attempt(answer=final.strip(), trace=f"Draft: {draft}\nFinal: {final}")
