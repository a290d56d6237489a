"""What one cell scored, gained and spent."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from acebench.models.health_checks import HEALTH_ROLE
from acebench.protocol.feedback import GRADER_FAILURE
from acebench.results.constant import recorded_constants
from acebench.results.contamination import Contamination, Scanner
from acebench.results.held_back import holds_back
from acebench.results.marks import SUPERSEDED, marks_of
from acebench.results.measures import Measures, Paired, measures
from acebench.results.shrink import Shrink, first_shrink
from acebench.results.splits import StoredSplits
from acebench.results.stats import Interval, Verdict
from acebench.results.unread import LabelReader
from acebench.results.verdicts import (
    Cause,
    Judgement,
    Matched,
    PairedTest,
    Scores,
    is_head_start,
    judge_together,
)
from acebench.runlog.config import BASELINE
from acebench.runlog.cost import Cost, cost_of
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Prediction, Rollout, Step, Update

MAX_VALUE = 60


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
    verdict_cause: Cause | None


@attrs.frozen(kw_only=True)
class Result:
    """The result of one cell: one method at one feedback level and seed.

    - `cell`: its id, which also names its folder under `cells/`.
    - `method`, `options`, `label`: the method, its options that differ from the defaults, and the
      name that the two have in tables.
    - `setting`, `feedback`, `seed`: how it ran. The baseline has no feedback level.
    - `status`, `reason`: `done`, `stopped`, `failed` or `not applicable`, and why.
    - `n`, `score`, `metrics`: the number of samples, their mean score, and the dataset's own
      metrics. Only a cell that is `done` has a score.
    - `gain`, `gain_interval`, `verdict`: the score minus the baseline's, its 95% interval, and
      `better`, `worse` or `no clear difference`. They speak only of this one seed.
    - `verdict_cause`: `constant answer`, `repeated inputs`, `baseline failures` or `head start`, if
      that could explain the gain. Or `own failures`, if `worse` rests on them.
    - `marks`: words such as `mock` or `contaminated` that qualify the score.
    - `errors`, `errors_by_kind`: scored samples that failed, and so scored zero.
    - `updates`, `changed`, `skipped_updates`: all updates, those that changed the state, and those
      that failed. A `stateful` method's memory cannot be seen, so its `changed` is 0.
    - `unusable`: replies that were empty, refused or not in the format asked for.
    - `context_chars`, `shrink`: the size of the last context, and its first sudden fall, if any.
    - `transfer`: the score on the `--transfer` split.
    - `measures`: the score on the last third, samples won and lost, and cost for each point gained.
    - `contamination`: where the method got scored samples' labels in advance, if it did.
    - `cost`: the cell's calls, tokens, dollars and seconds.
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
    verdict_cause: Cause | None
    measures: Measures | None
    contamination: Contamination | None

    @property
    def name(self) -> str:
        return clipped(self.label, self.options)

    @property
    def is_scored(self) -> bool:
        return self.score is not None and SUPERSEDED not in self.marks


def clipped(label: str, options: Mapping[str, Any]) -> str:
    """The label with long values cut short: an option may hold a whole prompt."""
    for value in map(str, options.values()):
        if len(value) > MAX_VALUE:
            head, tail = value[: MAX_VALUE // 2], value[-MAX_VALUE // 3 :]
            label = label.replace(value, f"{head}...{tail}")
    return label


class RunScores:
    """A run's results by cell id, with the scores behind them. Each cell is added up once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.splits = StoredSplits(run)
        rollouts = (each for log in run.logs.values() for each in log.of(Rollout))
        # An agent's workspace has exchanges too, but only an interactive task has no constant.
        has_exchanges = any(each.exchanges is not None for each in rollouts)
        is_scored = run.config.constants or run.config.experiment.judge
        self.interactive = has_exchanges and not is_scored
        constants = recorded_constants(run)
        self.tests = {
            use: PairedTest(self.splits.samples(use), constants.get(use))
            for use in ("test", "transfer")
        }
        self.groups = {use: test.groups for use, test in self.tests.items()}
        self._scores: dict[tuple[str, str], dict[str, float]] = {}
        self._cost = functools.cache(lambda cell: cost_of(run.logs[cell].records, grading=False))
        self._baselines = {
            log.cell.seed: log.cell.id
            for log in run.logs.values()
            if log.cell.method == BASELINE and log.finished
        }
        scan = Scanner(run, self.splits).scan
        self._contaminated = {name: found for name, log in run.logs.items() if (found := scan(log))}
        self._read = functools.cache(self._read_scores)
        self._readers = functools.cache(lambda phase: LabelReader(self.splits.samples(phase)))
        self._is_head_start = functools.cache(self._check_head_start)
        controls = (study.arms for study in run.config.studies if study.kind == "control")
        self._controls = {arms["with"]: arms["without"] for arms in controls}
        self.held_back = set(filter(self._holds_back, run.logs))
        marks = marks_of(run, self._contaminated, set(filter(self._has_head_start, run.logs)))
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

    def baseline_scores(self, cell: str) -> dict[str, dict[str, float]]:
        """By phase and task id. The baseline never meets the train split."""
        return {phase: self.scores(self.baseline(cell), phase) for phase in self.groups}

    def to_judge(self, cell: str, phase: str = "test") -> Scores:
        log, control = self.run.logs[cell], self._controls.get(cell)
        first_state = None
        if cell in self.held_back:
            first_state = Scores(by_task={})
        elif control and self.scores(control) and self.run.logs[control].began_with_context:
            first_state = self._read(control, phase) if log.cell.updates else None
        elif self.lacks_control(cell) and not log.is_of_an_older_format:
            first_state = Scores(by_task={})
        return attrs.evolve(self._read(cell, phase), first_state=first_state)

    def lacks_control(self, cell: str) -> bool:
        """Whether it may have had a head start, which no finished control measures."""
        log, control = self.run.logs[cell], self._controls.get(cell)
        is_needed = log.cell.updates and (control is not None or log.began_with_context)
        return is_needed and not self.scores(control)

    def difference(
        self, cells: Sequence[str], references: Sequence[str | None], phase: str = "test"
    ) -> Judgement:
        """How far cells are above their references, paired by seed, if all have finished."""
        if not all(self.scores(each, phase) for each in (*cells, *references)):
            return Judgement()
        ours, theirs = (
            [self.to_judge(str(c), phase) for c in side] for side in (cells, references)
        )
        is_baseline = self.run.logs[str(references[0])].cell.method == BASELINE
        return judge_together([Matched(self.tests[phase], ours, theirs, is_baseline)])

    def distinct_runs(self, cells: Iterable[str]) -> int:
        """Cells that share one learned state, and never update, are one seed."""
        planned = (self.run.logs[name].cell for name in cells)
        return len({c.start if c.warm_start and not c.updates else c.id for c in planned})

    def measures(self, cells: Sequence[str]) -> Measures | None:
        """None unless the cells and their baselines have finished."""
        seeds = []
        for cell in cells:
            if (baseline := self.baseline(cell)) is None or not self.scores(cell):
                return None
            paired = Paired(
                order=self.splits.order(self.run.logs[cell].cell.seed or 0),
                scores=self._read(cell, "test"),
                baseline=self.scores(baseline),
                cost=self._cost(cell),
                baseline_cost=self._cost(baseline),
            )
            seeds.append(paired)
        return measures(seeds)

    def _read_scores(self, cell: str, phase: str) -> Scores:
        log, scores = self.run.logs[cell], self.scores(cell, phase)
        answers = answers_of(log, phase)
        missed = [s for s in self.splits.samples(phase) if scores.get(s.task.id, 1) < 1]
        unread = [
            sample.task.id
            for sample in ([] if self.interactive else missed)
            if self._readers(phase).names_only_its_label(sample, answers.get(sample.task.id, ""))
        ]
        failed, settled = _failures(log, phase)
        return Scores(
            by_task=scores,
            fresh=self.splits.fresh(log.cell, phase),
            failed=frozenset(failed),
            settled=frozenset(settled),
            unread=frozenset(unread),
        )

    def _holds_back(self, cell: str) -> bool:
        logs, control = self.run.logs, self._controls.get(cell)
        if self.lacks_control(cell):  # it may yet show the text
            return False
        return holds_back(self.run, logs[cell], logs[control] if control else None)

    def _has_head_start(self, cell: str) -> bool:
        if cell in self.held_back:
            return True
        own = self.run.logs[cell].cell
        frozen = self._controls.get(cell) if own.updates else cell
        return own.feedback is not None and frozen is not None and self._is_head_start(frozen)

    def _check_head_start(self, frozen: str) -> bool:
        baseline = self.baseline(frozen)
        if not self.scores(frozen) or not self.scores(baseline):
            return False
        scores = self._read(frozen, "test"), self._read(str(baseline), "test")
        return is_head_start(self.tests["test"], *scores)

    def _result(self, log: CellLog, marks: tuple[str, ...]) -> Result:
        cell, scores = log.cell, self.scores(log.cell.id)
        predictions, updates = log.of(Prediction), log.of(Update)
        scored = [each for each in predictions if each.phase == "test"]
        judged = self.difference([cell.id], [self.baseline(cell.id)])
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
            gain=judged.gain,
            gain_interval=judged.interval,
            verdict=judged.verdict,
            transfer=self._transfer(cell.id, predictions, gained=judged.verdict == "better"),
            errors=sum(errors.values()),
            errors_by_kind=errors,
            updates=len(updates),
            changed=sum(each.changed for each in updates),
            skipped_updates=_by_kind(updates),
            unusable=sum(each.unusable for each in records),
            context_chars=max(scored, key=lambda p: p.index).context_chars if scored else 0,
            shrink=first_shrink(predictions_in_order(log)) if updates else None,
            cost=self._cost(cell.id),
            stateful=cell.stateful,
            verdict_cause=judged.cause,
            measures=self.measures([cell.id]),
            contamination=self._contaminated.get(cell.id),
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
        judged = self.difference([cell], [self.baseline(cell)], "transfer")
        return Transfer(
            split=self.run.config.splits["transfer"].name,
            n=len(scores),
            score=_mean(scores),
            errors=sum(each.error is not None for each in made if each.phase == "transfer"),
            gain=judged.gain,
            gain_interval=judged.interval,
            verdict=judged.verdict,
            carries_over=judged.verdict == "better" if gained else None,
            verdict_cause=judged.cause,
        )


def predictions_in_order(log: CellLog) -> list[Prediction]:
    """A cell's predictions in the protocol's order: train, test, then transfer."""
    phases = {"train": 0, "test": 1, "retest": 2, "transfer": 3}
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


def answers_of(log: CellLog, phase: str) -> dict[str, str]:
    """By task id, the answers that were scored."""
    return {
        rollout.where.task: rollout.answer
        for rollout in log.of(Rollout)
        if (rollout.where.phase, rollout.where.stage) == (phase, "solve")
    }


def _failures(log: CellLog, phase: str) -> tuple[set[str], set[str]]:
    """The tasks that failed or were cut off, and those that may be the server's fault alone."""
    errors = {p.task: p.error for p in log.of(Prediction) if p.phase == phase and p.error}
    failed = set(errors)
    settled = {task for task, error in errors.items() if error in ("server", GRADER_FAILURE)}
    for answered in log.of(Answered):
        where, reply = answered.call.where, answered.reply
        if where.phase != phase or answered.call.role == HEALTH_ROLE:
            continue
        if where.stage == "solve" and reply.cut_off:
            failed.add(where.task)
        elif where.stage == "recall" and reply.failure == "empty" and not reply.cut_off:
            settled.add(where.task)
    return failed, settled


def _mean(scores: Mapping[str, float]) -> float:
    return math.fsum(scores.values()) / len(scores)


def _by_kind(steps: Iterable[Step]) -> dict[str, int]:
    return dict(sorted(Counter(each.error for each in steps if each.error is not None).items()))
