"""What a run, its cells and its studies are called in tables and charts, and their order."""

from collections import Counter
from collections.abc import Collection, Sequence
from operator import attrgetter
from urllib.parse import urlencode

from acebench.results.cells import Result
from acebench.results.marks import HEAD_START, MIXED_CODE, SUPERSEDED, TAINTS, TUNED
from acebench.results.methods import MethodResult
from acebench.results.studies import StudyResult
from acebench.results.summary import Results, dataset_of
from acebench.text import counted, tagged

_IN_NAMES = (SUPERSEDED, TUNED, HEAD_START, MIXED_CODE, *TAINTS)


def heading(results: Results) -> str:
    models = ", ".join(results.models)
    judges = (run.scores.run.config.experiment.judge for run in results.runs)
    if names := ", ".join(dict.fromkeys(judge.name for judge in judges if judge)):
        models += f"; judge {names}"
    if not results.is_plain:
        return f"{f'Suite {results.suite.title}' if results.suite else 'Runs'}; model {models}"
    run = results.runs[0].scores.run
    experiment, samples = run.config.experiment, counted(results.cells[0].n, "sample")
    return (
        f"{dataset_of(run)}, {experiment.split} split, {samples}, {experiment.setting}; "
        f"agent {experiment.agent.name}; model {models}"
    )


def marks_of(results: Results) -> list[str]:
    """The marks of the results as a whole."""
    marks = ["mock model"] if results.mock else []
    if results.trial:
        marks.append("trial")
    if not results.finished:
        marks.append("unfinished")
    elif results.partial:
        marks.append("partial")
    live = [row for row in results.cells if SUPERSEDED not in row.marks]
    return marks + [taint for taint in TAINTS if any(taint in row.marks for row in live)]


def cell_name(title: str, feedback: str | None, seed: int | None) -> str:
    """Such as `ace, label, seed 1`. A feedback level or seed that is None is left out."""
    return ", ".join(filter(None, [title, feedback, None if seed is None else f"seed {seed}"]))


def view(**state: object) -> str:
    """The address, within a run's page, of a cell and perhaps a step or a filter."""
    return f"#{urlencode(state)}"


def task_addresses(results: Results) -> dict[str, str]:
    """Of each task's page, from that of them all. Only a suite's names are fit for folders."""
    return {
        name: f"{name if results.suite else f'run-{number}'}/report.html"
        for number, name in enumerate(results.by_task, 1)
    }


def marked(name: str, marks: Collection[str]) -> str:
    """The name, with the marks that neither a cell's title nor the run's heading shows."""
    return tagged(name, *(mark for mark in _IN_NAMES if mark in marks))


def row_names(rows: Sequence[Result]) -> dict[str, str]:
    """By cell id, its label, with whatever tells it from another cell of that label."""
    names = {row.cell: marked(row.name, row.marks) for row in rows}
    uses = Counter((names[row.cell], row.feedback, row.seed) for row in rows)
    for row in rows:
        if uses[names[row.cell], row.feedback, row.seed] > 1:
            names[row.cell] += f" {row.cell[-8:]}"
    return names


def method_name(method: MethodResult) -> str:
    return marked(method.name, method.marks)


def without_retests(method: MethodResult) -> str:
    """Words to follow its cost."""
    runs = (task.run.scores.run for task in method.by_task.values())
    return ", without retests" if any("retest" in run.config.splits for run in runs) else ""


def grouped_methods(methods: Sequence[MethodResult]) -> list[MethodResult]:
    """Each label's feedback levels together, in the order that the labels were first planned."""
    labels = list(dict.fromkeys(method.label for method in methods))
    return sorted(methods, key=lambda method: labels.index(method.label))


def grouped(rows: Sequence[Result]) -> list[Result]:
    """By variant and then by feedback level, each in the order that it was first planned."""
    variants = list(dict.fromkeys((row.label, "superseded" in row.marks) for row in rows))
    levels = list(dict.fromkeys(row.feedback for row in rows))

    def place(row: Result) -> tuple[int, int]:
        return variants.index((row.label, "superseded" in row.marks)), levels.index(row.feedback)

    return sorted(rows, key=place)


def sweeps(results: Results) -> dict[tuple[str, str | None], dict[str, MethodResult]]:
    """By the option's name and the feedback level, the method at each value that could run."""
    by_cell = {row.cell: method for method in results.methods for row in method.rows}
    swept: dict[tuple[str, str | None], dict[str, MethodResult]] = {}
    for study in results.studies:
        arms = {value: by_cell[cell] for value, cell in study.arms.items() if cell in by_cell}
        if study.kind == "sweep" and arms:
            swept.setdefault((study_name(study, results), study.feedback), {}).update(arms)
    return swept


def study_name(study: StudyResult, results: Results) -> str:
    """The method and its part or option. If that is not enough, the label of a cell."""
    owner, key = study.method, attrgetter("method", "name", "feedback", "seed")
    if any(each is not study and key(each) == key(study) for each in results.studies):
        last = list(study.arms.values())[-1]
        owner = next(row.name for row in results.cells if row.cell == last)
    return study.name if study.name.startswith(f"{owner}.") else f"{owner}: {study.name}"
