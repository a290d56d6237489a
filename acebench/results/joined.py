"""Several folders as one table of methods by tasks, for `acebench report`."""

from collections import Counter
from collections.abc import Callable, Sequence

import attrs

from acebench.results.comparable import Terms, agent_terms, alike, model_terms, task_terms
from acebench.results.summary import Results
from acebench.results.tasks import TaskRun
from acebench.text import tagged


def joined_results(folders: Sequence[Results], out: str) -> Results:
    """Runs of the same task share a column, and it has a suite's name for it if there is one."""
    suites_first = sorted(folders, key=lambda results: results.is_plain)
    runs = [run for results in suites_first for run in results.runs]
    tasks = _names(runs, _column_terms, lambda run: (run.name, run.setting))
    models = _names(runs, lambda run: model_terms(run.scores.run), lambda run: (run.model, ""))
    renamed = [attrs.evolve(run, name=tasks[run], model=models[run]) for run in runs]
    return Results(out=out, runs=renamed, joined=folders)


def _column_terms(run: TaskRun) -> Terms:
    return task_terms(run.scores.run) | agent_terms(run.scores.run) | {"setting": run.setting}


def _names(
    runs: Sequence[TaskRun],
    terms: Callable[[TaskRun], Terms],
    name_and_table: Callable[[TaskRun], tuple[str, str]],
) -> dict[TaskRun, str]:
    """Runs that are alike go by the first one's name, and by its folder if that name is taken."""
    groups = alike({run: terms(run) for run in runs})
    uses = Counter(name_and_table(group[0]) for group in groups)
    names: dict[TaskRun, str] = {}
    for group in groups:
        key = name_and_table(group[0])
        folder = group[0].path if uses[key] > 1 else None
        names |= dict.fromkeys(group, tagged(key[0], folder))
    return names
