"""`acebench list`."""

import textwrap
from typing import Any

import click

from acebench.cli.output import json_option, plugin_option, print_json
from acebench.hookspecs import Factory
from acebench.text import escape_controls


@click.command("list")
@plugin_option
@json_option
def list_plugins(plugin: tuple[str, ...], as_json: bool) -> None:
    """List the methods, agents, datasets and scorers.

    Each is shown with its options and their defaults, as are the model and the probes. Change an
    option with `--set` in `acebench run`.

    \b
        acebench list
        acebench list --plugin lessons.py
    """
    from acebench.canonical import dumps
    from acebench.loading.options import REQUIRED, defaults_of, options_of
    from acebench.loading.registry import KINDS, Registry
    from acebench.models.request import ModelOptions
    from acebench.runlog.config import Probe

    def describe(name: str, summary: str, factory: Factory) -> dict[str, Any]:
        options = options_of(factory).items()
        return {
            "name": name,
            "summary": summary,
            "required": [key for key, each in options if each.default is REQUIRED],
            "options": defaults_of(factory),
        }

    registry = Registry(plugin)
    listing = {
        f"{kind}s": [describe(each.name, each.summary, each.factory) for each in registry.all(kind)]
        for kind in KINDS
    }
    listing["scopes"] = [
        describe("model", "Sampling, time-outs and prices.", ModelOptions),
        describe("probe", "Deliberate damage, to test robustness.", Probe),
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
    click.echo("Set an option with --set METHOD.KEY=VALUE, dataset.KEY=VALUE or agent.KEY=VALUE.")
