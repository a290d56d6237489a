"""What `acebench show` prints: one step, with its exact prompts and replies."""

import difflib
import json
import shlex
from collections.abc import Iterator, Mapping, Sequence

import click

from acebench.cli.terminal import WIDTH, layout, wrapped
from acebench.errors import UsageError, unknown
from acebench.report.names import marked
from acebench.report.tables import METHOD, Column, Table, numbers
from acebench.results.cells import Result, RunScores
from acebench.results.marks import TAINTS, superseded
from acebench.results.steps import (
    StepLog,
    contexts,
    feedback_given,
    outcome,
    samples_by_task,
    steps_of,
    unusable_in_fit,
)
from acebench.runlog.config import BASELINE
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Call, Prediction, Reply, Sent, Update
from acebench.text import escape_controls, one_line, tagged

FIT = 0  # the step number of `fit`, which comes before any prediction
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def show_lines(run: Run, name: str | None, number: int | None, *, listed: bool) -> Iterator[str]:
    """The lines of `acebench show`."""
    log = _chosen_log(run, name)
    steps, fitted = steps_of(log), any(call.where.stage == "fit" for call in _calls(log))
    first = FIT if fitted else 1
    if number is not None and not first <= number <= len(steps):
        span = f"steps {first} to {len(steps)}" if first <= len(steps) else "no steps"
        raise UsageError(f"Cell {log.cell.id} has {span}.")
    results = RunScores(run).results
    if name is None:
        yield from (*layout(_cells_table(run, results)), "")
    mock = " (mock model)" if run.config.experiment.model.name == "mock" else ""
    title = tagged(log.cell.title, *(m for m in results[log.cell.id].marks if m in TAINTS))
    yield from wrapped(f"Cell {log.cell.id}: {title}{mock}")
    if listed:
        yield from layout(_steps_table(steps, unusable_in_fit(log)))
    elif number == FIT or (fitted and not steps):
        yield from _fit(run, log)
    elif steps:
        yield from _step(run, log, steps, number or 1)
    else:
        yield "No step has been logged yet."
    if number is None and steps:
        command = shlex.join(["acebench", "show", str(run.folder), "--cell", log.cell.id])
        yield escape_controls(
            f"\nFor another step, from {first} to {len(steps)}: {command} --step N"
        )


def _chosen_log(run: Run, name: str | None) -> CellLog:
    """The cell that a part of an id names, or else the last command's first method."""
    if name is None:
        current = run.config.current
        return max(
            run.logs.values(),
            key=lambda log: (
                bool(log.records),
                log.cell.id in current,
                log.cell.method != BASELINE,
            ),
        )
    found = [cell for cell in run.logs if name in cell]
    if not found:
        raise unknown("cell", name, run.logs)
    found = [cell for cell in found if cell not in superseded(run.config)] or found
    if len(found) > 1:
        choices = "".join(f"\n  {cell}  {run.logs[cell].cell.title}" for cell in found)
        raise UsageError(f"--cell {name} could be any of:{choices}")
    return run.logs[found[0]]


def _cells_table(run: Run, results: Mapping[str, Result]) -> Table:
    rows = tuple(
        (marked(log.cell.title, results[name].marks), name, f"{len(log.of(Prediction)):,}")
        for name, log in run.logs.items()
        if not log.cell.not_applicable
    )
    return Table(
        name="cells", title="Cells", columns=(METHOD, Column("cell"), *numbers("steps")), rows=rows
    )


def _steps_table(steps: Sequence[StepLog], fit_unusable: int) -> Table:
    columns = (
        Column("step", key=True),
        Column("phase"),
        Column("score", numeric=True),
        Column("failure"),
        Column("context", numeric=True),
        Column("update"),
        Column("unusable", numeric=True),
    )
    rows = tuple(
        (
            str(number),
            step.prediction.phase,
            f"{step.prediction.score:.3g}",
            step.prediction.error or "",
            f"{step.prediction.context_chars:,}",
            step.outcome,
            str(step.unusable or ""),
        )
        for number, step in enumerate(steps, 1)
    )
    remarks = [f"Unusable replies in fit (step {FIT}): {fit_unusable}."] if fit_unusable else []
    return Table(name="steps", title="Steps", columns=columns, rows=rows, remarks=tuple(remarks))


def _fit(run: Run, log: CellLog) -> Iterator[str]:
    yield from _exchanges(run, log, [call for call in _calls(log) if call.where.stage == "fit"])
    for update in log.of(Update):
        if not update.task:
            made = outcome(update, stateful=log.cell.stateful)
            yield _rule(f"Fit, epoch {update.epoch + 1}: {made}")
    if unusable := unusable_in_fit(log):
        yield f"Unusable replies: {unusable}."


def _step(run: Run, log: CellLog, steps: Sequence[StepLog], number: int) -> Iterator[str]:
    step = steps[number - 1]
    made = step.prediction
    sample = samples_by_task(run, made.phase).get(made.task)
    if sample is None:
        raise UsageError(f"{run.folder} is damaged: it has no sample for step {number}.")
    place = f"train, epoch {made.epoch + 1}" if made.phase == "train" else made.phase
    failure = f" (failed: {made.error})" if made.error else ""
    yield from wrapped(f"Step {number} of {len(steps)} ({place}): score {made.score:.3g}{failure}")
    if step.unusable:
        yield f"Unusable replies: {step.unusable}."
    feedback = (
        f"{feedback_given(log.cell)} Update: {step.outcome}."
        if step.update
        else "No update followed."
    )
    fields = {
        "Input": sample.task.input,
        "Answer": step.answer or "(none)",
        "Gold answer": sample.label,
        "Grader's report": step.explanation,
        "Feedback": "\n".join(wrapped(feedback)),
    }
    for title, text in fields.items():
        if text:
            yield from (_rule(title), escape_controls(text))
    yield _rule(f"Context: {made.context_chars:,} characters. Changes since the last step")
    earlier = steps[number - 2].prediction.context if number > 1 else ""
    yield from _context_diff(run, log, earlier, made.context)
    here = made.phase, made.epoch, made.task
    calls = [
        call
        for call in _calls(log)
        if (call.where.phase, call.where.epoch, call.where.task) == here
        and call.where.stage != "fit"
    ]
    yield from _exchanges(run, log, calls)


def _context_diff(run: Run, log: CellLog, before: str, after: str) -> Iterator[str]:
    """Between the contexts with these digests."""
    texts = dict(contexts(run, log.cell, [before, after]))
    old, new = (escape_controls(texts.get(name, "")).splitlines() for name in (before, after))
    changes = list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]  # past the file names
    for line in changes or ["(none)"]:
        yield click.style(line, fg=_DIFF_COLOURS.get(line[0]))


def _calls(log: CellLog) -> list[Call]:
    return list(dict.fromkeys(each.call for each in log.of(Sent)))


def _exchanges(run: Run, log: CellLog, calls: Sequence[Call]) -> Iterator[str]:
    wanted = {call.request for call in calls}
    bodies = {text.digest: text.body for text in run.texts(log.cell, wanted)}
    replies = {each.call: each.reply for each in log.of(Answered)}
    for number, call in enumerate(calls, 1):
        via = "" if call.via == "model" else f", by {call.via}"
        asked = f", asking for {call.asked}" if call.asked else ""
        title = f"Call {number} of {len(calls)}: {call.where.stage}, {call.role}{via}{asked}"
        yield _rule(title, "=")
        request = json.loads(bodies.get(call.request, "{}"))
        for message in request.get("messages", ()):
            yield from (_rule(message["role"]), escape_controls(message["content"]))
            for each in message.get("tool_calls", ()):
                yield _tool_call(each["function"]["name"], each["function"]["arguments"])
        for text in request.get("texts", ()):
            yield from (_rule("text to embed"), escape_controls(text))
        for field in ("schema", "tools"):
            if request.get(field):
                yield from (_rule(field), json.dumps(request[field]))
        reply = replies.get(call, Reply(failure="none was logged"))
        flaws = [reply.failure, "cut off" if reply.cut_off else None]
        yield _rule(", ".join(filter(None, ["reply", *flaws])))
        embedded = request.get("texts") and not reply.failure
        yield "(vectors)" if embedded else escape_controls(reply.text)
        yield from (_tool_call(each.name, each.arguments) for each in reply.tool_calls)


def _tool_call(name: str, arguments: str) -> str:
    return escape_controls(f"Calls {name}: {arguments}")


def _rule(title: str, stroke: str = "-") -> str:
    line = click.style(f"{stroke * 2} {one_line(title)} ".ljust(WIDTH, stroke), bold=True)
    return f"\n{line}" if stroke == "=" else line
