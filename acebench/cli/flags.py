"""The flags of `acebench run`, made from the declarations in `Options`.

None has a default of its own, so that a config file or a suite can fill in for it.
"""

import typing
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import click

from acebench.experiment.options import DECLARED, Options

Command = Callable[..., Any]


def flag(name: str) -> Callable[[Command], Command]:
    """The decorator that gives a command the flag of this option."""
    option, field = DECLARED[name], attrs.fields_dict(Options)[name]
    spelling = name.replace("_", "-")
    if field.type is bool and option.one_way:
        return click.option(f"--{spelling}", is_flag=True, default=None, help=option.doc)
    if field.type is bool:
        default = spelling if field.default else f"no-{spelling}"
        text = f"{option.doc} [default: {default}]"
        return click.option(f"--{spelling}/--no-{spelling}", default=None, help=text)

    is_table = typing.get_origin(field.type) is dict
    sentences = [option.doc]
    if option.repeated or is_table:
        sentences.append("Repeatable.")
    if default := option.unset or _as_typed(field.default):
        sentences.append(f"[default: {default}]")
    numbers: dict[object, type] = {int: int, int | None: int, float | None: float}
    return click.option(
        f"--{spelling}",
        type=numbers.get(field.type, str),
        metavar=option.metavar,
        multiple=option.repeated or is_table,
        callback=read_pairs if is_table else None,
        help=" ".join(sentences),
    )


def run_flags(command: Command) -> Command:
    for name, option in reversed(DECLARED.items()):
        if option.flag:
            command = flag(name)(command)
    return command


def sandbox_flags(command: Command) -> Command:
    for name in ("plugin_timeout", "python", "pass_env"):
        command = flag(name)(command)
    return command


def read_pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} is not SCOPE.KEY=VALUE.")
    return {key.strip(): value for key, _, value in (text.partition("=") for text in given)}


def _as_typed(default: object) -> str:
    if isinstance(default, tuple):
        return ",".join(map(str, default))
    return str(default) if isinstance(default, str | int) else ""
