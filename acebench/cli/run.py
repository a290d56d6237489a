"""`acebench run`."""

import contextlib
import itertools
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acebench.cli.dry_run import confirm_cost, show_dry_run
from acebench.cli.flags import run_flags
from acebench.cli.output import json_option, print_json, say
from acebench.errors import Stopped
from acebench.text import escape_controls

if TYPE_CHECKING:
    from acebench.results.summary import Results


@click.command()
@run_flags
@click.option(
    "--dry-run",
    is_flag=True,
    help="Spend nothing: show one prompt, what would run, and its likely calls and dollars.",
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
    from acebench.results.stops import RAISED, with_more_budget

    arguments = {name: value for name, value in flags.items() if value != ()}
    if dry_run:
        show_dry_run(arguments, as_json)
        return
    ctx.with_resource(_signals_as_interrupt())
    try:
        # With --json, stdout is one object, whatever a plugin prints.
        with contextlib.redirect_stdout(sys.stderr):
            results, error = api.run_tasks(arguments, progress=True, confirm=confirm_cost)
    except KeyboardInterrupt:
        raise Stopped("Interrupted.") from None
    if error is None or results.cost.calls or as_json:
        _show(results, as_json)
    arguments["out"] = results.out
    if error is None:
        if seeds := _more_seeds(results):
            arguments.pop("seeds", None)  # so that the new ones come last
            command = escape_controls(_command(arguments | {"seeds": seeds}, as_json))
            click.echo(f"For a verdict, add seeds: {command}", err=as_json)
        return

    current = {cell for task in results.runs for cell in task.scores.run.config.current}
    failed = [row for row in results.cells if row.status == "failed" and row.cell in current]
    for reason in dict.fromkeys(row.reason for row in failed):
        if reason != str(error):
            say(f"Error: {reason}")
    if not isinstance(error, Stopped):
        raise error
    command = _command(arguments, as_json)
    raised = with_more_budget(command, str(error), results.cost)
    say(f"Stopped: {error}\nTo go on: {raised}")
    if raised != command:
        say(RAISED)
    ctx.exit(error.exit_code)


def _command(arguments: dict[str, Any], as_json: bool) -> str:
    from acebench.experiment.command import command_line

    command = command_line(arguments)
    return f"{command} --json" if as_json else command


def _more_seeds(results: "Results") -> list[int]:
    """The run's seeds, with enough others for a verdict. Empty if it needs no more."""
    from acebench.results.stats import MIN_SEEDS

    lacking = {cell for note in results.notes if note.kind == "few-seeds" for cell in note.cells}
    seeds = {row.seed for row in results.cells if row.cell in lacking and row.seed is not None}
    unused = (seed for seed in itertools.count() if seed not in seeds)
    added = itertools.islice(unused, max(0, MIN_SEEDS - len(seeds)))
    return sorted([*seeds, *added]) if seeds else []


def _show(results: "Results", as_json: bool) -> None:
    from acebench.cli.terminal import print_results
    from acebench.results.views import summary_of

    if as_json:
        print_json(summary_of(results).to_json())
    else:
        print_results(results, Path(results.out, "report.html"))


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
