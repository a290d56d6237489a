"""`Results`: what a run, a suite or several folders show, worked out from their logs alone."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from acebench.results.cells import Result
from acebench.results.comparable import seeds_of, split_of
from acebench.results.contrasts import Contrast
from acebench.results.marks import SUPERSEDED
from acebench.results.methods import MethodResult, methods_of
from acebench.results.mixes import MixedPart, mixed_parts
from acebench.results.notes import Note, run_notes
from acebench.results.notes.tasks import LEFT_TO_TASKS, gathered, method_notes
from acebench.results.paper import Quoted, quoted
from acebench.results.ranking import Place, Ranking, rankings
from acebench.results.run_scores import RunScores
from acebench.results.studies import StudyResult, StudySpread, study_result, study_spreads
from acebench.results.tasks import TaskRun
from acebench.results.verdicts import Constant, Significance, significance
from acebench.runlog.config import CEILING, VOTE
from acebench.runlog.cost import Cost, cost_of, total_cost
from acebench.runlog.folder import Folder, SuiteConfig
from acebench.runlog.reader import Run
from acebench.text import tagged


@attrs.frozen(kw_only=True, eq=False)
class Results:
    """The results of some tasks. A plain run has one, and no `suite`.

    With `last_command`, a plain run shows only what that command asked for. Verdicts and ranks
    still rest on the whole folder. `joined` are the folders, if it is of several.
    """

    out: str
    runs: Sequence[TaskRun]
    suite: SuiteConfig | None = None
    joined: Sequence["Results"] = ()
    last_command: bool = False

    @property
    def is_plain(self) -> bool:
        return self.suite is None and not self.joined

    @functools.cached_property
    def by_task(self) -> dict[str, "Results"]:
        """Each run on its own. Where runs share a task, each name also has its folder."""
        is_shared = len({run.name for run in self.runs}) < len(self.runs)
        return {
            tagged(run.name, run.path if is_shared else None): alone(run.scores, run.path)
            for run in self.runs
        }

    @functools.cached_property
    def cells(self) -> list[Result]:
        is_whole = not (self.last_command and self.is_plain)
        return [
            row
            for run in self.runs
            for row in run.scores.results.values()
            if is_whole or row.cell in run.scores.run.config.current
        ]

    @functools.cached_property
    def methods(self) -> list[MethodResult]:
        """Those with a cell that is shown, in the order they were planned."""
        shown = {row.cell for row in self.cells}
        return [m for m in self._merged[0] if any(row.cell in shown for row in m.rows)]

    @property
    def overall(self) -> list[MethodResult]:
        """The rows of a table of tasks. Ablations, ceilings and votes are left to each task."""
        return [m for m in self.methods if m.method not in (CEILING, VOTE) and not m.is_ablation]

    @functools.cached_property
    def mixes(self) -> list[MixedPart]:
        return [part for method in self.overall for part in mixed_parts(method)]

    @functools.cached_property
    def paper(self) -> Quoted | None:
        return quoted(self.suite, self.overall) if self.suite else None

    @functools.cached_property
    def rankings(self) -> list[Ranking]:
        by_model = defaultdict(list)
        for method in self._merged[0]:
            by_model[method.model].append(method)
        return [ranking for methods in by_model.values() for ranking in rankings(methods)]

    @functools.cached_property
    def places(self) -> dict[MethodResult, Place]:
        return {place.method: place for ranking in self.rankings for place in ranking.places}

    @functools.cached_property
    def significance(self) -> dict[MethodResult, Significance]:
        """Of each gain that has a verdict, corrected for all those in the table of methods."""
        methods = self._merged[0] if self.is_plain else self.overall
        tests = {
            method: ([task.against_baseline() for task in method.finished.values()], judgement)
            for method in methods
            if (judgement := method.judgement).verdict
        }
        return dict.fromkeys(self._merged[0], Significance()) | significance(tests)

    @property
    def contrasts(self) -> list[Contrast]:
        shown = set(self.methods)
        pairs = (pair for ranking in self.rankings for pair in ranking.contrasts)
        return [pair for pair in pairs if {pair.first, pair.second} <= shown]

    @functools.cached_property
    def studies(self) -> list[StudyResult]:
        """A plain run's, for each seed."""
        live = {row.cell for row in self._live_cells}
        scores = self.runs[0].scores
        shown = (study for study in scores.run.config.studies if live >= set(study.arms.values()))
        return [study_result(scores, study) for study in shown]

    @functools.cached_property
    def study_spreads(self) -> list[StudySpread]:
        """A plain run's, over seeds."""
        return list(study_spreads(self.runs[0].scores, {row.cell for row in self.cells}))

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(run.model for run in self.runs))

    @property
    def mock(self) -> bool:
        return any(run.scores.run.config.experiment.is_mock for run in self.runs)

    @property
    def finished(self) -> bool:
        return all(row.status in ("done", "not applicable") for row in self._live_cells)

    @property
    def partial(self) -> bool:
        return not self.finished or any("partial" in row.marks for row in self._live_cells)

    @property
    def cost(self) -> Cost:
        """Of every cell, shown or not, and of any judge."""
        own = [row.cost for run in self.runs for row in run.scores.results.values()]
        judged = (run.scores.run for run in self.runs if run.scores.run.config.experiment.judge)
        logs = (log for run in judged for log in run.logs.values())
        return total_cost([*own, *(cost_of(log.records, grading=True) for log in logs)])

    @property
    def constants(self) -> dict[str, Constant]:
        """By task."""
        return {run.name: run.test.constant for run in self.runs if run.test.constant}

    @property
    def ceilings(self) -> dict[str, dict[str, float]]:
        """By model and task."""
        ceilings: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for method in self.methods:
            if method.method == CEILING and method.scores:
                ceilings[method.model] |= method.scores
        return dict(ceilings)

    @functools.cached_property
    def trial(self) -> tuple[str, ...]:
        """The ways in which what was run is not the suite."""
        reasons = list(self._departures(self.suite)) if self.suite else []
        reasons += (f"{folder.out}: {why}" for folder in self.joined for why in folder.trial)
        return tuple(dict.fromkeys(reasons))

    @functools.cached_property
    def notes(self) -> tuple[Note, ...]:
        if self.is_plain:
            return run_notes(self.runs[0].scores, self.cells, self.methods)
        notes = []
        if self.trial:
            text = f"This is a trial, not the whole suite: {'; '.join(self.trial)}."
            notes.append(Note(kind="trial", text=text))
        notes += method_notes(self.overall)
        notes += (Note(kind="left-out", text=remark) for remark in self._merged[1])
        notes += gathered({name: task.notes for name, task in self.by_task.items()}, LEFT_TO_TASKS)
        if self.joined:
            text = "This report does not verify the runs. Use `acebench verify`."
            notes.append(Note(kind="unverified", text=text))
        return tuple(dict.fromkeys(notes))

    @functools.cached_property
    def _merged(self) -> tuple[list[MethodResult], list[str]]:
        return methods_of(self.runs)

    @property
    def _live_cells(self) -> list[Result]:
        return [row for row in self.cells if SUPERSEDED not in row.marks]

    def _departures(self, suite: SuiteConfig) -> Iterator[str]:
        begun = [run.name for run in self.runs]
        if absent := [name for name in suite.tasks if name not in begun]:
            yield f"it leaves out {', '.join(absent)}"
        if changed := dict.fromkeys(key for name in begun for key in suite.tasks[name].changed):
            yield f"it changes {', '.join(changed)}"
        for method in self.overall:
            for name, task in method.by_task.items():
                seeds = suite.tasks[name].seeds
                if method.feedback and {row.seed for row in task.rows} != set(seeds):
                    yield f"{method.label} has other seeds than {', '.join(map(str, seeds))}"


def results_of(folder: Folder, path: Path | None = None) -> Results:
    """`path` is that of a pack, if the folder is only a temporary copy of its runs."""
    path = path or folder.path
    if folder.suite is None:
        return alone(RunScores(folder.runs[""]), str(path))
    runs = [
        attrs.evolve(
            _task_run(RunScores(run), str(path / name)),
            name=name,
            folder=str(path),
            suite_settings=folder.suite.tasks[name].own,
        )
        for name, run in folder.runs.items()
    ]
    return Results(out=str(path), runs=runs, suite=folder.suite)


def alone(scores: RunScores, path: str | None = None) -> Results:
    """A run's own results, whether or not it is a task of a suite."""
    path = path or str(scores.run.folder)
    return Results(out=path, runs=[_task_run(scores, path)])


def dataset_of(run: Run) -> str:
    """As the user named it."""
    dataset = run.config.experiment.dataset
    return str(dataset.options.get("path")) if dataset.name == "files" else dataset.name


def _task_run(scores: RunScores, path: str) -> TaskRun:
    run = scores.run
    return TaskRun(
        name=tagged(dataset_of(run), None if split_of(run) == "test" else split_of(run)),
        folder=path,
        path=path,
        model=run.config.experiment.model.name,
        scores=scores,
        seeds=seeds_of(run),
    )
