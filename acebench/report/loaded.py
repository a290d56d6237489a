"""A run or a suite for a notebook: rows for a data frame, and the texts behind any of them."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import attrs

from acebench.errors import UsageError, unknown
from acebench.report.lead import headlines, small_print, suite_headlines, suite_warnings
from acebench.report.names import heading, run_marks
from acebench.report.page.templates import render
from acebench.report.rows import (
    Row,
    flat_rows,
    overall_rows,
    step_rows,
    summary_rows,
    task_rows,
    task_step_rows,
)
from acebench.report.tables.suite import suite_heading, suite_marks, suite_tables
from acebench.report.tables.summary import summary_tables
from acebench.results import fit
from acebench.results.calls import prompt_parts, requests
from acebench.results.cells import RunScores
from acebench.results.learned import final_files, final_text
from acebench.results.steps import StepLog, contexts, steps_of
from acebench.results.suite import SuiteSummary, Together, suite_results
from acebench.results.summary import Summary, summary_of
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.suite import SuiteRun, is_suite

_TABLES = ("methods", "results", "cost")


def load(folder: str | Path) -> "Loaded":
    """Open a run or a suite for analysis. No model is called, and no plugin is run.

    ```python
    run = acebench.load("runs/first")
    lost = [step for step in run.steps if step["score"] < (step["baseline_score"] or 0)]
    for step in lost:
        print(step["input"], step["answer"], run.context(step))
    ```

    **Arguments**

    - `folder`: the folder of a run or a suite, finished or not.

    **Returns** a `Loaded`, whose `results` and `steps` can be given to `pandas.DataFrame`. A
    notebook displays it as a table.
    """
    path = Path(folder).expanduser()
    return Loaded(suite_results(SuiteRun(path)) if is_suite(path) else RunScores(Run(path)))


class Loaded:
    """A run or a suite, as `acebench.load` opens it.

    - `results`: a flat dictionary for each cell, with the keys of a `Result`. Nested keys are
      joined by dots, as in `gain_interval.low`. In a suite, each also has its `task`.
    - `steps`: a flat dictionary for each prediction.
    - `overall`: in a suite, a flat dictionary for each method over all tasks.
    - `summary`: what `acebench.run` returns, but for every cell in the folder.

    Prompts and contexts can be large, so the methods read them from the journal on request. Each
    takes one row of `steps` or `results`, or of a data frame made from them.
    """

    def __init__(self, source: RunScores | Together) -> None:
        self._source, self._steps_of = source, functools.cache(self._read_steps)
        self.summary = source.summary if isinstance(source, Together) else summary_of(source)
        if isinstance(self.summary, Summary):
            self.results, self.overall = flat_rows(summary_rows(self.summary)["results"]), []
        else:
            self.results = flat_rows(task_rows(self.summary))
            self.overall = flat_rows(overall_rows(self.summary))

    @functools.cached_property
    def steps(self) -> list[Row]:
        """A row for each prediction, with its `cell`, `input`, `answer`, `label` and `score`."""
        if isinstance(self._source, Together):
            return list(task_step_rows(self._source.runs))
        return list(step_rows(self._source))

    def context(self, step: Mapping[str, Any]) -> str:
        """The context that the method gave the agent at this step."""
        run, log = self._cell(step)
        return "".join(t for _, t in contexts(run, log.cell, [self._step(step).prediction.context]))

    def calls(self, row: Mapping[str, Any]) -> list[Row]:
        """A step's model calls, each with its `role`, `prompt`, `reply`, tokens and `dollars`.

        For a row of `results`, these are the calls that the method made in its `fit`.
        """
        run, log = self._cell(row)
        calls = self._step(row).calls if "step" in row else fit.calls_in_fit(log)
        prompts = dict(requests(run, log, calls))
        return [
            {
                "stage": each.call.where.stage,
                "role": each.call.role,
                "prompt": [
                    {"role": role, "content": text}
                    for role, text in prompt_parts(prompts.get(each.call.request, {}))
                ],
                "reply": each.text,
                "failure": each.reply.failure,
                "cut_off": each.reply.cut_off,
                "input_tokens": each.reply.usage and each.reply.usage.input_tokens,
                "output_tokens": each.reply.usage and each.reply.usage.output_tokens,
                "dollars": each.reply.dollars,
            }
            for each in calls
        ]

    def learned(self, row: Mapping[str, Any]) -> dict[str, str]:
        """By file name, the text of what the method saved at the end, or else of its state."""
        return {path.name: final_text(path) for path in final_files(*self._cell(row))}

    def candidates(self, row: Mapping[str, Any]) -> list[Row]:
        """Each context that the method tried in its `fit`, with its train and dev scores."""
        run, log = self._cell(row)
        tried = fit.candidates(run, log)
        texts = dict(contexts(run, log.cell, (each.context for each in tried)))
        return [attrs.asdict(each) | {"context": texts.get(each.context)} for each in tried]

    def __repr__(self) -> str:
        return f"acebench.load({self.summary.out!r})"

    def _repr_html_(self) -> str:
        if isinstance(self._source, Together):
            return _suite_html(self._source.summary)
        return _run_html(self._source, cast(Summary, self.summary))

    def _cell(self, row: Mapping[str, Any]) -> tuple[Run, CellLog]:
        if not hasattr(row, "keys") or "cell" not in row:
            raise UsageError("Give one row of `steps` or `results`, such as run.steps[0].")
        run = self._run(row.get("task"))
        if row["cell"] not in run.logs:
            raise unknown("cell", row["cell"], run.logs)
        return run, run.logs[row["cell"]]

    def _run(self, task: str | None) -> Run:
        if isinstance(self._source, RunScores):
            return self._source.run
        runs = {each.task: each.scores.run for each in self._source.runs}
        if task not in runs:
            raise unknown("task", str(task), runs)
        return runs[task]

    def _step(self, row: Mapping[str, Any]) -> StepLog:
        steps = self._steps_of(row.get("task"), row["cell"])
        if not 1 <= row.get("step", 0) <= len(steps):
            raise UsageError(f"Give one row of `steps`: this cell has steps 1 to {len(steps)}.")
        return steps[int(row["step"]) - 1]

    def _read_steps(self, task: str | None, cell: str) -> list[StepLog]:
        return steps_of(self._run(task).logs[cell])


def _run_html(run_scores: RunScores, summary: Summary) -> str:
    return render(
        "notebook.html",
        title=heading(summary),
        marks=run_marks(summary),
        lead=headlines(run_scores, summary),
        tables=[each for each in summary_tables(summary, detailed=False) if each.name in _TABLES],
        notes=[note for note in summary.notes if note not in small_print(summary)],
    )


def _suite_html(summary: SuiteSummary) -> str:
    return render(
        "notebook.html",
        title=suite_heading(summary),
        marks=suite_marks(summary),
        lead=suite_headlines(summary),
        tables=suite_tables(summary),
        notes=suite_warnings(summary),
    )
