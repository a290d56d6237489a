"""The `acebench` command. Commands import the harness only when they run, so help is instant."""

import atexit
import gc

import click

from acebench.cli.check import check
from acebench.cli.compare import compare
from acebench.cli.doctor import doctor
from acebench.cli.leaderboard import leaderboard
from acebench.cli.list import list_plugins
from acebench.cli.new import new
from acebench.cli.output import Group
from acebench.cli.pack import pack
from acebench.cli.report import report
from acebench.cli.run import run
from acebench.cli.show import show
from acebench.cli.verify import verify


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="acebench")
def main() -> None:
    """Evaluate LLM systems that rewrite their own context.

    To try it with no model, and then look at what the method learned:

    \b
        acebench run --method ace --model mock --limit 8 --out runs/first
        acebench show runs/first

    `acebench COMMAND --help` explains each command.

    Exit codes: 0 if it worked; 1 for a broken rule, a failed check or a bug in a plugin; 2 for
    bad usage or input; 3 if a run stopped early and can be resumed.
    """
    # Most objects here are imported classes and a run's records, which live as long as the command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)  # or Python's exit walks them all, for a fifth of a short run's time


for command in (
    run,
    check,
    verify,
    report,
    show,
    compare,
    list_plugins,
    new,
    doctor,
    pack,
    leaderboard,
):
    main.add_command(command)
