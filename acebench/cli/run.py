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
from acebench.cli.output import (
    base_url_option,
    json_option,
    plugin_option,
    print_json,
    read_pairs,
    say,
)
from acebench.errors import Error, Stopped
from acebench.text import escape_controls

if TYPE_CHECKING:
    from acebench.results.suite import SuiteSummary
    from acebench.results.summary import Result, Summary


Command = Callable[..., Any]


def _flag(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(f"--{name}/--no-{name}", default=None, help=help)


@click.command()
@click.option(
    "--method",
    multiple=True,
    metavar="NAME",
    help="A method to measure: `acebench list` shows them. Repeatable. The baseline always runs.",
)
@click.option(
    "--suite",
    metavar="NAME|FILE.toml",
    help="Run a set of tasks instead of one dataset: core, quick, ace-finance, ace-appworld or "
    "your own file.",
)
@click.option(
    "--task",
    multiple=True,
    metavar="NAME",
    help="Run only this task of the suite. Repeatable. [default: all]",
)
@click.option(
    "--dataset",
    metavar="NAME|PATH|hf:ID",
    help="A dataset's name, your own data file or folder, or a Hugging Face id. "
    "[default: helpdesk]",
)
@click.option(
    "--agent",
    metavar="NAME",
    help="The agent that solves each task with the method's context. [default: the dataset's own]",
)
@click.option(
    "--model",
    metavar="NAME|local:ID|mock",
    help="A model on a server, a Hugging Face model to run on this machine, or mock for made-up "
    "replies. [default: local:HuggingFaceTB/SmolLM2-360M-Instruct]",
)
@base_url_option
@click.option(
    "--embedder", metavar="NAME|local:ID", help="An embedding model, for methods that need one."
)
@click.option(
    "--setting",
    metavar="online|offline",
    help="Online, a method learns from each test sample after predicting it. Offline, it learns "
    "from the train split, and is then frozen. [default: online]",
)
@click.option(
    "--feedback",
    metavar="LEVEL,...",
    help="What a method is told after each sample: label (gold answer and score), verdict (score "
    "only) or none. Each level is run separately. Results without both label and none are marked "
    "partial. [default: label,none]",
)
@click.option(
    "--seeds",
    metavar="N,...",
    help="Run once for each seed, which sets the order of the samples. A verdict on a method "
    "needs three, as in 0,1,2. [default: 0]",
)
@click.option(
    "--epochs",
    type=int,
    metavar="N",
    help="Passes over the train split, offline or with --warmup. [default: 1]",
)
@_flag("warmup", "Learn from the train split before the online pass. [default: no-warmup]")
@click.option(
    "--warm-start",
    multiple=True,
    metavar="STATE",
    help="Start a method from the state that an earlier run saved: a cell's folder, or its "
    "state.json. Give one for each method.",
)
@click.option(
    "--window", type=int, metavar="N", help="Predict N samples between updates. [default: 1]"
)
@click.option(
    "--split",
    metavar="NAME",
    help="The split to score. Use dev while you develop a method. [default: test]",
)
@click.option("--limit", type=int, metavar="N", help="Score at most N samples. [default: all]")
@click.option(
    "--train-limit",
    type=int,
    metavar="N",
    help="Use at most N train samples and N dev samples. [default: all]",
)
@click.option(
    "--set",
    multiple=True,
    metavar="SCOPE.KEY=VALUE",
    callback=read_pairs,
    help="Set an option, as in ace.rounds=1. SCOPE is a method's name, dataset, agent, model or "
    "probe. `acebench list` shows the options. Repeatable.",
)
@click.option(
    "--sweep",
    multiple=True,
    metavar="SCOPE.KEY=V1,V2",
    callback=read_pairs,
    help="Run each value of a method's or probe's option, as in ace.rounds=1,3,5. Repeatable.",
)
@_flag("ablate", "Also run each method without each of its parts. [default: no-ablate]")
@_flag("control", "Also run each method with its updates off. [default: no-control]")
@_flag(
    "ceiling",
    "Also run the baseline with the dataset's hidden rules as its context. helpdesk and features "
    "have such rules. [default: no-ceiling]",
)
@click.option(
    "--transfer", metavar="SPLIT", help="Also score the final state, frozen, on this split."
)
@click.option(
    "--concurrency", type=int, metavar="N", help="Make at most N model calls at once. [default: 8]"
)
@click.option(
    "--max-cost",
    type=float,
    metavar="USD",
    help="Stop when the run folder has spent this many dollars in all. [default: no limit]",
)
@click.option(
    "--max-calls",
    type=int,
    metavar="N",
    help="Stop when the run folder has made N model calls in all. [default: no limit]",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the dask cluster with this scheduler. [default: run on this machine]",
)
@_flag("check", "Check third-party methods for label leaks before running. [default: check]")
@click.option(
    "--in-process",
    is_flag=True,
    default=None,
    help="Run third-party methods in this process, so that a debugger can reach them.",
)
@plugin_option
@click.option(
    "--config",
    metavar="FILE.toml",
    help="Read these options from a file. Those on the command line win.",
)
@click.option(
    "--out",
    metavar="DIR",
    help="The run folder. Name it again to resume, or to add methods or seeds. "
    "[default: a new folder in runs/]",
)
@click.option(
    "--drop-damaged",
    is_flag=True,
    default=None,
    help="Resume a damaged run folder from its last good records. Later calls are paid for again.",
)
@click.option(
    "--dry-run",
    is_flag=True,
    help="Spend nothing: show one prompt, what would run, and the least number of calls.",
)
@json_option
@click.pass_context
def run(ctx: click.Context, /, as_json: bool, dry_run: bool, **flags: Any) -> None:
    """Measure how much methods gain over the baseline.

    The baseline is the same agent and model with no context. Each method runs once for each
    feedback level and seed, and each of those is called a cell. The scores are printed as a table.
    Every prompt and reply is saved in the run folder, with a report.html to browse them.

    \b
        acebench run --method ace --model mock --limit 8
        acebench run --method ace --dataset data.csv --model gpt-4o-mini --dry-run
        acebench run --method ace --suite quick --model gpt-4o-mini --max-cost 2

    Exit codes: 0 if every cell finished; 1 if a plugin broke a rule or has a bug; 2 for bad usage
    or input; 3 if the run stopped early. To resume, repeat the command with the same `--out`.
    """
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
        failed = (row for row in _rows(error.summary) if row.status == "failed")
        for reason in dict.fromkeys(row.reason for row in failed):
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
    """The run's seeds, with enough others for a verdict. Empty if it needs no more."""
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
