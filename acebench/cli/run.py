"""`acebench run`. Defaults live in `Options`, so that a config file can fill in for a flag."""

import contextlib
import itertools
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acebench.cli.dry_run import show_dry_run
from acebench.cli.output import json_option, plugin_option, print_json, read_pairs, say
from acebench.errors import Error, Stopped
from acebench.text import escape_controls

if TYPE_CHECKING:
    from acebench.results.suite import SuiteSummary
    from acebench.results.summary import Result, Summary


Command = Callable[..., Any]


def _flag(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(f"--{name}/--no-{name}", default=None, help=help)


@click.command()
@click.option("--method", multiple=True, metavar="NAME", help="Repeatable. A baseline is added.")
@click.option(
    "--suite", metavar="NAME|FILE.toml", help="core, quick, ace-finance, ace-appworld or your own."
)
@click.option("--task", multiple=True, metavar="NAME", help="Only this task of the suite.")
@click.option("--dataset", metavar="NAME|FILE|FOLDER|hf:ID", help="[default: helpdesk]")
@click.option("--agent", metavar="NAME", help="[default: the dataset's own]")
@click.option("--model", metavar="NAME|local:ID|mock", help="[default: a small local model]")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint.")
@click.option("--embedder", metavar="NAME|local:ID", help="The model behind model.embed.")
@click.option("--setting", metavar="online|offline", help="[default: online]")
@click.option("--feedback", metavar="LEVELS", help="label, verdict, none. [default: label,none]")
@click.option("--seeds", metavar="0,1,2", help="One order of the samples a seed. [default: 0]")
@click.option("--epochs", type=int, metavar="N", help="Passes over the train split. [default: 1]")
@_flag("warmup", "Learn from the train split before going online.")
@click.option("--warm-start", multiple=True, metavar="STATE", help="Begin from a saved state.")
@click.option("--window", type=int, metavar="N", help="Predict N samples between updates.")
@click.option("--split", metavar="NAME", help="The split to score. [default: test]")
@click.option("--limit", type=int, metavar="N", help="Score N samples at most.")
@click.option("--train-limit", type=int, metavar="N", help="Use N train and N dev samples at most.")
@click.option(
    "--set",
    multiple=True,
    metavar="SCOPE.KEY=VALUE",
    callback=read_pairs,
    help="An option of a method, dataset, agent, model or probe. See `acebench list`.",
)
@click.option(
    "--sweep", multiple=True, metavar="SCOPE.KEY=V1,V2", callback=read_pairs, help="Try each value."
)
@_flag("ablate", "Measure what each part of a method adds.")
@_flag("control", "Also run each method with its updates off.")
@_flag("ceiling", "Also run the baseline with a generated task's own rules.")
@click.option("--transfer", metavar="SPLIT", help="Also score the final context on this split.")
@click.option("--concurrency", type=int, metavar="N", help="Calls in flight. [default: 8]")
@click.option("--max-cost", type=float, metavar="USD", help="Stop when this much is spent.")
@click.option("--max-calls", type=int, metavar="N", help="Stop after this many calls.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the cells on a dask cluster.")
@_flag("check", "Check third-party methods for leaks first. [default: check]")
@click.option(
    "--in-process", is_flag=True, default=None, help="Run methods in this process, for a debugger."
)
@plugin_option
@click.option("--config", metavar="FILE.toml", help="Any of these flags, from a file.")
@click.option("--out", metavar="DIR", help="The run folder. Name it again to resume.")
@click.option(
    "--drop-damaged", is_flag=True, default=None, help="Resume from before any damage in --out."
)
@click.option(
    "--dry-run", is_flag=True, help="Show one prompt, the cells and the least number of calls."
)
@json_option
@click.pass_context
def run(ctx: click.Context, /, as_json: bool, dry_run: bool, **flags: Any) -> None:
    """Measure methods against the baseline."""
    from acebench import api
    from acebench.experiment.command import command_line
    from acebench.results.summary import Summary

    options = {key: value for key, value in flags.items() if value != ()}
    if dry_run:
        return show_dry_run(options, as_json)
    ctx.with_resource(_signals_as_interrupt())
    try:
        # With --json, stdout is one object, whatever a plugin prints.
        with contextlib.redirect_stdout(sys.stderr):
            summary: Summary | SuiteSummary = api.run(**options)
    except KeyboardInterrupt:
        raise Stopped("Interrupted.") from None
    except Error as error:
        if error.summary is None:
            raise
        if error.summary.cost.calls or as_json:
            _show(error.summary, as_json)
        for reason in {row.reason for row in _rows(error.summary) if row.status == "failed"}:
            if reason != str(error):
                say(f"Error: {reason}")
        if not isinstance(error, Stopped):
            raise
        command = command_line(options | {"out": error.summary.out, "json": as_json})
        say(f"Stopped: {error}\nTo go on: {command}")
        if flags["max_calls"] is not None or flags["max_cost"] is not None:
            say("(Raise the budget first, if it is spent.)")
        ctx.exit(error.exit_code)
    _show(summary, as_json)
    if isinstance(summary, Summary) and (seeds := _more_seeds(summary)):
        same = {name: value for name, value in options.items() if name != "seeds"}
        command = command_line(same | {"out": summary.out, "json": as_json, "seeds": seeds})
        click.echo(f"For a verdict, add seeds: {escape_controls(command)}", err=as_json)
    return None


def _more_seeds(summary: "Summary") -> list[int]:
    """Enough for a verdict, with those that the run has. None if it has enough already."""
    from acebench.results.stats import MIN_SEEDS

    lacking = {cell for note in summary.notes if note.kind == "few-seeds" for cell in note.cells}
    seeds = {row.seed for row in summary.results if row.cell in lacking and row.seed is not None}
    unused = (seed for seed in itertools.count() if seed not in seeds)
    added = itertools.islice(unused, max(0, MIN_SEEDS - len(seeds)))
    return sorted([*seeds, *added]) if seeds else []


def _rows(summary: "Summary | SuiteSummary") -> list["Result"]:
    from acebench.results.summary import Summary

    runs = [summary] if isinstance(summary, Summary) else list(summary.tasks.values())
    return [row for each in runs for row in each.results]


def _show(summary: "Summary | SuiteSummary", as_json: bool) -> None:
    from acebench.cli.terminal import print_suite, print_summary
    from acebench.results.summary import Summary

    if as_json:
        print_json(summary.to_json())
    elif isinstance(summary, Summary):
        print_summary(summary)
    else:
        print_suite(summary, Path(summary.out, "report.html"))


@contextlib.contextmanager
def _signals_as_interrupt() -> Iterator[None]:
    """A batch scheduler's SIGTERM, or a closed terminal, stops a run as cleanly as Ctrl-C.

    A terminal hangs up twice, and may do so after Ctrl-C. Neither cuts short the wait for calls.
    """
    hangup, received = getattr(signal, "SIGHUP", None), []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if number != hangup or len(received) == 1:
            raise KeyboardInterrupt

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in filter(None, (signal.SIGINT, signal.SIGTERM, hangup)):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
