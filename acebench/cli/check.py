"""`acebench check`."""

import textwrap
from typing import TYPE_CHECKING

import click

from acebench.cli.output import json_option, plugin_option, print_json
from acebench.errors import UsageError
from acebench.rules import RULES
from acebench.text import escape_controls

if TYPE_CHECKING:
    from acebench.conformance.outcomes import Checked

_COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow", "not checked": "yellow"}


@click.command()
@click.argument("name", required=False)
@plugin_option
@click.option("--set", "pairs", multiple=True, metavar="SCOPE.KEY=VALUE", help="Set an option.")
@click.option("--rule", metavar="ID", help="Check one rule, such as LABEL-2.")
@click.option("--seed", type=int, default=0, show_default=True, help="Draw other cases.")
@json_option
def check(
    name: str | None,
    plugin: tuple[str, ...],
    pairs: tuple[str, ...],
    rule: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Check a method, agent, dataset or scorer against the protocol. No real model is called.

    With no NAME, check all that the --plugin files provide, or else all that are installed.
    Exits 1 if a check fails or is inconclusive.
    """
    from acebench.conformance.checks import check_each, select
    from acebench.conformance.outcomes import Findings

    if bare := [pair for pair in pairs if "=" not in pair]:
        raise UsageError(f"--set takes SCOPE.KEY=VALUE, not {bare[0]!r}.")
    options = dict(pair.split("=", 1) for pair in pairs)
    chosen, broken = select(name, plugin, options)
    found = []
    for checked in check_each(chosen, options, rule, seed, strict=name is not None):
        found.append(checked)
        if not as_json:
            _show(checked, brief=len(chosen) > 3)
    findings = Findings(plugins=tuple(found), broken=broken)
    if as_json:
        print_json(findings.to_json())
    elif len(found) + len(broken) > 1 or broken:
        statuses = [each.status for each in found] + ["failed to load"] * len(broken)
        counts = (f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        click.echo(f"\n{', '.join(counts)}.")
    if not findings.ok:
        raise SystemExit(1)


def _show(checked: "Checked", *, brief: bool) -> None:
    click.echo(f"{checked.kind} {checked.name}: {_styled(checked.status)}")
    if not brief or checked.status != "passed":
        for each in checked.rules:
            status = _styled(each.status, width=14)
            click.echo(f"  {each.rule:<9} {status} {RULES[each.rule]}")
    for note in checked.notes:
        click.echo(textwrap.indent(escape_controls(note), "  "))
    for each in checked.rules:
        if each.status == "failed":
            click.echo(escape_controls(f"\n{each}"))
    if brief and checked.status == "failed":
        click.echo()


def _styled(status: str, width: int = 0) -> str:
    return click.style(status.ljust(width), fg=_COLOURS.get(status))
