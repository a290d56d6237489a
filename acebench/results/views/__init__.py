"""The documented JSON keys, as views of the results. Nothing is worked out here."""

import attrs

from acebench.results.summary import Results
from acebench.results.views.run import Summary, run_summary
from acebench.results.views.suite import SuiteSummary, suite_summary


def summary_of(results: Results) -> Summary | SuiteSummary:
    """What `acebench.run` returns, and `results.json` holds."""
    if results.is_plain:
        return run_summary(results)
    tasks = results.by_task
    if results.last_command:
        tasks = {name: attrs.evolve(task, last_command=True) for name, task in tasks.items()}
    return suite_summary(results, {name: run_summary(task) for name, task in tasks.items()})
