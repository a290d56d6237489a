"""The `acebench` command. Commands import the harness only when they run, so help is instant."""

import click

from acebench.cli.list import list_plugins
from acebench.cli.output import Group
from acebench.cli.run import run


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="acebench")
def main() -> None:
    """Evaluate LLM systems that rewrite their own context.

    \b
    Exit codes: 0 done; 1 a violation, a failed check or a plugin's bug;
    2 bad usage or input; 3 stopped, and the same command resumes it.
    """


main.add_command(run)
main.add_command(list_plugins)
