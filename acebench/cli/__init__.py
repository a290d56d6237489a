"""The `acebench` command. Commands import the harness only when they run, so help is instant."""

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

    \b
    Exit codes: 0 done; 1 a violation, a failed check or a plugin's bug;
    2 bad usage or input; 3 stopped, and the same command resumes it.
    """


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
