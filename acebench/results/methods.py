"""`MethodResult`: one method over its seeds and tasks. Every table and ranking is made of these."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import attrs

from acebench.canonical import digest
from acebench.results.cells import Result, clipped
from acebench.results.equal_cost import AgainstVote, against_vote
from acebench.results.marks import MIXED_CODE
from acebench.results.measures import Measures
from acebench.results.profile import Profile, profile_of
from acebench.results.stats import MIN_SEEDS
from acebench.results.tasks import TaskResult, TaskRun, task_results
from acebench.results.verdicts import Judgement, judge_together
from acebench.runlog.config import BASELINE, REFERENCES, Cell
from acebench.runlog.cost import Cost, Tally
from acebench.text import tagged


@attrs.frozen(kw_only=True)
class SeedCost:
    """The mean cost of one seed, over all tasks. Retests are no part of it.

    Tokens and dollars leave out `calls_without_usage`. Dollars are None without a price.
    """

    calls: float
    calls_without_usage: float
    rollouts: float
    tokens: float
    dollars: float | None


@attrs.frozen(kw_only=True, eq=False)
class MethodResult:
    """A method at one setting and feedback level. The baseline is one too, with no level.

    It needs all the `tasks`, which weigh the same, and has `by_task` those that it began. Until
    every seed of every task has finished, it has no score, gain or verdict.
    """

    label: str
    model: str
    tasks: tuple[str, ...]
    by_task: Mapping[str, TaskResult]

    @property
    def first(self) -> TaskResult:
        """Its first task, which stands for all where they must agree."""
        return next(iter(self.by_task.values()))

    @property
    def method(self) -> str:
        return self.first.cell.method

    @property
    def name(self) -> str:
        return clipped(self.label, self.first.cell.options)

    @property
    def setting(self) -> str:
        return self.first.cell.setting

    @property
    def feedback(self) -> str | None:
        return self.first.cell.feedback

    @property
    def folder(self) -> str:
        return self.first.run.folder

    @property
    def is_ablation(self) -> bool:
        return all(task.is_ablation for task in self.by_task.values())

    @property
    def rows(self) -> list[Result]:
        return [row for task in self.by_task.values() for row in task.rows]

    @property
    def marks(self) -> tuple[str, ...]:
        """One seed's mark is the method's too."""
        marks = list(dict.fromkeys(mark for row in self.rows for mark in row.marks))
        cells = [task.cell for task in self.by_task.values()]
        # Other options may name other files.
        inputs = {(str(cell.options), cell.inputs) for cell in cells}
        if len({cell.code for cell in cells}) > 1 or len(inputs) > len(dict(inputs)):
            marks.append(MIXED_CODE)
        return tuple(marks)

    @property
    def seeds(self) -> int:
        return min(task.seeds for task in self.by_task.values())

    @property
    def finished(self) -> dict[str, TaskResult]:
        """By name, the tasks on which all its seeds have finished."""
        begun = {name: self.by_task[name] for name in self.tasks if name in self.by_task}
        return {name: task for name, task in begun.items() if task.is_finished}

    @property
    def unfinished(self) -> list[str]:
        finished = self.finished
        return [name for name in self.tasks if name not in finished]

    @property
    def scores(self) -> dict[str, float]:
        return {name: fmean(task.seed_scores) for name, task in self.finished.items()}

    @property
    def gains(self) -> dict[str, float]:
        return {name: task.gain for name, task in self.finished.items() if task.gain is not None}

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """By task, the dataset's own."""
        return {name: task.metrics for name, task in self.finished.items() if task.metrics}

    @property
    def mean_metric(self) -> float:
        """Over its tasks and their metrics, as in AppWorld's headline figure."""
        return fmean(value for metrics in self.metrics.values() for value in metrics.values())

    @functools.cached_property
    def score(self) -> float | None:
        return None if self.unfinished else fmean(self.scores.values())

    @property
    def gain(self) -> float | None:
        return fmean(self.gains.values()) if len(self.gains) == len(self.tasks) else None

    @property
    def weakest_task(self) -> str | None:
        """That of its lowest gain, if it has several."""
        gains = self.gains
        return min(gains, key=gains.__getitem__) if len(gains) > 1 else None

    @property
    def seed_scores(self) -> list[float]:
        """Each finished seed's mean over the tasks. None counts until every task has one.

        A task that lacks a seed gives its own mean there, so that these average to the score.
        """
        tasks = [task for task in self.by_task.values() if task.scored]
        if len(tasks) < len(self.tasks):
            return []
        seeds = dict.fromkeys(row.seed for task in tasks for row in task.scored)
        return [fmean(task.score_or_mean(seed) for task in tasks) for seed in seeds]

    @functools.cached_property
    def against_baseline(self) -> Judgement:
        """Under three seeds, this speaks only of these very runs."""
        if self.gain is None:
            return Judgement()
        return judge_together([task.against_baseline() for task in self.finished.values()])

    @property
    def judgement(self) -> Judgement:
        """The statement about the method. Under three seeds, it has only the gain."""
        return self.against_baseline if self.seeds >= MIN_SEEDS else Judgement(gain=self.gain)

    @property
    def has_seeds_enough(self) -> bool:
        """Whether a verdict on it is a statement about the method."""
        return self.seeds >= MIN_SEEDS and not self.unfinished

    @functools.cached_property
    def measures(self) -> Measures | None:
        """Over its finished seeds. They are those of one task, so with several there are none."""
        measures = self.first.measures if len(self.tasks) == 1 else None
        return measures if not measures or self.has_seeds_enough else measures.without_verdict()

    @functools.cached_property
    def profile(self) -> Profile:
        """Empty until it has a score, so that all rows' figures are over the same tasks."""
        return Profile() if self.unfinished else profile_of(list(self.finished.values()))

    @functools.cached_property
    def against_vote(self) -> AgainstVote | None:
        """None unless every task has a vote."""
        tasks = [task.run.scores.beside_vote(task.cells) for task in self.finished.values()]
        if self.unfinished or None in tasks:
            return None
        result = against_vote(list(filter(None, tasks)))
        return result if self.has_seeds_enough else result.without_verdict()

    def on(self, task: str) -> "MethodResult":
        """The method on just one of the tasks that it began."""
        return attrs.evolve(self, tasks=(task,), by_task={task: self.by_task[task]})

    @property
    def cost(self) -> SeedCost:
        return _seed_cost(task.scored or task.rows for task in self.by_task.values())

    @property
    def baseline_cost(self) -> SeedCost | None:
        baselines = [task.baselines for task in self.by_task.values()]
        return _seed_cost(baselines) if all(baselines) else None


def methods_of(runs: Sequence[TaskRun]) -> tuple[list[MethodResult], list[str]]:
    """The methods, and a remark on each result that an earlier run's has kept out of them."""
    by_method: defaultdict[tuple[object, ...], dict[str, TaskResult]] = defaultdict(dict)
    labels: dict[tuple[object, ...], str] = {}
    remarks = []
    for run in runs:
        for task in task_results(run):
            for label in _labels(task):
                key = run.model, run.setting, task.cell.feedback, label
                labels[key] = label
                kept = by_method[key].setdefault(run.name, task)
                if kept is task or (
                    kept.run is not run and _code_of(kept.cell) == _code_of(task.cell)
                ):
                    break
            if kept is not task and (label not in REFERENCES or kept.score != task.score):
                remarks.append(_left_out(label, task, kept))
    methods = []
    for method_key, by_task in by_method.items():
        first = next(iter(by_task.values())).run
        tasks = tuple(dict.fromkeys(run.name for run in runs if run.setting == first.setting))
        methods.append(
            MethodResult(label=labels[method_key], model=first.model, tasks=tasks, by_task=by_task)
        )
    return methods, list(dict.fromkeys(remarks))


def _labels(task: TaskResult) -> list[str]:
    """Its usual label, and then one for when another method has that on the same task."""
    cell = task.distinct_cell
    detail = cell.warm_start.path if cell.warm_start else f"code {_code_of(cell)[:6]}"
    return [cell.title, tagged(cell.title, detail)]


def _code_of(cell: Cell) -> str:
    return digest(cell.code + cell.inputs) if cell.inputs else cell.code


def _left_out(label: str, task: TaskResult, kept: TaskResult) -> str:
    here, there = task.run.path, kept.run.path
    outcome = "is unfinished" if task.score is None else f"scored {task.score:.1%}"
    remark = f"{label} in {here} {outcome}, but the table shows the one in {there}."
    if label == BASELINE:
        remark += " Each gain is over the baseline of its own run."
    return remark


def _seed_cost(rows_by_task: Iterable[Sequence[Result]]) -> SeedCost:
    shares = [(row.cost, len(rows)) for rows in rows_by_task for row in rows]
    is_priced = all(cost.dollars is not None for cost, _ in shares)

    def total(*figures: str) -> float:
        return sum(_without_retests(cost, figures) / seeds for cost, seeds in shares)

    return SeedCost(
        calls=total("calls"),
        calls_without_usage=total("calls_without_usage"),
        rollouts=total("rollouts"),
        tokens=total("input_tokens", "output_tokens"),
        dollars=total("dollars") if is_priced else None,
    )


def _without_retests(cost: Cost, figures: Sequence[str]) -> float:
    def amount(tally: Tally) -> float:
        return sum(getattr(tally, figure) or 0 for figure in figures)

    return amount(cost) - sum(amount(stage) for stage in cost.stages if stage.phase == "retest")
