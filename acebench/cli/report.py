"""`acebench report`."""

import contextlib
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
    help="Where to write. [default: report/ in the run folder, or else ./report]",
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

    It writes the results of a run, a suite or a pack as Markdown, LaTeX, CSV and JSON, with the
    figures and a fresh report.html. Several make one table of methods by tasks. No model is
    called, and nothing is verified.

    \b
        acebench report runs/first
        acebench report runs/finer runs/formula --out paper --figures svg
    """
    from acebench.cli.terminal import print_results
    from acebench.report.publish import export
    from acebench.results.joined import joined_results
    from acebench.results.summary import results_of
    from acebench.results.views import summary_of
    from acebench.runlog.files import exporting
    from acebench.runlog.folder import Folder, is_suite
    from acebench.submission.archive import runs_at

    formats = [each.strip().lower() for each in figures.split(",")]
    for each in formats:
        if each not in FORMATS:
            raise unknown("figure format", each, FORMATS)
    if out is not None and ((out / "run.json").exists() or is_suite(out)):
        raise UsageError(
            f"{out} is a run folder, whose results this would replace. Use another --out."
        )
    paths = list(dict.fromkeys(folders))
    is_one_folder = len(paths) == 1 and paths[0].is_dir()
    exports = out or (paths[0] / "report" if is_one_folder else Path("report"))
    with contextlib.ExitStack() as stack:
        opened = [results_of(Folder(stack.enter_context(runs_at(path))), path) for path in paths]
        results = joined_results(opened, str(exports)) if len(opened) > 1 else opened[0]
        in_place = is_one_folder and results.is_plain and out is None
        page = (paths[0] if in_place else exports) / "report.html"
        with exporting():
            export(
                results, exports, page, [name for name in formats if name != "none"], steps=steps
            )
        if as_json:
            print_json(summary_of(results).to_json())
        else:
            print_results(results, page, detailed=True)
    say(f"Exports: {exports}")
