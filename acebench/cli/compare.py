"""`acebench compare`."""

from collections.abc import Sequence
from typing import Any

import click

from acebench.cli.output import json_option, plugin_option, print_json, trust_option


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
    help="Exit 1 if a score is this far below the first run's. 0.02 is two points.",
)
@click.option(
    "--max-cost-increase",
    type=float,
    metavar="SHARE",
    help="Exit 1 if a cost is this far above the first run's. 0.2 is a fifth.",
)
@click.option(
    "--outside",
    multiple=True,
    metavar="NAME=SCORE",
    callback=_figures,
    help="List a figure from elsewhere, as context only. Repeatable.",
)
@plugin_option
@trust_option
@json_option
@click.pass_context
def compare(ctx: click.Context, /, folders: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Verify runs and rank them, or gate a new run against an old one."""
    from acebench import api
    from acebench.cli.terminal import print_leaderboard

    board = api.compare(*folders, **flags)
    if as_json:
        print_json(board.to_json())
    else:
        print_leaderboard(board)
    ctx.exit(0 if board.ok else 1)
