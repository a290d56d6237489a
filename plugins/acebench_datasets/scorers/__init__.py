"""The first-party scorers. Each reads one final answer, so hedging earns nothing."""

import abc
import re

import attrs

import acebench
from acebench_datasets.scorers import choices, maths, numbers, prose, structured, text
from acebench_datasets.scorers.judge import Judge
from acebench_datasets.scorers.programs import Tests
from acebench_datasets.scorers.replies import Kind, has_answered, marked_statement
from acebench_datasets.shared import packaged

# Among text, only these are surely numbers. `007`, `1.10` and `1,250` may be codes or versions.
_AMOUNT = re.compile(r"-?[$€£¥₹][\d,.]+|-?(?:0|[1-9]\d*)(?:\.00?)?")


def _prompt(name: str) -> str:
    return packaged.read(__name__, f"prompts/{name}.txt")


class _Reader(abc.ABC):
    """The label and each of its aliases are equally right."""

    version = 2

    def score(self, sample: acebench.Sample, answer: str) -> float:
        task, labels = sample.task, _labels(sample)
        if len(prose.words(task.input)) > 2 and not any(task.input in label for label in labels):
            answer = answer.replace(task.input, "")  # the question, copied back
        question = f"{task.instructions}\n{task.input}"
        return float(any(self.is_right(sample, answer, label, question) for label in labels))

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        """Where a reply happened to be cut off is no conclusion: `12` may be the start of 125."""
        return self.score(sample, answer) if has_answered(answer, self.kind(sample)) else 0.0

    def kind(self, sample: acebench.Sample) -> Kind:
        return text.any_text()

    @abc.abstractmethod
    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool: ...


def _labels(sample: acebench.Sample) -> list[str]:
    aliases = sample.hidden.get("aliases")
    return [sample.label, *(map(str, aliases) if isinstance(aliases, list) else ())]


class Exact(_Reader):
    """The answer is the label, apart from case, spacing, quotes and a final full stop."""

    instructions = _prompt("exact")
    examples = [("Paris", "The answer is Paris.", 1), ("Paris", "Paris or Lyon", 0)]

    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool:
        is_amount = _AMOUNT.fullmatch(label) and numbers.number(answer, label, question)
        return bool(is_amount) or text.exact(answer, label, question)


class Verbatim(_Reader):
    """The answer is the label, with the same case, spacing and quotes."""

    version = 1
    instructions = _prompt("verbatim")
    examples = [("'Co'", "`'Co'`", 1), ("'Co'", "'CO'", 0)]

    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool:
        return text.verbatim(answer, label)


class Number(_Reader):
    """The answer is the same number, in any notation, or the same quantity in any unit."""

    instructions = _prompt("number")
    examples = [("1250", "It costs $1,250.00.", 1), ("4", "3 or 4", 0)]

    def kind(self, sample: acebench.Sample) -> Kind:
        return numbers.a_number(sample.task.input)

    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool:
        return numbers.number(answer, label, question)


class Choice(_Reader):
    """The answer picks the right option, by its letter or its text."""

    instructions = _prompt("choice")
    examples = [("(B)", "I pick **B**.", 1), ("B", "(A) or (B)", 0)]

    def kind(self, sample: acebench.Sample) -> Kind:
        return choices.an_option(sample.task.input)

    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool:
        return choices.choice(answer, label, question)


class Math(_Reader):
    """The answer equals a LaTeX expression, equation, interval, point, set or matrix."""

    instructions = _prompt("math")
    examples = [(r"\frac{\sqrt2}{2}", r"\boxed{1/\sqrt{2}}", 1), ("2", r"\boxed{x > 2}", 0)]

    def kind(self, sample: acebench.Sample) -> Kind:
        return maths.A_FORMULA

    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool:
        return maths.math(answer, label, question)


class Set(_Reader):
    """The answer names all of several labels and no others, in any order."""

    instructions = _prompt("set")
    examples = [("card, order", "order and card", 1), ("card, order", "card", 0)]

    def is_right(self, sample: acebench.Sample, answer: str, label: str, question: str) -> bool:
        # A file's own list is kept where joining it with commas would lose its items.
        items = sample.hidden.get("label_items") or text.items_of(label)
        if all(map(choices.as_letter, items)):
            answer = choices.without_texts(answer, choices.options_in(question))
        return text.same_set(answer, items, question)

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        """A list may have been cut between its items."""
        mark = marked_statement(answer, text.any_text())
        is_open = not mark or (mark.how != "box" and answer.rstrip().endswith(mark.text.rstrip()))
        return 0.0 if is_open else self.score(sample, answer)


@attrs.frozen
class Json:
    """The answer is the same JSON value. `by_field` gives credit for each field that is right."""

    by_field: bool = False

    instructions = _prompt("json")
    examples = [('{"a": 1, "b": 2}', '{"b":2.0,"a":1}', 1), ('{"a": 1}', '{"a": true}', 0)]

    def score(self, sample: acebench.Sample, answer: str) -> float:
        return max(self._score(answer, label, cut_off=False) for label in _labels(sample))

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        return max(self._score(answer, label, cut_off=True) for label in _labels(sample))

    def _score(self, answer: str, label: str, *, cut_off: bool) -> float:
        wanted = structured.parsed(label)
        if wanted is structured.NOT_JSON or answer == label:
            return float(text.verbatim(answer, label) and not cut_off)
        stated = structured.stated_value(answer, wanted, cut_off=cut_off)
        compare = structured.share_right if self.by_field else structured.same_value
        return float(compare(stated, wanted))


SCORERS: dict[str, type] = {
    "exact": Exact,
    "number": Number,
    "choice": Choice,
    "math": Math,
    "set": Set,
    "json": Json,
    "verbatim": Verbatim,
    "tests": Tests,
    "judge": Judge,
}


@acebench.hookimpl
def acebench_scorers() -> dict[str, type]:
    return SCORERS
