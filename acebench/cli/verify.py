"""`acebench verify`."""

from typing import TYPE_CHECKING

import click

from acebench.cli.output import json_option, plugin_option, print_json

if TYPE_CHECKING:
    from acebench.verification.findings import Verification

_COLOURS = {"passed": "green", "failed": "red", "partial": "yellow", "skipped": "yellow"}


@click.command()
@click.argument("folder", metavar="DIR")
@plugin_option
@json_option
@click.pass_context
def verify(ctx: click.Context, folder: str, plugin: tuple[str, ...], as_json: bool) -> None:
    """Re-check a run folder against the protocol, with no model."""
    from acebench import api

    verification = api.verify(folder, plugin=plugin)
    if as_json:
        print_json(verification.to_json())
    else:
        _show(verification)
    ctx.exit(0 if verification.ok else 1)


def _show(verification: "Verification") -> None:
    from acebench.cli.terminal import wrapped
    from acebench.rules import RULES

    for rule, status in verification.rules.items():
        click.echo(f"{rule:<9} {click.style(f'{status:<7}', fg=_COLOURS[status])}  {RULES[rule]}")
    cells: dict[tuple[str, str], list[str]] = {}
    for each in verification.findings:
        if verification.ok or each.status == "failed":
            key = f"{each.rule} {each.status}", each.message
            cells.setdefault(key, []).extend(filter(None, [each.cell]))
    for (head, message), names in cells.items():
        where = f" in {len(names)} cells" if len(names) > 1 else "".join(f" in {n}" for n in names)
        click.echo("\n".join(["", *wrapped(f"{head}{where}:"), *wrapped(message, "  ")]))
    statuses = set(verification.rules.values())
    verdict = "is verified" if verification.ok else "is NOT verified: checking stopped there"
    if verification.ok:
        verdict += " as partial" * ("partial" in statuses)
        verdict += ", but for the skipped checks" * ("skipped" in statuses)
    click.echo("\n".join(["", *wrapped(f"{verification.out} {verdict}.")]))
