"""Whether a cell had scored samples' labels before it was scored."""

import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from acebench.contracts import Sample
from acebench.results.answer_keys import STRAY_SHARE, AnswerFinder
from acebench.results.splits import StoredSplits
from acebench.runlog.config import BASELINE
from acebench.runlog.journal import key_of
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import BAD_CALL, Prediction, Rollout, Step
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
        first = list(itertools.takewhile(lambda step: isinstance(step, Prediction), log.steps))
        contexts = _by_context(first)
        self._search(log, set(contexts))
        in_contexts = set[str]()
        for name, tasks in contexts.items():
            in_contexts |= self._found[name] - self._quoted(tasks)
        allowed = self._stray if cell.warm_start else 0
        sources = [
            ("its first context", len(in_contexts), allowed),
            ("one of its tools", len(self._in_tool_results(log, first)), allowed),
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
    def _scored(self) -> list[Sample]:
        """A method that knew the retests' labels would seem to forget nothing."""
        retests = [
            attrs.evolve(sample, task=attrs.evolve(sample.task, id=_name("retest", sample.task.id)))
            for sample in self._splits.samples("retest")
        ]
        return [*self._splits.samples("test"), *retests]

    @functools.cached_property
    def _same_input(self) -> dict[str, set[str]]:
        """By task id, the tasks that have its input."""
        by_input = defaultdict(set)
        for sample in self._scored:
            by_input[folded(sample.task.input)].add(sample.task.id)
        return {task: alike for alike in by_input.values() for task in alike}

    @functools.cached_property
    def _finder(self) -> AnswerFinder:
        return AnswerFinder(self._scored)

    @functools.cached_property
    def _in_train(self) -> int:
        def pairs(*uses: str) -> list[tuple[str, str]]:
            samples = (each for use in uses for each in self._splits.samples(use))
            return [(folded(each.task.input), folded(each.label)) for each in samples]

        # Without a label there is no answer to copy, and the same words may open two worlds.
        learned = {(text, label) for text, label in pairs("train", "dev") if label}
        return sum(pair in learned for pair in pairs("test", "retest"))

    def _in_tool_results(self, log: CellLog, steps: Iterable[Step]) -> set[str]:
        keys, found = set(map(key_of, steps)), set[str]()
        for rollout in log.of(Rollout):
            if rollout.tool_calls and rollout.where in keys:
                text = "\n".join(tool_results(rollout))
                task = _name(rollout.where.phase, rollout.where.task)
                found |= self._finder.tasks_in(text) - self._quoted({task})
        return found

    def _search(self, log: CellLog, contexts: set[str]) -> None:
        """The cell's first state, and these contexts."""
        cell = log.cell
        wanted = {cell.start, *contexts} - self._found.keys()
        self._found |= {name: set() for name in wanted}
        for text in self._run.texts_once(cell, wanted & {cell.start}):
            self._found[text.digest] = self._finder.tasks_in("\n".join(parts_of(text.body)))
        for name, shown in self._run.shown(cell, wanted - {cell.start}):
            self._found[name] = self._finder.tasks_in("\n".join(shown.parts()))


def _by_context(steps: Iterable[Step]) -> dict[str, set[str]]:
    """By its digest, the tasks that each context was made for."""
    contexts = defaultdict(set)
    for step in steps:
        if isinstance(step, Prediction) and step.context:
            contexts[step.context].add(_name(step.phase, step.task))
    return contexts


def _name(phase: str, task: str) -> str:
    """Two splits may use the same id."""
    return f"retest {task}" if phase == "retest" else task


def tool_results(rollout: Rollout) -> Iterator[str]:
    """What the method told the agent through its tools and files."""
    return (call.text for call in rollout.tool_calls if call.failure != BAD_CALL)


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
