"""`acebench doctor`."""

import shlex

import click

from acebench.cli.flags import flag, read_pairs
from acebench.cli.output import json_option, print_json
from acebench.errors import UsageError
from acebench.text import counted, escape_controls

_COLOURS = {"yes": "green", "no": "yellow", "unknown": "yellow"}
_TIMEOUT = 120  # seconds, unless it is set


@click.command()
@click.option("--model", required=True, metavar="NAME", help="The model, as the server names it.")
@flag("base_url")
@click.option(
    "--embedder",
    metavar="NAME|local:ID",
    help="An embedding model to test. [default: ask --model for embeddings]",
)
@click.option(
    "--set",
    "given",
    multiple=True,
    metavar="model.KEY=VALUE",
    callback=read_pairs,
    help="Set an option of the model, as in model.api=chat. Repeatable.",
)
@json_option
def doctor(
    model: str, base_url: str | None, embedder: str | None, given: dict[str, str], as_json: bool
) -> None:
    """Test a model server before you pay for a run.

    In about eight calls, it finds whether the key works, which model answers, and whether there
    are token counts, a price, JSON schemas, two turns of tool use, a prompt cache and embeddings.
    That takes up to 20,000 tokens of input. It ends with the flags to give `acebench run`.

    \b
        acebench doctor --model Qwen/Qwen3-8B --base-url http://localhost:8000/v1

    Exit codes: 0 if the model answers, whatever else it lacks; 2 or 3 if it does not.
    """
    import attrs

    from acebench.cli.terminal import wrapped
    from acebench.loading.options import build
    from acebench.models.backends.http.endpoint import Endpoint
    from acebench.models.backends.providers import address_of, default_temperature
    from acebench.models.doctor import Doctor
    from acebench.models.request import ModelOptions

    if others := [key for key in given if not key.startswith("model.")]:
        raise UsageError(f"doctor takes only model.* options, not {others[0]!r}.")
    values = {key.removeprefix("model."): value for key, value in given.items()}
    defaults = {"timeout": _TIMEOUT, "temperature": default_temperature(model)}
    options = build(ModelOptions, "model.", defaults | values)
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
    endpoint = Endpoint(address_of(model, base_url, options.api), options.extra)
    flags = [endpoint.hide(word) for word in (*words, *visit.flags)]
    if as_json:
        found = {"served": visit.replies[0].served, "calls": len(visit.replies), "flags": flags}
        print_json(found | {"checks": [attrs.asdict(each) for each in checks]})
    else:
        click.echo(f"\nThat took {counted(len(visit.replies), 'call')}. The flags to use:")
        click.echo(f"  {escape_controls(shlex.join(flags))}")
