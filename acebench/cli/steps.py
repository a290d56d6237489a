"""One step in the terminal, with its exact prompts and replies, or a method's fit."""

import difflib
from collections.abc import Iterator, Sequence

import attrs
import click

from acebench.cli.terminal import WIDTH, layout, wrapped
from acebench.contracts import Context
from acebench.report.tables import Column, Table, numbers, percent
from acebench.results.calls import LoggedCall, prompt_parts, requests
from acebench.results.fit import Candidate, calls_in_fit, candidates, unusable_in_fit
from acebench.results.learned import picks_lines, stored_examples
from acebench.results.logged import step_id
from acebench.results.run_scores import RunScores
from acebench.results.steps import (
    StepLog,
    contexts,
    former_label,
    outcome,
    sample_of,
    samples_by_task,
    shown_at,
    steps_of,
)
from acebench.results.told import delay_of, feedback_given
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Update
from acebench.runlog.shown import Shown
from acebench.text import counted, escape_controls, one_line, tagged

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_MOST_LINES_OF_A_FILE = 200


def fit_lines(run: Run, log: CellLog) -> Iterator[str]:
    if tried := candidates(run, log):
        yield from layout(_candidates_table(tried))
        texts = dict(contexts(run, log.cell, (each.context for each in tried)))
        for each in tried:
            title = f"Candidate {each.number}{', kept' * each.kept}"
            yield from titled(title, texts.get(each.context) or "(empty)")
    yield from _exchanges(run, log, calls_in_fit(log))
    for update in log.of(Update):
        if not update.task:
            made = outcome(update, stateful=log.cell.stateful)
            yield _rule(f"Fit, epoch {update.epoch + 1}: {made}")
    if unusable := unusable_in_fit(log):
        yield f"Unusable replies: {unusable}."


def step_lines(
    run_scores: RunScores, log: CellLog, steps: Sequence[StepLog], number: int
) -> Iterator[str]:
    run, step = run_scores.run, steps[number - 1]
    made = step.prediction
    sample = sample_of(run, step, samples_by_task(run, made.phase))
    yield from wrapped(f"Step {number} of {len(steps)} ({step.place}): {_scored(step)}")
    if step.unusable:
        yield f"Unusable replies: {step.unusable}."
    feedback = step.without_update
    if step.update:
        feedback = f"{feedback_given(log.cell, step.spoilt)} Update: {step.outcome}."
    yield from titled("Period", sample.period or "")
    yield from titled("Input", sample.task.input)
    yield from _turns(step)
    yield from _tool_calls(step)
    yield from titled(tagged("Answer", step.about_answer), step.answer or "(none)")
    yield from titled("Gold answer", sample.label)
    yield from titled("Gold answer before the rules changed", former_label(sample) or "")
    yield from titled("Grader's report", step.explanation)
    yield from titled("Feedback", "\n".join(wrapped(feedback)))
    yield from _baselines_attempt(run_scores, log, step)
    yield from _context_lines(run, log, steps, step)
    yield from _exchanges(run, log, step.calls)


def _context_lines(
    run: Run, log: CellLog, steps: Sequence[StepLog], step: StepLog
) -> Iterator[str]:
    """Between two sets of picked examples, a difference would show removals that are none."""
    made, number = step.prediction, step.number
    size = f"Context: {made.context_chars:,} characters"
    picks = picks_lines(run, log, steps)
    if picks and (stored := stored_examples(run, log, steps)):
        text = "".join(text for _, text in contexts(run, log.cell, [made.context]))
        yield from titled(f"{size}, picked for this task", text or "(empty)")
        yield from titled("The example that was stored", stored.get(number, ""))
        return
    yield _rule(f"{size}. Changes since the last step")
    if picks:
        yield "It seems to pick lines for each task, so one that goes may still be stored."
    earlier = steps[number - 2].prediction.context if number > 1 else ""
    yield from _context_diff(run, log, earlier, made.context)
    if step.update and number < len(steps) and not delay_of(log.cell):
        yield _rule("Changes in the context of the next step")
        yield from _context_diff(run, log, made.context, steps[number].prediction.context)


def titled(title: str, text: str) -> Iterator[str]:
    if text:
        yield from (_rule(title), escape_controls(text))


def _scored(step: StepLog) -> str:
    made = step.prediction
    return f"score {made.score:.3g}" + (f" (failed: {made.error})" if made.error else "")


def _turns(step: StepLog) -> Iterator[str]:
    for number, turn in enumerate(step.turns, 1):
        yield from titled(f"Turn {number}", turn.said)
        yield from titled(f"Turn {number}: {turn.kind}", turn.code)
        result = f"failed ({turn.failure})" if turn.failure else "output"
        yield from titled(f"Turn {number}: {result}", turn.output)


def _tool_calls(step: StepLog) -> Iterator[str]:
    for number, call in enumerate(step.tool_calls, 1):
        result = f"failed ({call.failure})" if call.failure else "result"
        yield from titled(f"Tool call {number}", str(call.action))
        yield from titled(f"Tool call {number}: {result}", call.text)


def _baselines_attempt(run_scores: RunScores, log: CellLog, step: StepLog) -> Iterator[str]:
    run = run_scores.run
    baseline = run_scores.baseline(log.cell.id)
    for theirs in steps_of(run, run.logs[baseline]) if baseline else ():
        if step_id(theirs.prediction) == step_id(step.prediction):
            title = f"The baseline, at its step {theirs.number}: {_scored(theirs)}"
            yield from titled(title, theirs.trace or theirs.answer or "(none)")


def _candidates_table(tried: Sequence[Candidate]) -> Table:
    rows = tuple(
        (
            str(each.number),
            percent(each.dev_score),
            str(each.dev_rollouts or ""),
            percent(each.train_score),
            str(each.train_rollouts or ""),
            "kept" * each.kept,
        )
        for each in tried
    )
    columns = (Column("candidate"), *numbers("dev", "rollouts", "train", "rollouts"), Column(""))
    return Table(name="candidates", title="Candidates", columns=columns, rows=rows)


def _context_diff(run: Run, log: CellLog, before: str, after: str) -> Iterator[str]:
    """Between the contexts with these digests."""
    shown = dict(shown_at(run, log.cell, [before, after]))
    old, new = (shown.get(name, Shown(Context())) for name in (before, after))
    changes = _diff(_without_files(old), _without_files(new))
    for path in sorted({*old.context.files, *new.context.files}):
        was = old.context.files.get(path)
        now = new.context.files.get(path)
        if was != now:
            fate = "new" if was is None else "removed" if now is None else None
            lines = _diff(was or "", now or "")
            if (more := len(lines) - _MOST_LINES_OF_A_FILE) > 0:
                lines[-more:] = [f"[{counted(more, 'more line')}: see --context with --step]"]
            changes += [tagged(f"File {one_line(path)}", fate), *lines]
    for line in changes or ["(none)"]:
        yield click.style(line, fg=_DIFF_COLOURS.get(line[0]))


def _without_files(shown: Shown) -> str:
    return str(Shown(attrs.evolve(shown.context, files={}), shown.tools))


def _diff(before: str, after: str) -> list[str]:
    old, new = (escape_controls(text).splitlines() for text in (before, after))
    return list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]  # past the file names


def _exchanges(run: Run, log: CellLog, calls: Sequence[LoggedCall]) -> Iterator[str]:
    prompts = dict(requests(run, log, calls))
    for number, each in enumerate(calls, 1):
        yield _rule(f"Call {number} of {len(calls)}: {each.title}", "=")
        for title, text in prompt_parts(prompts.get(each.call.request, {})):
            yield from (_rule(title), escape_controls(text))
        yield from (_rule(", ".join(["reply", *each.flaws])), escape_controls(each.text))


def _rule(title: str, stroke: str = "-") -> str:
    line = click.style(f"{stroke * 2} {one_line(title)} ".ljust(WIDTH, stroke), bold=True)
    return f"\n{line}" if stroke == "=" else line
