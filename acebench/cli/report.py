"""`acebench report`."""

from collections.abc import Sequence
from pathlib import Path

import click

from acebench.cli.output import json_option, print_json, say
from acebench.errors import UsageError, unknown

FORMATS = ("pdf", "png", "svg", "none")


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--out",
    type=Path,
    metavar="DIR",
    help="Where to write. [default: report/ in the run folder, or ./report for several folders]",
)
@click.option(
    "--figures",
    default="pdf,png",
    metavar="FORMAT,...",
    help="The figures' formats: pdf, png, svg or none. [default: pdf,png]",
)
@click.option(
    "--steps/--no-steps",
    default=True,
    help="Write steps.csv, with every input, answer and label. [default: steps]",
)
@json_option
def report(
    folders: Sequence[Path], out: Path | None, figures: str, steps: bool, as_json: bool
) -> None:
    """Export tables and figures for a paper.

    It writes the results of a run or a suite as Markdown, LaTeX, CSV and JSON, with the figures
    and a fresh report.html. Several folders make one table of methods by tasks. No model is
    called, and nothing is verified.

    \b
        acebench report runs/first
        acebench report runs/finer runs/formula --out paper --figures svg
    """
    from acebench.runlog.files import exporting
    from acebench.runlog.suite import is_suite

    formats = [each.strip().lower() for each in figures.split(",")]
    for each in formats:
        if each not in FORMATS:
            raise unknown("figure format", each, FORMATS)
    if out is not None and ((out / "run.json").exists() or is_suite(out)):
        raise UsageError(
            f"{out} is a run folder, whose results this would replace. Use another --out."
        )
    folders, formats = list(dict.fromkeys(folders)), [each for each in formats if each != "none"]
    write = _several if folders[1:] or is_suite(folders[0]) else _one
    with exporting():
        say(f"Exports: {write(folders, out, formats, steps, as_json)}")


def _one(
    folders: Sequence[Path], out: Path | None, formats: list[str], steps: bool, as_json: bool
) -> Path:
    from acebench.cli.terminal import print_summary
    from acebench.report.publish import export
    from acebench.runlog.reader import Run

    summary, written = export(Run(folders[0]), out, formats, steps=steps)
    if as_json:
        print_json(summary.to_json())
    else:
        print_summary(summary, detailed=True)
    return written


def _several(
    folders: Sequence[Path], out: Path | None, formats: list[str], steps: bool, as_json: bool
) -> Path:
    from acebench.cli.terminal import print_suite
    from acebench.report.publish import export_suite
    from acebench.results.suite import joint_results, suite_results
    from acebench.runlog.reader import Run
    from acebench.runlog.suite import SuiteRun, is_suite

    if folders[1:]:
        out = out or Path("report")
        found = joint_results([SuiteRun(f) if is_suite(f) else Run(f) for f in folders], str(out))
    else:
        out, found = out or folders[0] / "report", suite_results(SuiteRun(folders[0]))
    export_suite(found, out, formats, steps=steps)
    if as_json:
        print_json(found.summary.to_json())
    else:
        print_suite(found.summary, out / "report.html")
    return out
