"""A generated dataset, with a rule that only experience can teach."""

import hashlib
import itertools

import attrs

import acebench

SPLITS = ("train", "dev", "test")
ENDINGS = {"a": "ki", "i": "mo", "o": "su", "u": "ne"}
INSTRUCTIONS = "Give the plural of this noun, from an invented language. Reply with one word."


@attrs.frozen
class Plurals:
    """Plurals in an invented language, where the last vowel decides the ending."""

    size: int = attrs.field(
        default=40, validator=[attrs.validators.ge(1), attrs.validators.le(250)]
    )

    def load(self, split: str) -> list[acebench.Sample]:
        if split not in SPLITS:
            raise acebench.MissingSplit(f"plurals has no {split} split, only {', '.join(SPLITS)}.")
        syllables = [consonant + vowel for consonant in "bdglptvz" for vowel in ENDINGS]
        nouns = sorted(map("".join, itertools.product(syllables, repeat=2)), key=_id)
        return [
            acebench.Sample(
                task=acebench.Task(id=_id(noun), input=noun, instructions=INSTRUCTIONS),
                label=noun + ENDINGS[noun[-1]],
            )
            for noun in nouns[SPLITS.index(split) :: len(SPLITS)][: self.size]
        ]

    def score(self, sample: acebench.Sample, answer: str) -> float:
        return float(answer.strip(" .\n").lower() == sample.label)


def _id(noun: str) -> str:
    """From the input alone, so that it says nothing of the label or the row."""
    return hashlib.sha256(noun.encode()).hexdigest()[:16]
