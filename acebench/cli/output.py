"""What all commands share: notes and errors on stderr, JSON on stdout, and exit codes."""

import io
import json
import logging
import sys
from typing import Any

import click

from acebench.cli.streams import forgiving
from acebench.errors import Error, UsageError
from acebench.text import escape_controls

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
trust_option = click.option(
    "--trust-code",
    is_flag=True,
    help="Replay a pack's own methods and agent, in the sandbox. Also let the dataset run with "
    "your rights: it may start programs, as AppWorld must.",
)


def say(text: str) -> None:
    click.echo(escape_controls(text), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class Group(click.Group):
    """Shows an `Error` as a message, and exits with its code."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with forgiving("stderr"):
            try:
                with forgiving("stdout") as errors:
                    return super().main(*args, **kwargs)
            except SystemExit as end:
                if not errors:
                    raise
                say(f"Error: Cannot write the output: {errors[0].strerror}.")
                raise SystemExit(end.code or UsageError.exit_code) from None

    def invoke(self, ctx: click.Context) -> Any:
        logger, notes = logging.getLogger("acebench"), _Notes()
        logger.addHandler(notes)
        if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it is not UTF-8
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except Error as error:
            say(f"Error: {error}")
            ctx.exit(error.exit_code)
        finally:
            logger.removeHandler(notes)
