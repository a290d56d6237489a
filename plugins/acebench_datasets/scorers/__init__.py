"""The first-party scorers. Each reads one final answer, so hedging earns nothing."""

import abc
import re

import acebench
from acebench_datasets.scorers import choices, maths, numbers, text
from acebench_datasets.scorers.replies import Kind, marked_statement
from acebench_datasets.shared import packaged

_FEW_WORDS = re.compile(r"(?!\d+\. )(?:\S+ ){0,4}\S+")  # and not the start of a numbered list


def _prompt(name: str) -> str:
    return packaged.read(__name__, f"prompts/{name}.txt")


class _Reader(abc.ABC):
    """The label and each of its aliases are equally right."""

    def score(self, sample: acebench.Sample, answer: str) -> float:
        aliases = sample.hidden.get("aliases")
        labels = [sample.label, *(map(str, aliases) if isinstance(aliases, list) else ())]
        return float(any(self.is_right(sample, answer, label) for label in labels))

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        """Where a reply happened to be cut off is no conclusion."""
        kind = self.kind(sample)
        is_bare = _FEW_WORDS.fullmatch(answer) and kind.opens(answer)
        if is_bare or text.same_text(answer, sample.label) or marked_statement(answer, kind):
            return self.score(sample, answer)
        return 0.0

    def kind(self, sample: acebench.Sample) -> Kind:
        return text.ANY_TEXT

    @abc.abstractmethod
    def is_right(self, sample: acebench.Sample, answer: str, label: str) -> bool: ...


class Exact(_Reader):
    """The answer is the label, apart from case, spacing, quotes and a final full stop."""

    instructions = _prompt("exact")
    examples = [("Paris", "The answer is Paris.", 1), ("Paris", "Paris or Lyon", 0)]

    def is_right(self, sample: acebench.Sample, answer: str, label: str) -> bool:
        return text.exact(answer, label)


class Number(_Reader):
    """The answer is the same number, in any notation and with any unit."""

    instructions = _prompt("number")
    examples = [("1250", "It costs $1,250.00.", 1), ("4", "3 or 4", 0)]

    def kind(self, sample: acebench.Sample) -> Kind:
        return numbers.A_NUMBER

    def is_right(self, sample: acebench.Sample, answer: str, label: str) -> bool:
        return numbers.number(answer, label, sample.task.input)


class Choice(_Reader):
    """The answer picks the right option, by its letter or its text."""

    instructions = _prompt("choice")
    examples = [("(B)", "I pick **B**.", 1), ("B", "(A) or (B)", 0)]

    def kind(self, sample: acebench.Sample) -> Kind:
        return choices.an_option(choices.options_in(sample.task.input))

    def is_right(self, sample: acebench.Sample, answer: str, label: str) -> bool:
        return choices.choice(answer, label, sample.task.input)


class Math(_Reader):
    """The answer equals a LaTeX expression, equation, interval, point, set or matrix."""

    instructions = _prompt("math")
    examples = [(r"\frac{\sqrt2}{2}", r"\boxed{1/\sqrt{2}}", 1), ("2", r"\boxed{x > 2}", 0)]

    def kind(self, sample: acebench.Sample) -> Kind:
        return maths.A_FORMULA

    def is_right(self, sample: acebench.Sample, answer: str, label: str) -> bool:
        return maths.math(answer, label, sample.task.input)


class Set(_Reader):
    """The answer names all of several labels and no others, in any order."""

    instructions = _prompt("set")
    examples = [("card, order", "order and card", 1), ("card, order", "card", 0)]

    def is_right(self, sample: acebench.Sample, answer: str, label: str) -> bool:
        # A file's own list is kept where joining it with commas would lose its items.
        return text.same_set(answer, sample.hidden.get("label_items") or text.items_of(label))


SCORERS: dict[str, type[acebench.Scorer]] = {
    "exact": Exact,
    "number": Number,
    "choice": Choice,
    "math": Math,
    "set": Set,
}


@acebench.hookimpl
def acebench_scorers() -> dict[str, type[acebench.Scorer]]:
    return SCORERS
