"""The tables of a run, a suite or several folders, in the order in which they are shown."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import attrs

from acebench.report.names import grouped_methods, heading, without_retests
from acebench.report.tables import Table, controls, explained, methods
from acebench.report.tables.cells import CellTables
from acebench.report.tables.methods import (
    COST,
    MEAN,
    SEEDS,
    by_task,
    method_table,
    named,
    outcome,
)
from acebench.report.tables.paper import paper_table
from acebench.report.tables.streams import stream_tables
from acebench.results.methods import MethodResult
from acebench.results.summary import Results
from acebench.runlog.config import VOTE
from acebench.text import counted

_REFERENCES = (
    "The constant is the score of always giving the best single answer. The ceiling is the "
    "baseline with the task's hidden rules as its context."
)


def results_tables(
    results: Results, *, detailed: bool = False, width: int | None = None
) -> list[Table]:
    """Those that have rows.

    For a plain run, `detailed` adds updates, and cost per phase, stage and role. For several tasks,
    a `width` splits the table by task so that no part's tasks take more characters than that.
    """
    if results.is_plain:
        tables = _run_tables(results, detailed)
    else:
        tables = _for_each_setting(results, functools.partial(_setting_tables, results, width))
    return [explained(table) for table in tables if table.rows]


def main_tables(results: Results) -> list[Table]:
    """For a paper: with each score's spread over seeds. Several tasks also get one by task."""
    if results.is_plain:
        listed = [method for method in grouped_methods(results.methods) if not method.unfinished]
        return [methods.main_table(heading(results), listed, results)] if listed else []

    def tables(rows: Sequence[MethodResult], about: str) -> Iterator[Table]:
        tasks = rows[0].tasks
        yield methods.main_table(f"Mean over {counted(len(tasks), 'task')}, {about}", rows, results)
        title = f"Percent by task, as the mean ± the standard deviation over seeds, {about}"
        yield method_table(
            "main-tasks", title, rows, [named(), by_task(tasks, methods.mean_and_spread)]
        )

    return list(_for_each_setting(results, tables))


def _run_tables(results: Results, detailed: bool) -> Iterator[Table]:
    cells = CellTables(results)
    listed = [method for method in grouped_methods(results.methods) if method.seed_scores]
    if any(method.judgement.verdict for method in listed):
        title = "Methods, with intervals over samples and seeds"
        constant = results.runs[0].test.constant
        references = {"constant": {"score": constant.score}} if constant else {}
        yield method_table("methods", title, listed, [named(), SEEDS, outcome()], references)
    yield methods.pairs_table(results.contrasts)
    yield cells.parts()
    yield cells.results()
    yield controls.vote_table(listed)
    without_vote = [method for method in listed if method.method != VOTE]
    yield from _one_tasks_tables(without_vote)
    yield methods.repeats_table(listed)
    yield cells.metrics()
    yield cells.steps()
    yield cells.seeds(listed)
    yield cells.effects("ablation", "Ablation: what each part adds")
    yield cells.effects("control", "Control: what learning adds to the method's wording")
    yield cells.sweeps()
    yield cells.transfer()
    yield methods.measures_table(without_vote)
    yield cells.cost()
    if detailed:
        yield cells.adaptation()
        yield cells.stages()


def _one_tasks_tables(listed: Sequence[MethodResult]) -> Iterator[Table]:
    """Those that a suite shows too, for each task that has a use for them."""
    yield from stream_tables(listed)
    yield controls.parts_table(listed)
    yield controls.tools_table(listed)


def _for_each_setting(
    results: Results, tables: Callable[[Sequence[MethodResult], str], Iterator[Table]]
) -> Iterator[Table]:
    """A set of `tables` for each model and setting."""
    by_model_and_setting = defaultdict(list)
    for method in grouped_methods(results.overall):
        by_model_and_setting[method.model, method.setting].append(method)
    for number, ((model, setting), rows) in enumerate(by_model_and_setting.items(), 1):
        about = f"{model}, {setting}" if len(results.models) > 1 else setting
        for table in tables(rows, about):
            yield attrs.evolve(table, name=f"{table.name}-{number}") if number > 1 else table


def _setting_tables(
    results: Results, width: int | None, rows: Sequence[MethodResult], about: str
) -> Iterator[Table]:
    tasks = rows[0].tasks
    references = {
        "constant": {task: constant.score for task, constant in results.constants.items()},
        "ceiling": results.ceilings.get(rows[0].model, {}),
    }
    remarks = (_REFERENCES,) if any(references.values()) else ()
    contrasts = [pair for pair in results.contrasts if pair.first in rows]
    title = f"Mean over {counted(len(tasks), 'task')}, {about}"
    yield method_table("suite", title, rows, [named(), outcome(), methods.beside_outcome(rows)])
    yield methods.pairs_table(contrasts, f"Method against method, {about}")
    parts = _fitting(tasks, width) if width else [list(tasks)]
    for number, part in enumerate(parts, 1):
        name = f"tasks-part-{number}" if width else "tasks"
        groups = [named(), by_task(part)] if width else [named(), by_task(part), MEAN]
        table = method_table(name, f"By task, {about}", rows, groups, references)
        yield attrs.evolve(table, remarks=remarks if number == len(parts) else ())
    one_seed = f"one seed{without_retests(rows[0])}, {about}"
    finished = [row for row in rows if not row.unfinished]
    yield method_table("cost", f"Cost of {one_seed}", finished, [named(), COST])
    if any(row.unfinished and row.finished for row in rows):
        for number, part in enumerate(parts, 1):
            groups = [named(), by_task(part, methods.brief_cost)]
            yield method_table(f"tokens-{number}", f"Tokens by task, for {one_seed}", rows, groups)
    yield methods.metrics_table("metrics", f"The datasets' own metrics, {about}", rows)
    if results.paper:
        yield paper_table(results.paper, rows[0].model, rows[0].setting)
    yield controls.vote_table(rows, f"Each method minus the vote, over all tasks, {about}")
    for number, task in enumerate(tasks, 1):
        listed = [row.on(task) for row in rows if task in row.finished]
        for table in (*_one_tasks_tables(listed), controls.alone_table(rows, task)):
            title = f"{table.title}: {task}, {about}"
            yield attrs.evolve(table, name=f"{table.name}-task-{number}", title=title)


def _fitting(tasks: Sequence[str], width: int) -> list[list[str]]:
    """Groups of tasks whose columns take at most `width` together."""
    groups: list[list[str]] = []
    for task in tasks:
        if groups and sum(max(len(name), 6) + 1 for name in (*groups[-1], task)) <= width:
            groups[-1].append(task)
        else:
            groups.append([task])
    return groups
