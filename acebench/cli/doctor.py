"""`acebench doctor`."""

import shlex

import click

from acebench.cli.output import json_option, print_json, read_pairs
from acebench.errors import UsageError
from acebench.text import counted, escape_controls

_COLOURS = {"yes": "green", "no": "yellow", "unknown": "yellow"}
_TIMEOUT = 120  # seconds, unless it is set


@click.command()
@click.option("--model", required=True, metavar="NAME", help="The model, as the server names it.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint.")
@click.option("--embedder", metavar="NAME|local:ID", help="[default: try the model itself]")
@click.option(
    "--set",
    "given",
    multiple=True,
    metavar="model.KEY=VALUE",
    callback=read_pairs,
    help="An option of the model, as for `run`.",
)
@json_option
def doctor(
    model: str, base_url: str | None, embedder: str | None, given: dict[str, str], as_json: bool
) -> None:
    """Try a server with a few tiny calls, and print the flags to use."""
    import attrs

    from acebench.cli.terminal import wrapped
    from acebench.loading.options import build
    from acebench.models.backends.openai.endpoint import Endpoint
    from acebench.models.doctor import Doctor
    from acebench.models.request import ModelOptions

    if others := [key for key in given if not key.startswith("model.")]:
        raise UsageError(f"doctor takes only model.* options, not {others[0]!r}.")
    values = {key.removeprefix("model."): value for key, value in given.items()}
    options = build(ModelOptions, "model.", {"timeout": _TIMEOUT} | values)
    visit, checks = Doctor(model, options, base_url, embedder), []
    for check in visit.checks():
        checks.append(check)
        if not as_json:
            head = f"{check.name:<12} {check.status:<8}"
            text = "\n".join(wrapped(check.detail, head))
            click.echo(text.replace(head, click.style(head, fg=_COLOURS[check.status]), 1))

    named = {"--model": model, "--base-url": base_url, "--embedder": embedder}
    words = [word for flag, value in named.items() if value for word in (flag, value)]
    words += [word for key, value in given.items() for word in ("--set", f"{key}={value}")]
    flags = [Endpoint(base_url, options.extra).hide(word) for word in (*words, *visit.flags)]
    if as_json:
        found = {"served": visit.replies[0].served, "calls": len(visit.replies), "flags": flags}
        print_json(found | {"checks": [attrs.asdict(each) for each in checks]})
    else:
        click.echo(f"\nThat took {counted(len(visit.replies), 'call')}. The flags to use:")
        click.echo(f"  {escape_controls(shlex.join(flags))}")
