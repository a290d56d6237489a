"""Whether a cell had scored samples' labels before it was scored."""

import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs

from acebench.results.answer_keys import STRAY_SHARE, AnswerFinder
from acebench.results.splits import StoredSplits
from acebench.runlog.config import BASELINE
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction
from acebench.text import folded


@attrs.frozen(kw_only=True)
class Contamination:
    """Where the answers were, and for how many of the scored `samples`."""

    source: str
    samples: int


class Scanner:
    """Cells share most of what they start from, so each text is searched once."""

    def __init__(self, run: Run, splits: StoredSplits) -> None:
        self._run, self._splits = run, splits
        self._found: dict[str, set[str]] = {}
        self._stray = max(1, STRAY_SHARE * len(splits.samples("test")))

    def scan(self, log: CellLog) -> Contamination | None:
        """The source that gives most away, if any does."""
        cell = log.cell
        if cell.method == BASELINE or not log.records:
            return None
        contexts = _first_contexts(log)
        self._search(log, {cell.start, *contexts})
        in_contexts = set[str]()
        for name, tasks in contexts.items():
            in_contexts |= self._found[name] - self._quoted(tasks)
        allowed = self._stray if cell.warm_start else 0
        sources = [
            ("its first context", len(in_contexts), allowed),
            ("its first state", len(self._found[cell.start]), allowed),
            ("one of its files", cell.answers_in_files, 0),
            ("its train split", self._in_train if cell.trains else 0, self._stray),
        ]
        found = [Contamination(source=name, samples=n) for name, n, most in sources if n > most]
        return max(found, key=lambda each: each.samples, default=None)

    def _quoted(self, tasks: set[str]) -> set[str]:
        """A context that was made for one input may quote it, and draft the right answer."""
        alike = self._same_input.get(min(tasks), set())
        return alike if tasks <= alike else set()

    @functools.cached_property
    def _same_input(self) -> dict[str, set[str]]:
        """By task id, the tasks that have its input."""
        by_input = defaultdict(set)
        for each in self._splits.samples("test"):
            by_input[folded(each.task.input)].add(each.task.id)
        return {task: alike for alike in by_input.values() for task in alike}

    @functools.cached_property
    def _finder(self) -> AnswerFinder:
        return AnswerFinder(self._splits.samples("test"))

    @functools.cached_property
    def _in_train(self) -> int:
        def pairs(*uses: str) -> list[tuple[str, str]]:
            samples = (each for use in uses for each in self._splits.samples(use))
            return [(folded(each.task.input), folded(each.label)) for each in samples]

        learned = set(pairs("train", "dev"))
        return sum(pair in learned for pair in pairs("test"))

    def _search(self, log: CellLog, digests: set[str]) -> None:
        wanted = digests - self._found.keys()
        self._found |= {name: set() for name in wanted}
        texts = self._run.texts(log.cell, wanted)
        while wanted and (text := next(texts, None)):
            wanted.remove(text.digest)
            self._found[text.digest] = self._finder.tasks_in("\n".join(parts_of(text.body)))


def _first_contexts(log: CellLog) -> dict[str, set[str]]:
    """By digest, the contexts that were made before any update, with the tasks they were for."""
    contexts = defaultdict(set)
    for step in itertools.takewhile(lambda each: isinstance(each, Prediction), log.steps):
        if isinstance(step, Prediction) and step.context:
            contexts[step.context].add(step.task)
    return contexts


def parts_of(body: str) -> Iterator[str]:
    """The keys and values of a JSON text, in order."""
    try:
        waiting: list[Any] = [json.loads(body)]
    except (ValueError, RecursionError):  # damage, which `verify` reports
        waiting = [body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed([part for item in value.items() for part in item])
        elif isinstance(value, list):
            waiting += reversed(value)
        else:
            yield str(value)
