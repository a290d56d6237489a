"""`acebench compare`."""

from collections.abc import Sequence
from typing import Any

import click

from acebench.cli.flags import flag, sandbox_flags
from acebench.cli.output import json_option, print_json, trust_option


def _figures(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, float]:
    try:
        return {name: float(score) for name, score in (text.rsplit("=", 1) for text in given)}
    except ValueError:
        raise click.BadParameter("give NAME=SCORE, such as 'their paper=0.783'.") from None


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True)
@click.option(
    "--max-drop",
    type=float,
    metavar="SHARE",
    help="Fail if a later run scores more than this below the first. 0.02 is two points. "
    "[default: no limit]",
)
@click.option(
    "--max-cost-increase",
    type=float,
    metavar="SHARE",
    help="Fail if a later run costs more than this above the first. 0.2 is 20%. "
    "[default: no limit]",
)
@click.option(
    "--outside",
    multiple=True,
    metavar="NAME=SCORE",
    callback=_figures,
    help="Also list a score from elsewhere, as in 'their paper=0.783'. It is not ranked. "
    "Repeatable.",
)
@flag("plugin")
@sandbox_flags
@trust_option
@json_option
@click.pass_context
def compare(ctx: click.Context, /, folders: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Rank the methods of several runs or suites, or test for a regression.

    Each folder is verified first. They must have the same samples, seeds, agent and model.
    With `--max-drop` or `--max-cost-increase`, the first folder is the reference that the others
    must keep up with.

    \b
        acebench compare runs/ace runs/retrieval
        acebench compare runs/released runs/candidate --max-drop 0.02

    Exit codes: 0 if they were ranked; 1 for a regression, or a run that fails verification; 2 if
    the runs cannot be compared.
    """
    from acebench import api
    from acebench.cli.terminal import print_compared
    from acebench.results.views.compare import Leaderboard

    compared = api.compare_folders(folders, **flags)
    if as_json:
        print_json(Leaderboard.of(compared).to_json())
    else:
        print_compared(compared)
    ctx.exit(1 if compared.regressions else 0)
