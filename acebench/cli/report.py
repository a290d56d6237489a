"""`acebench report`."""

from pathlib import Path

import click

from acebench.cli.output import json_option, print_json, say
from acebench.errors import Stopped, UsageError, unknown

FORMATS = ("pdf", "png", "svg", "none")


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--out", type=Path, metavar="DIR", help="Where to write. [default: DIR/report]")
@click.option(
    "--figures",
    default="pdf,png",
    metavar="FORMATS",
    help="pdf, png, svg or none. [default: pdf,png]",
)
@json_option
def report(folder: str, out: Path | None, figures: str, as_json: bool) -> None:
    """Write a run's page, tables and figures, from its log alone."""
    from acebench.cli.terminal import print_summary
    from acebench.report.publish import export
    from acebench.runlog.reader import Run

    formats = [each.strip().lower() for each in figures.split(",")]
    for each in formats:
        if each not in FORMATS:
            raise unknown("figure format", each, FORMATS)
    run = Run(folder)
    if out is not None and (out / "run.json").exists():
        raise UsageError(
            f"{out} is a run folder, whose results this would replace. Use another --out."
        )
    try:
        summary, written = export(run, out, [each for each in formats if each != "none"])
    except Stopped as error:  # there is nothing to resume
        raise UsageError(f"{error} Use another --out.") from None
    if as_json:
        print_json(summary.to_json())
    else:
        print_summary(summary, detailed=True)
    say(f"Exports: {written}")
