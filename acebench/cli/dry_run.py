"""`acebench run --dry-run`, and the question before a costly run."""

import contextlib
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from acebench.cli.output import print_json
from acebench.errors import UsageError
from acebench.text import counted, escape_controls

if TYPE_CHECKING:
    from acebench.experiment.dry_run import TaskForecast
    from acebench.experiment.plan import Plan
    from acebench.experiment.preview import Preview
    from acebench.results.power import Detectable

ASK_ABOVE = 20  # dollars


def confirm_cost(plans: Mapping[str, "Plan"]) -> None:
    """At a terminal, ask before a costly run that has no cap."""
    from acebench.experiment.dry_run import likely_dollars

    if not at_a_terminal() or any(plan.options.max_cost is not None for plan in plans.values()):
        return
    if (dollars := likely_dollars(plans.values())) > ASK_ABOVE:
        question = (
            f"This run is likely to cost about ${dollars:,.0f}, and has no --max-cost. Start it?"
        )
        if not click.confirm(question, err=True):
            raise UsageError("Nothing was run. See the forecast with --dry-run, or set --max-cost.")


def at_a_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def show_dry_run(arguments: dict[str, Any], as_json: bool) -> None:
    from acebench.experiment.dry_run import forecast

    with contextlib.redirect_stdout(sys.stderr):
        tasks = forecast(arguments)
    if "" in tasks:
        _show_cells(tasks[""], as_json)
    else:
        _show_tasks(tasks, as_json)


def _show_tasks(forecasts: dict[str, "TaskForecast"], as_json: bool) -> None:
    from acebench.canonical import plain
    from acebench.cli.terminal import layout, wrapped
    from acebench.report.tables import Column, Table, amount, numbers
    from acebench.results.power import detectable_in_mean

    tasks: dict[str, dict[str, Any]] = {
        name: {
            "samples": task.samples,
            "cells": plain(task.cells),
            "least_calls": task.least_calls,
            "inputs": task.inputs,
            "likely_calls": task.likely.calls,
            "likely_dollars": task.likely.dollars,
        }
        for name, task in forecasts.items()
    }
    keys = ("samples", "least_calls", "likely_calls", "likely_dollars")
    totals = {}
    for key in keys:
        figures = [task[key] for task in tasks.values()]
        totals[key] = None if None in figures else round(sum(figures), 4)
    if as_json:
        print_json({"tasks": tasks, **totals})
        return
    rows = [
        (name, *(amount(task[key], 2 if "dollars" in key else 0, False) for key in keys))
        for name, task in (*tasks.items(), ("in all", totals))
    ]
    titles = numbers(*(key.replace("_", " ") for key in keys))
    table = Table(name="", title="", columns=(Column("task"), *titles), rows=tuple(rows))
    _show_inputs(forecasts.values())
    click.echo("\n".join([*layout(table), ""]))
    _show_assumptions(forecasts.values())
    detectable = detectable_in_mean([task.detectable for task in forecasts.values()])
    click.echo("\n".join(["", *wrapped(_detectable_gain(detectable, "sample"))]))


def _show_cells(task: "TaskForecast", as_json: bool) -> None:
    from acebench.canonical import plain
    from acebench.cli.terminal import wrapped
    from acebench.report.names import cell_name

    assert task.preview
    calls, likely = task.least_calls, task.likely
    if as_json:
        keys = ("task", "messages", "label", "scorer")
        sample = {key: getattr(task.preview, key) for key in keys}
        fields = {"cells": task.cells, "least_calls": calls, "sample": sample}
        fields |= {"likely_calls": likely.calls, "likely_dollars": likely.dollars}
        print_json(plain(fields | {"inputs": task.inputs}))
        return
    click.echo(escape_controls("\n".join(_sample(task.preview))))
    _show_inputs([task])
    for cell in task.cells:
        name = cell_name(cell.label, cell.feedback, cell.seed)
        outlook = cell.not_applicable or f"{cell.least_calls} calls or more"
        click.echo(escape_controls(f"{name}: {outlook}"))
    click.echo(f"In all, at least {calls} calls: one for each prediction. Methods add their own.")
    dollars = f"${likely.known_dollars:,.2f}"
    if likely.dollars is None:
        dollars = f"{dollars} for those with a price" if likely.known_dollars else "no known price"
    click.echo(f"Likely: {likely.calls:,} calls, and {dollars}.\n")
    _show_assumptions([task])
    click.echo()
    click.echo("\n".join(wrapped(_detectable_gain(task.detectable, "independent sample"))))


def _show_assumptions(tasks: Collection["TaskForecast"]) -> None:
    from acebench.cli.terminal import wrapped
    from acebench.experiment.likely import ASSUMPTION

    text = ASSUMPTION
    if samplings := max(task.likely.vote_samplings for task in tasks):
        text += f" They include the vote of --equal-cost, with about {samplings} samplings."
    if names := dict.fromkeys(name for task in tasks for name in task.likely.unrehearsed):
        text += f" These failed in the rehearsal, so they will cost more: {', '.join(names)}."
    click.echo("\n".join(wrapped(escape_controls(text))))


def _show_inputs(tasks: Iterable["TaskForecast"]) -> None:
    from acebench.cli.terminal import listed_files

    inputs: dict[str, list[str]] = {}
    for task in tasks:
        for name, files in task.inputs.items():
            inputs[name] = sorted({*inputs.get(name, ()), *files})
    for name, files in inputs.items():
        who = "The agent" if name == "agent" else name
        click.echo("\n".join([f"{who} can read these files of yours:", *listed_files(files), ""]))


def _sample(preview: "Preview") -> list[str]:
    lines = [f"The prompt for task {preview.task}, before a method adds its context:"]
    for message in preview.messages:
        lines += [f"[{message['role']}]", textwrap.indent(message["content"], "    ")]
    if not preview.messages:
        lines.append("    (the agent does not begin with a request)")
    if preview.label is not None:
        lines.append(f"Its label: {preview.label}")
    return [*lines, *preview.how_read, ""]


def _detectable_gain(found: "Detectable", unit: str) -> str:
    from acebench.results.power import DISAGREEMENT, POWER, RUN_SD

    size = f"With {counted(found.samples, unit)} and {found.seeds} seeds"
    if found.gain is None:
        return f"{size}, no gain could be detected. Use more samples."
    return (
        f"{size}, a true gain of about {100 * found.gain:.0f} points would be detected "
        f"{POWER:.0%} of the time. That assumes that two attempts at a sample differ by chance "
        f"{DISAGREEMENT:.0%} of the time, and that luck moves a whole run by {100 * RUN_SD:.0f} "
        "points (one SD). A verdict needs at least 3 seeds."
    )
