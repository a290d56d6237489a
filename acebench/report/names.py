"""What a run, its cells and its studies are called in tables and charts, and their order."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from acebench.results.cells import Result
from acebench.results.studies import StudyResult
from acebench.results.summary import Summary
from acebench.text import counted


def heading(summary: Summary) -> str:
    first = summary.results[0]
    return (
        f"{summary.dataset}, {summary.split} split, {counted(first.n, 'sample')}, {first.setting}; "
        f"agent {summary.agent}; model {summary.model}"
    )


def standing(summary: Summary) -> list[str]:
    """The marks of the run as a whole."""
    progress = "unfinished" if not summary.finished else "partial" if summary.partial else ""
    return list(filter(None, ["mock model" if summary.mock else "", progress]))


def row_names(rows: Sequence[Result]) -> dict[str, str]:
    """By cell id, its label, with whatever tells it from another cell of that label."""
    names = {r.cell: r.name + " (superseded)" * ("superseded" in r.marks) for r in rows}
    twins = Counter((names[row.cell], row.feedback, row.seed) for row in rows)
    return {
        row.cell: names[row.cell]
        + f" {row.cell[-8:]}" * (twins[names[row.cell], row.feedback, row.seed] > 1)
        for row in rows
    }


def grouped(rows: Sequence[Result]) -> list[Result]:
    """The cells of each variant side by side, otherwise in the order that they were planned."""
    keys = dict.fromkeys((row.label, "superseded" in row.marks) for row in rows)
    order = {key: at for at, key in enumerate(keys)}
    return sorted(rows, key=lambda row: order[row.label, "superseded" in row.marks])


def study_name(study: StudyResult, summary: Summary) -> str:
    """The method and its part or option. If that is not enough, the label of a cell."""
    owner, key = study.method, attrgetter("method", "name", "feedback", "seed")
    if any(each is not study and key(each) == key(study) for each in summary.studies):
        last = list(study.arms.values())[-1]
        owner = next(row.name for row in summary.results if row.cell == last)
    return study.name if study.name.startswith(f"{owner}.") else f"{owner}: {study.name}"
