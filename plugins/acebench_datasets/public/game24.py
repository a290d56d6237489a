"""The Game of 24: its puzzles, a solution to each, and the grading of a reply."""

import csv
import functools
import itertools
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import attrs

import acebench
from acebench_datasets.public.arithmetic import evaluate, expressions_in
from acebench_datasets.scorers.replies import Kind, final_statement, has_answered
from acebench_datasets.shared import packaged
from acebench_datasets.shared.rows import Row, as_samples
from acebench_datasets.shared.splits import require_split

_FILE = "24.csv"
_SOURCE = acebench.PinnedFiles(
    name="game24",
    repository="princeton-nlp/tree-of-thought-llm",
    commit="ab400345c5ea39d28ea6d7d3be0e417b11113c87",
    folder="src/tot/data/24",
    checksums={_FILE: "74f1292615c433a1f656dc6999687984e10af0cb"},
)
_RANKS = {
    "train": {*range(1, 801), *range(1001, 1363)},
    "dev": set(range(801, 901)),
    "test": set(range(901, 1001)),
}
_TARGET = Fraction(24)
_BOXED_TARGET = re.compile(r"\\boxed ?\{ ?24 ?\}")


@attrs.frozen
class Game24:
    """Game of 24: make 24 from four numbers, with a Python tool. Downloads its data."""

    agent = "python"
    version = 2

    def load(self, split: str) -> list[acebench.Sample]:
        with self.fetch(split).open(encoding="utf-8", newline="") as file:
            records = [each for each in csv.DictReader(file) if int(each["Rank"]) in _RANKS[split]]
        asked = packaged.read("acebench_datasets.public", "game24.txt")
        puzzles = (each["Puzzles"] for each in records)
        return as_samples((asked, Row(where=split, input=p, label=solve(p))) for p in puzzles)

    def score(self, sample: acebench.Sample, answer: str) -> float:
        """Every expression in the final statement must be right, so a list of guesses is wrong."""
        statement = final_statement(_BOXED_TARGET.sub("24", answer), _AN_ATTEMPT)
        attempts, numbers = _attempts(statement.sentence), _numbers(sample.task.input)
        right = (_numbers(each) == numbers and evaluate(each) == _TARGET for each in attempts)
        return float(bool(attempts) and all(right))

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        """Where a search happened to be cut off is no conclusion."""
        return self.score(sample, answer) if has_answered(answer, _AN_ATTEMPT) else 0.0

    def fetch(self, split: str) -> Path:
        require_split(split, _RANKS)
        return _SOURCE.fetch(_FILE)

    def split_files(self, split: str) -> list[Path]:
        return _SOURCE.places(_FILE) if split in _RANKS else []


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(sorted(map(int, re.findall(r"\d+", text))))


def _attempts(text: str) -> list[str]:
    """An expression with fewer than four numbers is only a step."""
    return [each for each in expressions_in(text) if len(_numbers(each)) >= 4]


_AN_ATTEMPT = Kind(opens=_attempts, offers=lambda text: set(_attempts(text)))


def solve(puzzle: str) -> str:
    """The first solution in a fixed order of search: "4 5 6 10" gives "(5 * 4) + (10 - 6)"."""
    for left, right in _partitions(_numbers(puzzle)):
        others = _reachable(right)
        for a, a_text in _reachable(left).items():
            # Each operation is undone by another, so these are the only partners that can work.
            for b in (b for b, _ in _combined(_TARGET, "", a, "") if b in others):
                for value, text in _combined(a, a_text, b, others[b]):
                    if value == _TARGET:
                        return text
    raise ValueError(f"{puzzle} has no solution")


@functools.cache
def _reachable(numbers: tuple[int, ...]) -> dict[Fraction, str]:
    """Each value that uses all of these numbers, with one way to write it."""
    if len(numbers) == 1:
        return {Fraction(numbers[0]): str(numbers[0])}
    found: dict[Fraction, str] = {}
    for left, right in _partitions(numbers):
        for a, b in itertools.product(_reachable(left).items(), _reachable(right).items()):
            for value, text in _combined(*a, *b):
                found.setdefault(value, f"({text})")
    return found


def _partitions(numbers: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    for size in range(len(numbers) // 2, 0, -1):
        for left in itertools.combinations(numbers, size):
            right = list(numbers)
            for number in left:
                right.remove(number)
            yield left, tuple(right)


def _combined(a: Fraction, a_text: str, b: Fraction, b_text: str) -> Iterator[tuple[Fraction, str]]:
    """No solution needs a negative step."""
    if a < b:
        a, a_text, b, b_text = b, b_text, a, a_text
    yield a + b, f"{a_text} + {b_text}"
    yield a - b, f"{a_text} - {b_text}"
    yield a * b, f"{a_text} * {b_text}"
    if b:
        yield a / b, f"{a_text} / {b_text}"
        yield b / a, f"{b_text} / {a_text}"
