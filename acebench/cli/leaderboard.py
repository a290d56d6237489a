"""`acebench leaderboard`."""

from pathlib import Path

import click

from acebench.cli.flags import flag
from acebench.cli.output import json_option, print_json, say, trust_option


@click.command()
@click.argument("inbox", type=Path)
@click.option(
    "--suite", required=True, metavar="NAME|FILE.toml", help="The suite that entries must have run."
)
@click.option(
    "--out", required=True, type=Path, metavar="SITE", help="The folder to write the site in."
)
@click.option("--strict", is_flag=True, help="Fail if any entry is refused.")
@flag("plugin")
@trust_option
@json_option
@click.pass_context
def leaderboard(
    ctx: click.Context,
    /,
    inbox: Path,
    suite: str,
    out: Path,
    strict: bool,
    plugin: tuple[str, ...],
    trust_code: bool,
    as_json: bool,
) -> None:
    """Verify and rank entries, and write a static website.

    INBOX is a folder of entries: zips from `acebench pack`, or suites' folders. An entry is
    admitted if it ran the suite on a real model and passes `acebench verify --strict`. The site
    lists the others with the reasons.

    \b
        acebench leaderboard entries --suite core --out site

    Exit codes: 0 if the site was written; 1 if `--strict` is given and an entry was refused; 2
    for bad usage.
    """
    from acebench import api
    from acebench.cli.terminal import print_standings
    from acebench.results.views.suite import leaderboard_json

    standings = api.leaderboard(inbox, suite=suite, out=out, plugin=plugin, trust_code=trust_code)
    if as_json:
        print_json(leaderboard_json(standings))
    else:
        print_standings(standings)
    if standings.licences:
        say(f"The site has scores only, and no entry's texts. {' '.join(standings.licences)}")
    elif standings.admitted:
        say("Publishing the site makes each entry's prompts, replies, code and data public.")
    say(f"Site: {out / 'index.html'}")
    ctx.exit(1 if strict and standings.refused else 0)
