"""Answers that name their label and still lost points: the scorer may not have read them.

This gives no score, and must serve any scorer. So it is more lenient than the built-in ones, and
agrees with them on what is plainly no answer: a denial, and a list of guesses.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

from acebench.contracts import Sample

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")
_WORD = re.compile(r"[^\W_]+")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")
_MARKER = re.compile(r"\banswer is\b|[:：]", re.IGNORECASE)
_DENIED = re.compile(r"(?:\bnot|n't) [*\"']*\w+", re.IGNORECASE)
_MOST_CHARS = 20_000  # from an answer's end


class LabelReader:
    """A number's rivals are all other numbers. Any other label's are the other labels."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._labels = {_phrase(sample.label) for sample in samples} - {_phrase("")}
        instructions = _phrase(" ".join({sample.task.instructions for sample in samples}))
        are_listed = all(label in instructions for label in self._labels)
        self._most_words = max((len(label.split()) for label in self._labels), default=1)
        self._are_classes = are_listed or len(self._labels) <= len(samples) / 3

    def names_only_its_label(self, sample: Sample, answer: str) -> bool:
        """Whether the final answer does: reasoning may pass the label on its way to another.

        That is the last sentence. But where every candidate is known, and that sentence gives none
        and does not pose as an answer, it is all the rest.
        """
        answer = answer[-_MOST_CHARS:]
        if not _DENIED.search(sample.label.replace("_", " ")):
            answer = _DENIED.sub("not", answer)
        sentences = [text for text in _SENTENCE_END.split(answer) if _WORD.search(text)]
        if not sentences or not self._names(sample, answer):
            return False
        last = sentences[-1]
        if self._names(sample, last):
            guesses = sentences[-2:] if all(map(self._poses_as_an_answer, sentences[-2:])) else []
            return not self._names_another(sample, " ".join(guesses or [last]))
        is_closed = self._are_classes or _NUMBER.fullmatch(sample.label.strip())
        if not is_closed or self._poses_as_an_answer(last):
            return False
        return not self._names_another(sample, answer)

    def _poses_as_an_answer(self, sentence: str) -> bool:
        """It, or what a marker leads to, is no longer than a label. A farewell is exclaimed."""
        words = _WORD.findall(_MARKER.split(sentence)[-1])
        return len(words) <= self._most_words and not sentence.rstrip().endswith(("!", "！"))

    def _names(self, sample: Sample, text: str) -> bool:
        if _NUMBER.fullmatch(sample.label.strip()):
            return _numbers(sample.label) <= _numbers(text)
        return _phrase(sample.label) in self._labels and _phrase(sample.label) in _phrase(text)

    def _names_another(self, sample: Sample, text: str) -> bool:
        """A number that the question gives is no candidate."""
        if _NUMBER.fullmatch(sample.label.strip()):
            return bool(_numbers(text) - _numbers(sample.label) - _numbers(sample.task.input))
        own, words = _phrase(sample.label), _phrase(text)
        rest = words.replace(own, " | ")
        others = self._labels - {own}
        return any(other in (words if own in other else rest) for other in others)


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}


def _phrase(text: str) -> str:
    """Its words between spaces. One letter keeps its case, or "a" would be an option."""
    words = (word if len(word) == 1 else word.casefold() for word in _WORD.findall(text))
    return f" {' '.join(words)} "
