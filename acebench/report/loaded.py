"""A run or a suite for a notebook: rows for a data frame, and the texts behind any of them."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import UsageError, unknown
from acebench.report.lead import headlines, small_print
from acebench.report.names import heading, marks_of
from acebench.report.page.templates import render
from acebench.report.rows import Row, csv_rows, flat_rows, step_rows
from acebench.report.tables.results import results_tables
from acebench.results import fit
from acebench.results.calls import prompt_parts, requests
from acebench.results.learned import final_files, final_text
from acebench.results.steps import StepLog, contexts, steps_of
from acebench.results.summary import Results, results_of
from acebench.results.views import summary_of
from acebench.runlog.folder import Folder
from acebench.runlog.reader import CellLog, Run

# Those that a notebook shows of a plain run.
_RUN_TABLES = ("methods", "results", "periods", "retention", "revision", "vote", "cost")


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
    return Loaded(results_of(Folder(Path(folder).expanduser())))


class Loaded:
    """A run or a suite, as `acebench.load` opens it.

    - `results`: a flat dictionary for each cell, with the keys of a `Result`. Nested keys are
      joined by dots, as in `gain_interval.low`. In a suite, each also has its `task`.
    - `steps`: a flat dictionary for each prediction.
    - `periods`, `mix`: a flat dictionary for each cell and period, or part of a mix.
    - `overall`: in a suite, a flat dictionary for each method over all tasks.
    - `summary`: what `acebench.run` returns, but for every cell in the folder.

    Prompts and contexts can be large, so the methods read them from the journal on request. Each
    takes one row of `steps` or `results`, or of a data frame made from them.
    """

    def __init__(self, source: Results) -> None:
        self._source = source
        self._steps_of = functools.cache(self._read_steps)
        self.summary = summary_of(source)
        rows = csv_rows(source)
        self.results = flat_rows(rows["results" if source.is_plain else "tasks"])
        self.periods = flat_rows(rows["periods"])
        self.mix = flat_rows(rows["mix"])
        self.overall = [] if source.is_plain else flat_rows(rows["results"])

    @functools.cached_property
    def steps(self) -> list[Row]:
        """A row for each prediction, with its `cell`, `input`, `answer`, `label` and `score`."""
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

    def tool_calls(self, step: Mapping[str, Any]) -> list[Row]:
        """The agent's calls of the method's files and tools at this step, with their results."""
        self._cell(step)
        return [
            {
                "name": call.action.name,
                "arguments": call.action.arguments,
                "result": call.text,
                "failure": call.failure,
            }
            for call in self._step(step).tool_calls
            if not isinstance(call.action, str)
        ]

    def learned(self, row: Mapping[str, Any]) -> dict[str, str]:
        """By file name, the text of what the method saved at the end, or else of its state."""
        return {name: final_text(path) for name, path in final_files(*self._cell(row)).items()}

    def candidates(self, row: Mapping[str, Any]) -> list[Row]:
        """Each context that the method tried in its `fit`, with its train and dev scores."""
        run, log = self._cell(row)
        tried = fit.candidates(run, log)
        texts = dict(contexts(run, log.cell, (each.context for each in tried)))
        return [attrs.asdict(each) | {"context": texts.get(each.context)} for each in tried]

    def __repr__(self) -> str:
        return f"acebench.load({self.summary.out!r})"

    def _repr_html_(self) -> str:
        results = self._source
        tables = results_tables(results)
        return render(
            "notebook.html",
            title=heading(results),
            marks=marks_of(results),
            lead=headlines(results),
            tables=[t for t in tables if t.name in _RUN_TABLES] if results.is_plain else tables,
            notes=[note for note in results.notes if note not in small_print(results)],
        )

    def _cell(self, row: Mapping[str, Any]) -> tuple[Run, CellLog]:
        if not hasattr(row, "keys") or "cell" not in row:
            raise UsageError("Give one row of `steps` or `results`, such as run.steps[0].")
        run = self._run(row.get("task"))
        if row["cell"] not in run.logs:
            raise unknown("cell", row["cell"], run.logs)
        return run, run.logs[row["cell"]]

    def _run(self, task: str | None) -> Run:
        if self._source.is_plain:
            return self._source.runs[0].scores.run
        runs = {run.name: run.scores.run for run in self._source.runs}
        if task not in runs:
            raise unknown("task", str(task), runs)
        return runs[task]

    def _step(self, row: Mapping[str, Any]) -> StepLog:
        steps = self._steps_of(row.get("task"), row["cell"])
        if not 1 <= row.get("step", 0) <= len(steps):
            raise UsageError(f"Give one row of `steps`: this cell has steps 1 to {len(steps)}.")
        return steps[int(row["step"]) - 1]

    def _read_steps(self, task: str | None, cell: str) -> list[StepLog]:
        run = self._run(task)
        return steps_of(run, run.logs[cell])
