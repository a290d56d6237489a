"""A run as one task of a table, and each method's cells in it."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from statistics import fmean

import attrs

from acebench.results.cells import Result
from acebench.results.marks import SUPERSEDED, TUNED, ablated, variant
from acebench.results.measures import Measures
from acebench.results.run_scores import RunScores
from acebench.results.sections import PartResult, PeriodResult
from acebench.results.tool_use import ToolUsage, mean_usage
from acebench.results.verdicts import Matched, PairedTest, Scores
from acebench.runlog.config import CEILING, VOTE, Cell


@attrs.frozen(kw_only=True, eq=False)
class TaskRun:
    """One task's run, in the `folder` or pack that the user named. `path` leads to the run itself.

    A method needs all the `seeds` for a rank. `suite_settings` are what a suite sets for methods in
    this task alone, so they do not tell methods apart. `unreplayed` has, by cell id, why `verify`
    could not replay it.

    `as_entry` on a leaderboard, other seeds are left out. So is the ceiling, since nothing has
    checked that it was given the task's true rules, and the vote, whose size each entry sets.
    """

    name: str
    folder: str
    path: str
    model: str
    scores: RunScores
    seeds: Collection[int]
    as_entry: bool = False
    suite_settings: Mapping[str, str] = attrs.Factory(dict)
    unreplayed: Mapping[str, str] = attrs.Factory(dict)

    @property
    def setting(self) -> str:
        return self.scores.run.config.experiment.setting

    @property
    def test(self) -> PairedTest:
        return self.scores.tests["test"]

    def suite_sets(self, key: str, value: object) -> bool:
        return key in self.suite_settings and self.suite_settings[key].lower() == str(value).lower()


@attrs.frozen(kw_only=True, eq=False)
class TaskResult:
    """A method's cells on one task, in the order of their seeds.

    A seed counts once it is begun, so that an unlucky one cannot be left unfinished. The means are
    over the cells that have finished.
    """

    run: TaskRun
    rows: tuple[Result, ...]
    is_ablation: bool

    @property
    def cell(self) -> Cell:
        """The first seed's."""
        return self.run.scores.run.logs[self.rows[0].cell].cell

    @property
    def scored(self) -> list[Result]:
        return [row for row in self.rows if row.score is not None]

    @property
    def seeds(self) -> int:
        return self.run.scores.distinct_runs(row.cell for row in self.rows)

    @property
    def is_finished(self) -> bool:
        return len(self.scored) == len(self.rows)

    @property
    def seed_scores(self) -> list[float]:
        return [row.score for row in self.rows if row.score is not None]

    @property
    def score(self) -> float | None:
        return fmean(self.seed_scores) if self.scored else None

    @property
    def gain(self) -> float | None:
        gains = [row.gain for row in self.scored if row.gain is not None]
        return fmean(gains) if gains and len(gains) == len(self.scored) else None

    @property
    def metrics(self) -> dict[str, float]:
        names = self.scored[0].metrics if self.scored else {}
        return {name: fmean(row.metrics[name] for row in self.scored) for name in names}

    @property
    def cells(self) -> list[str]:
        """The ids of those that have finished."""
        return [row.cell for row in self.scored]

    @functools.cached_property
    def measures(self) -> Measures | None:
        return self.run.scores.measures(self.cells) if self.scored else None

    @property
    def periods(self) -> tuple[PeriodResult, ...]:
        return self.run.scores.periods(self.cells) if self.scored else ()

    @property
    def parts(self) -> tuple[PartResult, ...]:
        return self.run.scores.parts(self.cells) if self.scored else ()

    @property
    def tool_use(self) -> ToolUsage | None:
        return mean_usage([row.tool_use for row in self.scored])

    @property
    def baselines(self) -> list[Result]:
        """Each seed's, or none unless all have finished."""
        cells = [self.run.scores.baseline(row.cell) for row in self.rows]
        return [self.run.scores.results[cell] for cell in cells if cell] if all(cells) else []

    @property
    def distinct_cell(self) -> Cell:
        """The cell without what the suite sets for this task, but with what departs from that."""
        cell, run = self.cell, self.run
        options = cell.options
        if TUNED not in self.rows[0].marks:
            scope = f"{cell.method}."
            overridden = {k: v for k, v in cell.defaults.items() if scope + k in run.suite_settings}
            pairs = sorted((overridden | cell.options).items())
            options = {k: v for k, v in pairs if not run.suite_sets(scope + k, v)}
        return attrs.evolve(
            cell,
            options=options,
            epochs=1 if run.suite_sets("epochs", cell.epochs) else cell.epochs,
            warmup=cell.warmup and not run.suite_sets("warmup", True),
            window=1 if run.suite_sets("window", cell.window) else cell.window,
        )

    def score_or_mean(self, seed: int | None) -> float:
        """That seed's score, or the mean if it has none."""
        scores = {row.seed: row.score for row in self.rows if row.score is not None}
        return scores.get(seed, fmean(scores.values()))

    def against(self, other: "TaskResult") -> Matched:
        """On the seeds that both have finished."""
        ours, theirs = self._by_seed(), other._by_seed()
        seeds = [seed for seed in ours if seed in theirs]
        return Matched(
            self.run.test,
            [ours[s] for s in seeds],
            [theirs[s] for s in seeds],
            theirs_is_baseline=False,
        )

    def against_baseline(self) -> Matched:
        theirs = [self.run.scores.to_judge(row.cell) for row in self.baselines]
        return Matched(self.run.test, list(self._by_seed().values()), theirs)

    def _by_seed(self) -> dict[int | None, Scores]:
        return {row.seed: self.run.scores.to_judge(row.cell) for row in self.scored}


def task_results(run: TaskRun) -> Iterator[TaskResult]:
    """One for each variant of a method at each feedback level, in the order they were planned."""
    config = run.scores.run.config
    ablations = ablated(config)
    rows_by_variant = defaultdict(list)
    for row in run.scores.results.values():
        log = run.scores.run.logs[row.cell]
        is_begun = bool(log.records) or row.cell in config.current
        has_other_seed = row.seed is not None and row.seed not in run.seeds
        is_left_out = run.as_entry and (has_other_seed or row.method in (CEILING, VOTE))
        is_live = not log.cell.not_applicable and SUPERSEDED not in row.marks
        if is_begun and is_live and not is_left_out:
            rows_by_variant[variant(log.cell), row.feedback].append(row)
    for rows in rows_by_variant.values():
        rows.sort(key=lambda row: row.seed or 0)
        is_ablation = any(row.cell in ablations for row in rows)
        yield TaskResult(run=run, rows=tuple(rows), is_ablation=is_ablation)
