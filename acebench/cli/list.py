"""`acebench list`."""

import textwrap
from typing import Any

import click

from acebench.cli.flags import flag, sandbox_flags
from acebench.cli.output import json_option, print_json
from acebench.text import escape_controls


@click.command("list")
@flag("plugin")
@sandbox_flags
@json_option
def list_plugins(
    plugin: tuple[str, ...],
    pass_env: tuple[str, ...],
    python: str | None,
    plugin_timeout: float | None,
    as_json: bool,
) -> None:
    """List the methods, agents, datasets and scorers.

    Each is shown with its options and their defaults, as are the model and the probes. Change an
    option with `--set` in `acebench run`.

    \b
        acebench list
        acebench list --plugin lessons.py
    """
    from acebench.canonical import dumps
    from acebench.execution.discovery import discovered
    from acebench.loading.facts import KINDS, Facts, facts_of
    from acebench.loading.sandbox_options import SandboxOptions
    from acebench.models.request import ModelOptions
    from acebench.runlog.config import Probe

    def describe(name: str, facts: Facts, summary: str = "") -> dict[str, Any]:
        return {
            "name": name,
            "summary": summary or facts.summary,
            "required": list(facts.required),
            "options": facts.defaults,
        }

    registry = discovered(plugin, SandboxOptions.of(python, pass_env, plugin_timeout))
    listing = {
        f"{kind}s": [describe(each.name, each.facts) for each in registry.all(kind)]
        for kind in KINDS
    }
    listing["scopes"] = [
        describe("model", facts_of(ModelOptions), "Sampling, time-outs and prices."),
        describe("judge", facts_of(ModelOptions), "The same for --judge, and base_url."),
        describe("probe", facts_of(Probe), "Deliberate damage, to test robustness."),
    ]
    if as_json:
        print_json({**listing, "broken": registry.broken})
        return
    for kind, entries in listing.items():
        click.secho(kind.capitalize(), bold=True)
        for entry in entries:
            options = [f"{key}=(required)" for key in entry["required"]]
            options += [f"{key}={dumps(value)}" for key, value in entry["options"].items()]
            for head, text in ((entry["name"], entry["summary"] or "-"), ("", "  ".join(options))):
                lines = textwrap.wrap(
                    text, 80, initial_indent=f"  {head:<11} ", subsequent_indent=" " * 14
                )
                click.echo(escape_controls("".join(f"{line}\n" for line in lines)), nl=False)
        click.echo()
    click.echo("Set an option with --set SCOPE.KEY=VALUE, as in ace.rounds=1 or dataset.size=9.")
