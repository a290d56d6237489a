"""The checks on a dataset. They use its own samples, so there is nothing to generate."""

import contextlib
import functools
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import attrs

from acebench.conformance.outcomes import Recorder, fault
from acebench.conformance.properties import edited_files
from acebench.conformance.properties.giveaways import (
    keeps_labels_out_of_ids,
    keeps_labels_out_of_inputs,
)
from acebench.conformance.properties.judges import judges_soundly
from acebench.conformance.second_process import Unavailable, load_in_new_process
from acebench.contracts import Sample, Task
from acebench.errors import Error, Failure, MissingSplit, blame
from acebench.execution.process import Processes
from acebench.loading.registry import Plugin
from acebench.loading.traits import dataset_traits, repeated_id, validate_samples
from acebench.protocol.grading import as_score, offline
from acebench.protocol.periods import checked_periods, periods_of, retest_periods

RULES = ("ORDER-2", "FREEZE-1", "LABEL-1", "SCORE-1", "REPLAY-1")

_SPLITS = ("train", "dev", "test")
_GRADED, _OPENED = 300, 2  # samples of a split that are scored; an environment is slow to open
_JUDGED = 30
NONSENSE = "zyzzyva"
_HOW_TO_MAKE_IDS = "Make an id from a SHA-256 of the input, and a count of its earlier copies."

Splits = dict[str, list[Sample]]


class DatasetRunner:
    """Raises `UsageError` if the dataset cannot be loaded as it is configured."""

    def __init__(
        self, plugin: Plugin, values: Mapping[str, Any], processes: Processes, recorder: Recorder
    ) -> None:
        self._plugin, self._values = plugin, values
        self._processes, self._recorder = processes, recorder

    def run(self, rules: Collection[str], seed: int) -> None:
        with self._opened(self._values) as dataset:
            splits = self._load(dataset)
            traits = dataset_traits(self._plugin.name, dataset)
            interactive = traits.interactive
            self._attempt("REPLAY-1", self._loads_alike, dataset, splits, always=True)
            repeats = not self._recorder.failed
            checks: list[tuple[Any, ...]] = [
                ("ORDER-2", _has_unique_ids, splits),
                ("FREEZE-1", _has_disjoint_splits, splits, interactive),
                ("LABEL-1", keeps_labels_out_of_ids, splits),
                ("LABEL-1", keeps_labels_out_of_inputs, splits),
            ]
            if traits.judge:
                drawn = (sample for samples in splits.values() for sample in samples[:_JUDGED])
                trials = [(s, answer) for s in drawn for answer in (s.label, NONSENSE, "")]
                checks.append(("SCORE-1", judges_soundly, traits.judge, trials, self._recorder))
            else:
                checks.append(("SCORE-1", _scores_soundly, dataset, interactive, splits, seed))
            for each in (each for each in checks if each[0] in rules):
                self._attempt(*each)
        for rule, check in (("ORDER-2", self._ignores_rows), ("LABEL-1", self._ignores_labels)):
            if rule in rules and repeats:
                self._attempt(rule, check, splits)
            elif rule in rules:
                self._recorder.mark(rule, "skipped")

    def _attempt(
        self, rule: str, check: Callable[..., None], *arguments: Any, always: bool = False
    ) -> None:
        self._recorder.attempt(
            rule, functools.partial(blame("It")(check), *arguments), always=always
        )

    @contextlib.contextmanager
    def _opened(self, values: Mapping[str, Any]) -> Iterator[Any]:
        with blame("It"):
            dataset = self._plugin.build(values)
            with contextlib.closing(dataset_traits(self._plugin.name, dataset)):
                yield dataset

    def _load(self, dataset: Any) -> Splits:
        splits, missing = {}, MissingSplit("It has no train, dev or test samples.")
        for name in _SPLITS:
            try:
                if samples := list(dataset.load(name)):
                    validate_samples(self._plugin.name, samples)
                    splits[name] = samples
            except MissingSplit as error:
                missing = error
        if not splits:
            raise missing
        if periods := checked_periods(self._plugin.name, "test", splits.get("test", [])):
            with contextlib.suppress(MissingSplit):
                if retests := list(dataset.load("retest")):
                    validate_samples(self._plugin.name, retests)
                    retest_periods(self._plugin.name, retests, periods)
                    splits["retest"] = retests
        return splits

    def _loads_alike(self, dataset: Any, splits: Splits) -> None:
        _same_samples(splits, self._load(dataset), "a second time")
        with self._opened(self._values) as another:
            backwards = {name: list(another.load(name)) for name in reversed(splits)}
        _same_samples(splits, backwards, "with a new instance, after other splits")
        try:
            loaded = load_in_new_process(self._processes, self._plugin, self._values, list(splits))
        except Unavailable as reason:
            self._recorder.note(f"It was not loaded in a second process: {reason}.")
            return
        how = "in a new process, with another hash seed and clock,"
        _same_samples(splits, dict(zip(splits, loaded, strict=True)), how)

    def _ignores_rows(self, splits: Splits) -> None:
        for name, samples in self._reloaded(edited_files.reverse_rows).items():
            before, after = _tasks_by_input(splits.get(name, [])), _tasks_by_input(samples)
            for text in (text for text in before if text in after):
                old, new = ({task.id for task in each[text]} for each in (before, after))
                if old.isdisjoint(new):
                    evidence = f"Reversing the file's rows changed the id of {text!r:.60}."
                    raise fault("ORDER-2", "makes ids from row numbers", evidence, _HOW_TO_MAKE_IDS)

    def _ignores_labels(self, splits: Splits) -> None:
        changed = False
        for name, samples in self._reloaded(edited_files.label_reverser(splits)).items():
            before = splits.get(name, [])
            changed |= set(samples) != set(before)
            if culprit := _changed_task(before, samples):
                raise fault(
                    "LABEL-1",
                    "has tasks that change with their labels",
                    f"Exchanging labels between the file's rows changed {culprit}.",
                    "Build a task from the input alone, and sort any list of classes.",
                )
        if not changed:
            self._recorder.note(
                "LABEL-1 only looked for labels in ids and inputs. It could not also change the "
                "labels, since that needs an option that names a CSV, TSV or JSON file."
            )

    def _reloaded(self, edit: edited_files.Edit) -> Splits:
        """The splits from edited copies of its files: none if it has no files, or refuses them."""
        with edited_files.edited(self._plugin, self._values, edit) as values:
            with contextlib.suppress(Error), self._opened(values or self._values) as dataset:
                return self._load(dataset) if values else {}
            return {}


def _same_samples(splits: Splits, again: Splits, how: str) -> None:
    for name, samples in splits.items():
        other = again.get(name, [])
        if Counter(samples) == Counter(other):
            if periods_of(samples) == periods_of(other):
                continue
            evidence = f"Loading {name} {how} gave its periods in another order."
            remedy = "Number the periods, or return the samples in a fixed order."
            raise fault("ORDER-2", "has periods in no fixed order", evidence, remedy)
        contents = [Counter((s.task.input, s.label) for s in each) for each in (samples, other)]
        ids = [Counter(sample.task.id for sample in each) for each in (samples, other)]
        if contents[0] == contents[1] and ids[0] != ids[1]:
            evidence = f"Loading {name} {how} gave the same inputs different ids."
            raise fault("ORDER-2", "has unstable ids", evidence, _HOW_TO_MAKE_IDS)
        evidence = f"Loading {name} {how} gave different samples."
        remedy = "Seed a random.Random inside load(), sort sets, and do not read the clock."
        raise fault("REPLAY-1", "does not load the same samples twice", evidence, remedy)


def _has_unique_ids(splits: Splits) -> None:
    for name, samples in splits.items():
        if repeated := repeated_id(samples):
            task, count = repeated
            evidence = f"{count} {name} tasks have the id {task!r}."
            raise fault("ORDER-2", "repeats an id", evidence, _HOW_TO_MAKE_IDS)


def _has_disjoint_splits(splits: Splits, interactive: bool) -> None:
    def identity(task: Task) -> Task:
        """The same words may describe two environments."""
        return task if interactive else attrs.evolve(task, id="")

    for seen, scored in itertools.combinations(splits, 2):
        known = {identity(sample.task) for sample in splits[seen]}
        if shared := [each.task for each in splits[scored] if identity(each.task) in known]:
            raise fault(
                "FREEZE-1",
                "has splits that overlap",
                f"{len(shared)} of {len(splits[scored])} {scored} tasks are also in {seen}, "
                f"such as {shared[0].input!r:.60}.",
                f"Remove them from {seen}: a method that copies examples gains from them.",
            )


def _scores_soundly(dataset: Any, interactive: bool, splits: Splits, seed: int) -> None:
    count = _OPENED if interactive else _GRADED
    score = functools.partial(_score, dataset, interactive)
    for name, samples in splits.items():
        drawn = random.Random(seed).sample(samples, min(count, len(samples)))
        # An interactive dataset may withhold its solutions.
        golds = [(each, each.label) for each in drawn if each.label]
        others = [(each, NONSENSE) for each in drawn]
        others += [(a, b.label) for a, b in itertools.pairwise(drawn) if not interactive]
        attempts = list(dict.fromkeys([*others, *golds]))
        first = {attempt: score(*attempt) for attempt in attempts}
        for sample, answer in reversed(attempts):
            if (again := score(sample, answer)) != first[sample, answer]:
                raise fault(
                    "SCORE-1",
                    "gives the same answer different scores",
                    f"For {name} task {sample.task.id}, {answer!r:.60} scored "
                    f"{first[sample, answer]:g} and then {again:g}.",
                    "Make the score a function of the sample and the attempt alone.",
                )
        for sample, answer in golds:
            if first[sample, answer] != 1 and score(sample, answer, acted=False) != 1:
                raise fault(
                    "SCORE-1",
                    "does not accept its own label",
                    f"For {name} task {sample.task.id}, the label {answer!r:.60} scored "
                    f"{first[sample, answer]:g}.",
                    "Write each label as an answer that scores 1, since methods show it as one.",
                )
        if all(first[sample, NONSENSE] == 1 for sample in drawn):
            evidence = f"Every {name} task that was tried gave {NONSENSE!r} full marks."
            raise fault("SCORE-1", "accepts any answer", evidence, "Compare it with the label.")


def _score(
    dataset: Any, interactive: bool, sample: Sample, answer: str, *, acted: bool = True
) -> float:
    """Some environments grade what was done in them, and others the answer."""
    try:
        if not interactive:
            with offline():
                return as_score(dataset.score(sample, answer)).value
        with dataset.open(sample) as world:
            if acted:
                world.step(answer)
            return as_score(world.score(answer)).value
    except Failure:
        return 0.0


def _tasks_by_input(samples: list[Sample]) -> dict[str, list[Task]]:
    tasks = defaultdict(list)
    for sample in samples:
        tasks[sample.task.input].append(sample.task)
    return tasks


def _changed_task(before: list[Sample], after: list[Sample]) -> str | None:
    """A task that merely came or went may have been drawn by class, which is no leak."""
    tasks = _tasks_by_input(before)
    blanked = {sample.task.input.replace(sample.label, "\0") for sample in before if sample.label}
    for task, label in ((sample.task, sample.label) for sample in after):
        if task.input not in tasks:
            if label and task.input.replace(label, "\0") in blanked:
                return f"an input, to {task.input!r:.80}"
        elif all(task.instructions != old.instructions for old in tasks[task.input]):
            return f"the instructions for {task.input!r:.60}"
        elif len(tasks[task.input]) == 1 and task not in tasks[task.input]:
            return f"the id of {task.input!r:.60}"
    return None
