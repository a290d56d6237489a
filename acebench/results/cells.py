"""What one cell scored, gained and spent."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import attrs

from acebench.results.marks import marks_of
from acebench.results.stats import Interval, Verdict, paired_gain, verdict
from acebench.runlog.config import BASELINE
from acebench.runlog.cost import Cost, cost_of
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Prediction, Rollout, Step, Update

MAX_VALUE = 60
SHRINK_MIN_CHARS = 400


@attrs.frozen(kw_only=True)
class Transfer:
    """The final context on another split. `carries_over` is None if there was no gain to carry."""

    split: str
    n: int
    score: float
    errors: int
    gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    carries_over: bool | None


@attrs.frozen(kw_only=True)
class Shrink:
    """A sudden fall in the context's characters. `step` counts the cell's predictions from 1."""

    step: int
    before: int
    after: int


@attrs.frozen(kw_only=True)
class Result:
    """One cell. Only a cell whose status is `done` has a score.

    A `stateful` method's memory cannot be seen, so none of its updates counts as `changed`.
    """

    cell: str
    method: str
    options: dict[str, Any]
    label: str
    setting: str
    feedback: str | None
    seed: int | None
    status: str
    reason: str | None
    marks: tuple[str, ...]
    n: int
    score: float | None
    metrics: dict[str, float]
    gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    transfer: Transfer | None
    errors: int
    errors_by_kind: dict[str, int]
    updates: int
    changed: int
    skipped_updates: dict[str, int]
    unusable: int
    context_chars: int
    shrink: Shrink | None
    cost: Cost
    stateful: bool

    @property
    def name(self) -> str:
        """The label with long values clipped: an option may hold a whole prompt."""
        name = self.label
        for value in map(str, self.options.values()):
            if len(value) > MAX_VALUE:
                head, tail = value[: MAX_VALUE // 2], value[-MAX_VALUE // 3 :]
                name = name.replace(value, f"{head}...{tail}")
        return name


class RunScores:
    """A run's results by cell id, with the scores behind them. Each cell is added up once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.groups = {
            use: {s.task.id: s.task.id if s.group is None else s.group for s in run.samples(use)}
            for use in ("test", "transfer")
        }
        self._scores: dict[tuple[str, str], dict[str, float]] = {}
        self._baselines = {
            log.cell.seed: log.cell.id
            for log in run.logs.values()
            if log.cell.method == BASELINE and log.finished
        }
        marks = marks_of(run)
        self.results = {name: self._result(log, marks[name]) for name, log in run.logs.items()}

    def baseline(self, cell: str) -> str | None:
        """The finished baseline that a cell is measured against."""
        own = self.run.logs[cell].cell
        found = self._baselines.get(own.seed, self._baselines.get(None))
        return None if own.method == BASELINE else found

    def scores(self, cell: str | None, phase: str = "test") -> dict[str, float]:
        """By task id, or empty if the cell is unfinished. The denominator is fixed (SCORE-1)."""
        if cell is None or not self.run.logs[cell].finished:
            return {}
        if (cell, phase) not in self._scores:
            made = {p.task: p.score for p in self.run.logs[cell].of(Prediction) if p.phase == phase}
            self._scores[cell, phase] = {task: made.get(task, 0.0) for task in self.groups[phase]}
        return self._scores[cell, phase]

    def difference(
        self, cell: str, reference: str | None, phase: str = "test"
    ) -> tuple[float, Interval, Verdict] | tuple[None, None, None]:
        """How far one cell is above another, if both have finished."""
        scores, others = self.scores(cell, phase), self.scores(reference, phase)
        if not scores or not others:
            return None, None, None
        gain, interval = paired_gain(scores, others, self.groups[phase])
        return gain, interval, verdict(interval)

    def _result(self, log: CellLog, marks: tuple[str, ...]) -> Result:
        cell, scores = log.cell, self.scores(log.cell.id)
        predictions, updates = log.of(Prediction), log.of(Update)
        scored = [each for each in predictions if each.phase == "test"]
        gain, interval, judged = self.difference(cell.id, self.baseline(cell.id))
        errors = _by_kind(scored)
        records: list[Step | Rollout] = [*predictions, *updates, *rollouts_of(log)]
        return Result(
            cell=cell.id,
            method=cell.method,
            options=cell.options,
            label=cell.title,
            setting=cell.setting,
            feedback=cell.feedback,
            seed=cell.seed,
            status="not applicable" if cell.not_applicable else log.ended.status,
            reason=cell.not_applicable or log.ended.message or None,
            marks=marks,
            n=len(self.groups["test"]),
            score=_mean(scores) if scores else None,
            metrics=self._metrics(scores) if scores else {},
            gain=gain,
            gain_interval=interval,
            verdict=judged,
            transfer=self._transfer(cell.id, predictions, gained=judged == "better"),
            errors=sum(errors.values()),
            errors_by_kind=errors,
            updates=len(updates),
            changed=sum(each.changed for each in updates),
            skipped_updates=_by_kind(updates),
            unusable=sum(each.unusable for each in records),
            context_chars=max(scored, key=lambda p: p.index).context_chars if scored else 0,
            shrink=_shrink(predictions_in_order(log)) if updates else None,
            cost=cost_of(log.records),
            stateful=cell.stateful,
        )

    def _metrics(self, scores: Mapping[str, float]) -> dict[str, float]:
        """The share of samples, or of whole groups, that are fully right."""
        metrics = {}
        for name, unit in self.run.config.metrics.items():
            units = self.groups["test"] if unit == "groups" else {task: task for task in scores}
            every = set(units.values())
            wrong = {units[task] for task, score in scores.items() if score < 1}
            metrics[name] = len(every - wrong) / len(every)
        return metrics

    def _transfer(self, cell: str, made: list[Prediction], *, gained: bool) -> Transfer | None:
        scores = self.scores(cell, "transfer")
        if not scores:
            return None
        gain, interval, judged = self.difference(cell, self.baseline(cell), "transfer")
        return Transfer(
            split=self.run.config.splits["transfer"].name,
            n=len(scores),
            score=_mean(scores),
            errors=sum(each.error is not None for each in made if each.phase == "transfer"),
            gain=gain,
            gain_interval=interval,
            verdict=judged,
            carries_over=judged == "better" if gained else None,
        )


def predictions_in_order(log: CellLog) -> list[Prediction]:
    """A cell's predictions in the protocol's order: train, test, then transfer."""
    phases = {"train": 0, "test": 1, "transfer": 2}
    return sorted(log.of(Prediction), key=lambda p: (phases[p.phase], p.epoch, p.index))


def models_asked(run: Run) -> dict[str, str]:
    """Each model name that a library asked the gateway for, with the one that answered."""
    experiment, served = run.config.experiment, defaultdict(set)
    for each in (answer for log in run.logs.values() for answer in log.of(Answered)):
        if each.call.asked and each.reply.failure is None:
            named = experiment.embedder if each.call.via == "embedder" else experiment.model.name
            served[each.call.asked].add(each.reply.served or str(named))
    return {name: " and ".join(sorted(served[name])) for name in sorted(served)}


def rollouts_of(log: CellLog) -> list[Rollout]:
    """Each attempt by the agent, once. If one was logged twice, the later record holds."""
    return list({each.where: each for each in log.of(Rollout)}.values())


def _mean(scores: Mapping[str, float]) -> float:
    return math.fsum(scores.values()) / len(scores)


def _by_kind(steps: Iterable[Step]) -> dict[str, int]:
    return dict(sorted(Counter(each.error for each in steps if each.error is not None).items()))


def _shrink(predictions: list[Prediction]) -> Shrink | None:
    """The first halving that is far beyond how much this context usually varies between tasks."""
    steps = [(number, p.context_chars) for number, p in enumerate(predictions, 1) if p.context]
    sizes = [size for _, size in steps]
    falls = sorted(max(0, before - after) for before, after in pairwise(sizes))
    usual = falls[(len(falls) - 1) * 4 // 5] if falls else 0
    for at, (before, after) in enumerate(pairwise(sizes), 1):
        if before >= SHRINK_MIN_CHARS and after < before / 2:
            # A long example that is recalled now and then does not raise the level.
            level = statistics.median_high(sizes[max(0, at - 9) : at])
            if level - after > max(level / 2, 3 * usual):
                return Shrink(step=steps[at][0], before=before, after=after)
    return None
