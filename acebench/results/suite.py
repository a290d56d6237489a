"""The results of a suite, or of separate runs taken together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import dumps, plain
from acebench.results.cells import RunScores
from acebench.results.comparable import model_terms, served_terms, split_of
from acebench.results.marks import TAINTS
from acebench.results.methods import is_scored, mean_score
from acebench.results.notes import MOCK_NOTE
from acebench.results.overall import MIXED_CODE, Line, Overall, TaskRun, lines_of
from acebench.results.stats import MIN_SEEDS
from acebench.results.summary import Summary, dataset_of, summary_of
from acebench.runlog.config import CEILING
from acebench.runlog.cost import Cost, total_cost
from acebench.runlog.reader import Run
from acebench.runlog.suite import SuiteRun
from acebench.text import tagged

# These speak of one task's verdicts, or the whole says the same.
_NOTES_LEFT_TO_TASKS = ("mock", "few-seeds", "few-samples", "comparisons", "constant", "repeats")


@attrs.frozen(kw_only=True)
class SuiteSummary:
    """The results of a suite. Scores and gains are fractions, and what is unknown is None.

    - `overall`: an `Overall` for each method, setting and feedback level, the baseline included.
    - `tasks`: each task's own `Summary`, by name.
    - `trial`: how this run departs from the suite, as with fewer samples. Empty if it does not.
    - `constants`: by task, the best score that one fixed answer gets.
    - `ceilings`: by model and task, the score of the baseline when it is given the hidden rules.
    - `notes`: what to know before trusting the numbers.
    - `cost`: the calls, tokens and dollars of the whole folder.
    - `out`, `suite`, `version`, `models`, `mock`, `finished`: the folder, and what ran.
    """

    out: str
    suite: str | None = None
    version: int | None = None
    models: tuple[str, ...]
    mock: bool
    finished: bool
    trial: tuple[str, ...] = ()
    overall: tuple[Overall, ...]
    constants: dict[str, float]
    ceilings: dict[str, dict[str, float]]
    tasks: dict[str, Summary]
    notes: tuple[str, ...]
    cost: Cost

    def to_json(self) -> dict[str, Any]:
        """What `acebench run --suite NAME --json` prints."""
        return dict(plain(self))


@attrs.frozen
class Together:
    """A summary, with the runs and the lines behind it."""

    summary: SuiteSummary
    runs: Sequence[TaskRun]
    lines: Sequence[Line]


def suite_results(suite: SuiteRun, *, only_suite_seeds: bool = False) -> Together:
    scores = {run: RunScores(run) for run in suite.runs.values()}
    runs = _task_runs(suite, scores, only_suite_seeds=only_suite_seeds)
    found = _together(str(suite.folder), runs)
    trial = _departures(suite, found.lines)
    notes = [f"This is a trial, not the whole suite: {'; '.join(trial)}."] if trial else []
    summary = attrs.evolve(
        found.summary,
        suite=suite.config.name,
        version=suite.config.version,
        trial=trial,
        notes=(*notes, *found.summary.notes),
    )
    return attrs.evolve(found, summary=summary)


def last_command(found: Together) -> SuiteSummary:
    """Each task's own summary has only the cells that its last command asked for."""
    tasks = {run.task: summary_of(run.scores, current_only=True) for run in found.runs}
    return attrs.evolve(found.summary, tasks=tasks)


def joint_results(folders: Sequence[SuiteRun | Run], out: str) -> Together:
    """Runs share a column if they have the same samples, scorer, agent and setting."""
    suites = [each for each in folders if isinstance(each, SuiteRun)]
    named = [pair for suite in suites for pair in suite.runs.items()]
    named += ((_task_name(each), each) for each in folders if isinstance(each, Run))
    own = {run: each.config.tasks[name].own for each in suites for name, run in each.runs.items()}
    first_names: dict[str, str] = {}
    named = [(first_names.setdefault(_task_terms(run), name), run) for name, run in named]
    tasks = _distinct_names(named, _task_terms, within=lambda run: run.config.experiment.setting)
    served = [(run.config.experiment.model.name, run) for _, run in named]
    models = _distinct_names(served, _model_terms, within=lambda _: "")
    scores = {run: RunScores(run) for _, run in named}
    runs = [
        TaskRun(task=tasks[run], model=models[run], scores=scores[run], own=own.get(run, {}))
        for _, run in named
    ]
    found = _together(out, runs)
    trial: list[str] = []
    for suite in suites:
        lines, _ = lines_of(_task_runs(suite, scores))
        trial += (f"{suite.folder}: {why}" for why in _departures(suite, lines))
    notes = [f"Not a whole suite ({why})." for why in trial]
    notes += [*found.summary.notes, "This report does not verify the runs. Use `acebench verify`."]
    summary = attrs.evolve(found.summary, trial=tuple(trial), notes=tuple(notes))
    return attrs.evolve(found, summary=summary)


def _task_runs(
    suite: SuiteRun, scores: Mapping[Run, RunScores], *, only_suite_seeds: bool = False
) -> list[TaskRun]:
    return [
        TaskRun(
            task=name,
            model=run.config.experiment.model.name,
            scores=scores[run],
            own=suite.config.tasks[name].own,
            seeds=suite.config.tasks[name].seeds if only_suite_seeds else None,
        )
        for name, run in suite.runs.items()
    ]


def _task_name(run: Run) -> str:
    return tagged(dataset_of(run), None if split_of(run) == "test" else split_of(run))


def _task_terms(run: Run) -> str:
    experiment = run.config.experiment
    scorer = experiment.dataset.options.get("scorer"), experiment.dataset.code
    return dumps([run.config.splits["test"].digest, scorer, experiment.agent, experiment.setting])


def _model_terms(run: Run) -> str:
    """A run needs an embedder only for some methods, so that is no difference."""
    terms = dict(model_terms(run)) | dict(served_terms(run))
    return dumps({name: value for name, value in terms.items() if "embedder" not in name})


def _distinct_names(
    named: Sequence[tuple[str, Run]], terms: Callable[[Run], str], within: Callable[[Run], str]
) -> dict[Run, str]:
    """Where one name stands for several things, each also gets its first folder's."""
    firsts: defaultdict[tuple[str, str], dict[str, Run]] = defaultdict(dict)
    for name, run in named:
        firsts[name, within(run)].setdefault(terms(run), run)
    names = {}
    for name, run in named:
        kinds = firsts[name, within(run)]
        names[run] = tagged(name, str(kinds[terms(run)].folder) if len(kinds) > 1 else None)
    return names


def _together(out: str, runs: Sequence[TaskRun]) -> Together:
    lines, remarks = lines_of(runs)
    overall = [line.overall() for line in lines]
    is_shared = len({run.task for run in runs}) < len(runs)
    summaries, constants = {}, {}
    ceilings: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for run in runs:
        summary = summary_of(run.scores)
        summaries[tagged(run.task, summary.out if is_shared else None)] = summary
        if summary.constant:
            constants[run.task] = summary.constant.score
        results = run.scores.results.values()
        if rows := [row for row in results if row.method == CEILING and is_scored(row)]:
            ceilings[run.model][run.task] = mean_score(rows)
    notes = [*_notes(lines, overall), *remarks, *_task_notes(summaries)]
    whole = SuiteSummary(
        out=out,
        models=tuple(dict.fromkeys(run.model for run in runs)),
        mock=any(each.mock for each in summaries.values()),
        finished=all(each.finished for each in summaries.values()),
        overall=tuple(overall),
        constants=constants,
        ceilings=dict(ceilings),
        tasks=summaries,
        notes=tuple(dict.fromkeys(notes)),
        cost=total_cost([each.cost for each in summaries.values()]),
    )
    return Together(whole, runs, lines)


def _departures(suite: SuiteRun, lines: Sequence[Line]) -> tuple[str, ...]:
    """The ways in which what was run is not the suite."""
    tasks, found = suite.config.tasks, []
    if absent := [name for name in tasks if name not in suite.runs]:
        found.append(f"it leaves out {', '.join(absent)}")
    if changed := dict.fromkeys(key for name in suite.runs for key in tasks[name].changed):
        found.append(f"it changes {', '.join(changed)}")
    for line in (each for each in lines if each.first.feedback):
        for name, part in line.parts.items():
            if {row.seed for row in part.rows} != set(tasks[name].seeds):
                seeds = ", ".join(map(str, tasks[name].seeds))
                found.append(f"{line.label} has other seeds than {seeds}")
    return tuple(dict.fromkeys(found))


def _notes(lines: Sequence[Line], overall: Sequence[Overall]) -> Iterator[str]:
    if any("mock" in row.marks for row in overall):
        yield MOCK_NOTE
    for line, row in zip(lines, overall, strict=True):
        if line.missing:
            yield f"{row.label} has no mean score: it has not finished {', '.join(line.missing)}."
        elif row.feedback and not line.has_seeds_for_a_verdict:
            yield f"A verdict needs at least {MIN_SEEDS} seeds, and the same number in each task."
        if MIXED_CODE in row.marks:
            yield f"{row.label} ran with different code on different tasks."
        for mark in (each for each in row.marks if each in TAINTS):
            yield f"{row.label} is marked {mark}: {TAINTS[mark]}."


def _task_notes(summaries: dict[str, Summary]) -> Iterator[str]:
    """One that several tasks share is given once."""
    tasks = defaultdict(list)
    for name, summary in summaries.items():
        for note in summary.notes:
            if note.kind not in _NOTES_LEFT_TO_TASKS:
                tasks[note.text].append(name)
    for text, names in tasks.items():
        yield text if len(names) == len(summaries) else f"{', '.join(names)}: {text}"
