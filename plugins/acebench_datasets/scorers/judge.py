"""A scorer that asks a model."""

import json

import attrs

import acebench
from acebench_datasets.shared import packaged

_SCHEMA = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "verdict": {"type": "string", "enum": ["correct", "incorrect"]},
    },
    "required": ["reason", "verdict"],
    "additionalProperties": False,
}


def _prompt(name: str) -> str:
    return packaged.read(__package__, f"prompts/{name}.txt")


@attrs.frozen
class Judge:
    """A model says whether the answer means the same as the label. `rubric` adds to its rules."""

    rubric: str = ""

    instructions = _prompt("judge")

    def judge(self, sample: acebench.Sample, answer: str, model: acebench.Model) -> acebench.Score:
        aliases = sample.hidden.get("aliases")
        references = [sample.label, *(map(str, aliases) if isinstance(aliases, list) else ())]
        if not answer.strip() or answer.strip() in references:
            return acebench.Score(value=bool(answer.strip()))
        # As a JSON string, an answer cannot end its own field, or pose as the rest of the prompt.
        case = {"question": sample.task.input, "references": references, "answer": answer}
        messages: list[acebench.Message] = [
            {"role": "system", "content": f"{_prompt('grading')}\n\n{self.rubric}".strip()},
            {"role": "user", "content": json.dumps(case, ensure_ascii=False, indent=1)},
        ]
        reply = model.ask_json(messages, _SCHEMA)
        return acebench.Score(value=reply["verdict"] == "correct", explanation=reply["reason"])
