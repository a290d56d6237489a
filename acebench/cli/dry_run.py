"""`acebench run --dry-run`."""

import contextlib
import sys
import textwrap
from typing import TYPE_CHECKING, Any

import click

from acebench.cli.output import print_json
from acebench.text import counted, escape_controls

if TYPE_CHECKING:
    from acebench.experiment.preview import Preview
    from acebench.results.power import Detectable


def show_dry_run(options: dict[str, Any], as_json: bool) -> None:
    from acebench.experiment.options import with_config

    given = with_config(options)
    (_show_suite if "suite" in given else _show_run)(given, as_json)


def _show_suite(options: dict[str, Any], as_json: bool) -> None:
    from acebench.canonical import plain
    from acebench.cli.terminal import layout, wrapped
    from acebench.experiment.suite_forecast import ASSUMPTION, suite_forecast
    from acebench.report.tables import Column, Table, amount, numbers

    with contextlib.redirect_stdout(sys.stderr):
        tasks = plain(suite_forecast(options))
    keys = ("samples", "least_calls", "likely_calls", "likely_dollars")
    columns = {key: [each[key] for each in tasks.values()] for key in keys}
    totals = {key: None if None in own else round(sum(own), 4) for key, own in columns.items()}
    if as_json:
        print_json({"tasks": tasks, **totals})
        return
    rows = [
        (name, *(amount(each[key], 2 if "dollars" in key else 0, False) for key in keys))
        for name, each in (*tasks.items(), ("in all", totals))
    ]
    titles = numbers(*(key.replace("_", " ") for key in keys))
    table = Table(name="", title="", columns=(Column("task"), *titles), rows=tuple(rows))
    click.echo("\n".join([*layout(table), "", *wrapped(ASSUMPTION)]))


def _show_run(options: dict[str, Any], as_json: bool) -> None:
    from acebench.canonical import plain
    from acebench.cli.terminal import wrapped
    from acebench.experiment.forecast import forecast
    from acebench.report.names import cell_name

    with contextlib.redirect_stdout(sys.stderr):
        cells, detectable, preview = forecast(options)
    calls = sum(cell.least_calls for cell in cells)
    if as_json:
        sample = {key: getattr(preview, key) for key in ("task", "messages", "label", "scorer")}
        print_json(plain({"cells": cells, "least_calls": calls, "sample": sample}))
        return
    click.echo(escape_controls("\n".join(_sample(preview))))
    for cell in cells:
        name = cell_name(cell.label, cell.feedback, cell.seed)
        outlook = cell.not_applicable or f"{cell.least_calls} calls or more"
        click.echo(escape_controls(f"{name}: {outlook}"))
    click.echo(f"In all, at least {calls} calls: one for each prediction. Methods add their own.")
    click.echo("\n".join(wrapped(_detectable_gain(detectable))))


def _sample(preview: "Preview") -> list[str]:
    lines = [f"The prompt for task {preview.task}, before a method adds its context:"]
    for message in preview.messages:
        lines += [f"[{message['role']}]", textwrap.indent(message["content"], "    ")]
    if not preview.messages:
        lines.append("    (the agent does not begin with a request)")
    if preview.label is not None:
        lines.append(f"Its label: {preview.label}")
    return [*lines, *preview.how_read, ""]


def _detectable_gain(found: "Detectable") -> str:
    from acebench.results.power import DISAGREEMENT, POWER, RUN_SD

    size = f"With {counted(found.samples, 'independent sample')} and {found.seeds} seeds"
    if found.gain is None:
        return f"{size}, no gain could be detected. Use more samples."
    return (
        f"{size}, a true gain of about {100 * found.gain:.0f} points would be detected "
        f"{POWER:.0%} of the time. That assumes that two attempts at a sample differ by chance "
        f"{DISAGREEMENT:.0%} of the time, and that luck moves a whole run by {100 * RUN_SD:.0f} "
        "points (one SD). A verdict needs at least 3 seeds."
    )
