"""`acebench check`."""

import textwrap
from typing import TYPE_CHECKING

import click

from acebench.cli.flags import flag, read_pairs, sandbox_flags
from acebench.cli.output import json_option, print_json
from acebench.rules import RULES
from acebench.text import escape_controls

if TYPE_CHECKING:
    from acebench.conformance.outcomes import Checked

_COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow", "not checked": "yellow"}


@click.command()
@click.argument("name", required=False)
@flag("plugin")
@click.option(
    "--set",
    "options",
    multiple=True,
    metavar="SCOPE.KEY=VALUE",
    callback=read_pairs,
    help="Set an option of the plugin, as in ace.rounds=1. Repeatable.",
)
@click.option("--rule", metavar="ID", help="Check only this rule, such as LABEL-2. [default: all]")
@click.option(
    "--seed", type=int, default=0, metavar="N", help="Seed for the test cases. [default: 0]"
)
@sandbox_flags
@json_option
def check(
    name: str | None,
    plugin: tuple[str, ...],
    options: dict[str, str],
    rule: str | None,
    seed: int,
    pass_env: tuple[str, ...],
    python: str | None,
    plugin_timeout: float | None,
    as_json: bool,
) -> None:
    """Test a plugin against the protocol's rules.

    NAME is a method, agent, dataset or scorer. With no NAME, this checks everything in the
    `--plugin` files, or else everything that is installed. It finds mistakes such as reading a
    label too early, or keeping memory outside the state. No real model is called.

    \b
        acebench check lessons --plugin lessons.py
        acebench check ace --set ace.rounds=1 --rule LABEL-2

    Exit codes: 0 if no check failed; 1 if one failed or was inconclusive; 2 for bad usage.
    """
    from acebench.conformance.checks import check_each, select
    from acebench.conformance.outcomes import Findings
    from acebench.loading.sandbox_options import SandboxOptions

    sandbox_options = SandboxOptions.of(python, pass_env, plugin_timeout)
    chosen, broken = select(name, plugin, options, sandbox_options)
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
