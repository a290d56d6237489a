"""A run's journals, added up into a `Result` for each cell."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import attrs

from acebench.results.cells import Result, Transfer
from acebench.results.constant import recorded_constants
from acebench.results.contamination import Scanner
from acebench.results.equal_cost import BesideVote, against_vote, largest_votes
from acebench.results.held_back import holds_back
from acebench.results.logged import (
    StepId,
    failures_of,
    predictions_in_order,
    rollouts_of,
    samplings_of,
    scored_rollouts,
    scores_of,
    step_id,
)
from acebench.results.marks import marks_of
from acebench.results.measures import Measures, Paired, measures
from acebench.results.retention import Retention, earlier_retests, retention, retested
from acebench.results.revision import Answers, revision
from acebench.results.sections import PartResult, PeriodResult, Seeds, part_results, period_results
from acebench.results.shrink import first_shrink
from acebench.results.splits import StoredSplits
from acebench.results.tool_use import tool_usage
from acebench.results.unread import LabelReader
from acebench.results.verdicts import (
    Judgement,
    Matched,
    PairedTest,
    Scores,
    is_head_start,
    judge_together,
)
from acebench.runlog.config import BASELINE
from acebench.runlog.cost import cost_of, earning_tokens
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction, Rollout, Step, Update


class RunScores:
    """A run's results by cell id, with the scores behind them. Each cell is added up once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.splits = StoredSplits(run)
        self.interactive = _is_interactive(run)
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
        self._votes = largest_votes(run)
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
            made = scores_of(self.run.logs[cell], phase)
            self._scores[cell, phase] = {task: made.get(task, 0.0) for task in self.groups[phase]}
        return self._scores[cell, phase]

    def baseline_scores(self, cell: str) -> dict[StepId, float]:
        """By step, or empty if there is none. The baseline never meets the train split."""
        baseline = self.baseline(cell)
        made = self.run.logs[baseline].of(Prediction) if baseline else []
        return {step_id(prediction): prediction.score for prediction in made}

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
        revised = revision([self._answers(cell) for cell in cells])
        return measures(seeds, self.retention(cells), revised)

    def retention(self, cells: Sequence[str]) -> Retention:
        """Of finished cells. The baseline's is against itself."""
        samples = earlier_retests(self.run)
        logs = self.run.logs
        if not samples or logs[cells[0]].cell.is_vote:
            return Retention()
        seeds = [retested(samples, logs[cell], logs[self.baseline(cell) or cell]) for cell in cells]
        return retention(PairedTest(samples), seeds)

    def periods(self, cells: Sequence[str]) -> tuple[PeriodResult, ...]:
        return period_results(self.splits.periods, self._with_baselines(cells))

    def parts(self, cells: Sequence[str]) -> tuple[PartResult, ...]:
        return part_results(self.splits.parts, self._with_baselines(cells))

    def beside_vote(self, cells: Sequence[str]) -> BesideVote | None:
        """None unless these are a method's, and they and their votes have finished."""
        votes = []
        for cell in cells:
            own = self.run.logs[cell].cell
            vote = self._votes.get(own.seed, self._votes.get(None))
            if vote is None or own.feedback is None or not self.scores(cell):
                return None
            votes.append(vote)
        ours = [self.to_judge(cell) for cell in cells]
        return BesideVote(
            matched=Matched(self.tests["test"], ours, [self.to_judge(vote) for vote in votes]),
            samplings=samplings_of(self.run.logs[votes[0]].cell),
            tokens=fmean(earning_tokens(self._cost(cell)) for cell in cells),
            vote_tokens=fmean(earning_tokens(self._cost(vote)) for vote in votes),
        )

    def _with_baselines(self, cells: Sequence[str]) -> Seeds:
        return [(self.scores(cell), self.scores(self.baseline(cell))) for cell in cells]

    def _answers(self, cell: str) -> Answers:
        log = self.run.logs[cell]
        rollouts = scored_rollouts(log, "test")
        stale = {task for task, rollout in rollouts.items() if rollout.stale}
        has_environment = any(rollout.interface for rollout in rollouts.values())
        return Answers(
            samples=self.splits.ordered(log.cell.seed or 0),
            scores=self.scores(cell),
            stale=None if has_environment or self.run.config.experiment.judge else stale,
            settled=self._read(cell, "test").settled,
        )

    def _read_scores(self, cell: str, phase: str) -> Scores:
        log, scores = self.run.logs[cell], self.scores(cell, phase)
        answers = {task: rollout.answer for task, rollout in scored_rollouts(log, phase).items()}
        missed = [s for s in self.splits.samples(phase) if scores.get(s.task.id, 1) < 1]
        unread = [
            sample.task.id
            for sample in ([] if self.interactive else missed)
            if self._readers(phase).names_only_its_label(sample, answers.get(sample.task.id, ""))
        ]
        failed, settled = failures_of(log, phase)
        return Scores(
            by_task=scores,
            fresh=self.splits.fresh(log.cell, phase),
            failed=failed,
            settled=settled,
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
        beside_vote = self.beside_vote([cell.id])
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
            shrink=first_shrink(predictions_in_order(self.run, log)) if updates else None,
            cost=self._cost(cell.id),
            stateful=cell.stateful,
            verdict_cause=judged.cause,
            measures=self.measures([cell.id]),
            contamination=self._contaminated.get(cell.id),
            periods=self.periods([cell.id]) if scores else (),
            mix=self.parts([cell.id]) if scores else (),
            steps=self._steps(log) if scores else None,
            tool_use=tool_usage(self.run, log),
            against_vote=against_vote([beside_vote]) if beside_vote else None,
        )

    def _steps(self, log: CellLog) -> float | None:
        """An older format does not mark an environment's rollouts with its interface."""
        counts = [
            len(rollout.exchanges)
            for rollout in scored_rollouts(log, "test").values()
            if rollout.exchanges is not None
            and (rollout.interface or (log.is_of_an_older_format and self.interactive))
        ]
        return fmean(counts) if counts else None

    def _metrics(self, scores: Mapping[str, float]) -> dict[str, float]:
        """The mean score, or the share of samples or of whole groups that are fully right."""
        metrics = {}
        for name, unit in self.run.config.metrics.items():
            if unit == "mean":
                metrics[name] = fmean(scores.values())
                continue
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


def _is_interactive(run: Run) -> bool:
    """Older folders logged no interface. A workspace has exchanges too, but also a constant."""
    is_scored = run.config.constants or run.config.experiment.judge
    return any(
        rollout.interface or (rollout.exchanges is not None and not is_scored)
        for log in run.logs.values()
        for rollout in log.of(Rollout)
    )


def _mean(scores: Mapping[str, float]) -> float:
    return math.fsum(scores.values()) / len(scores)


def _by_kind(steps: Iterable[Step]) -> dict[str, int]:
    return dict(sorted(Counter(each.error for each in steps if each.error is not None).items()))
