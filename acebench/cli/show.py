"""`acebench show`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.option(
    "--cell",
    metavar="ID",
    help="The cell to show. Any unique part of its id will do, such as ace-label. "
    "[default: the first method's]",
)
@click.option(
    "--step",
    type=int,
    metavar="N",
    help="The step to show. Step 0 is the fit of an optimiser such as gepa. [default: 1]",
)
@click.option("--list", "listed", is_flag=True, help="Print one line for each step.")
@click.option("--lost", is_flag=True, help="List only the steps at which the baseline did better.")
@click.option(
    "--context",
    is_flag=True,
    help="Print what the method saved at the end: its files, or else its state. With --step, "
    "print the context that the agent got at that step.",
)
@click.option(
    "--follow",
    metavar="TEXT",
    help="For each line of the context that contains this text, show when it came and went, and "
    "the scores around it.",
)
def show(
    folder: Path,
    cell: str | None,
    step: int | None,
    listed: bool,
    lost: bool,
    context: bool,
    follow: str | None,
) -> None:
    """Show what a method learned, step by step.

    DIR is a run folder or a pack, or one task of a suite's, as in entry.zip/helpdesk.
    A cell is one method at one feedback level and seed. A step is one
    sample, with its exact prompts and replies and the change to the context. With no options,
    this prints the outcome, the cells and the first step.

    \b
        acebench show runs/first
        acebench show runs/first --cell ace-label --step 3
        acebench show runs/first --cell ace-label --context
    """
    from acebench.cli.cell import ShownCell, suite_overview
    from acebench.results.summary import results_of
    from acebench.runlog.folder import Folder, is_suite
    from acebench.runlog.reader import Run
    from acebench.submission.archive import runs_at

    views = (listed or lost) + context + (follow is not None)
    if views > 1:
        raise click.UsageError("Choose one of --list, --lost, --context and --follow.")
    with runs_at(folder) as runs:
        if is_suite(runs) and not (cell or step is not None or views):
            click.echo("\n".join(suite_overview(results_of(Folder(runs), folder))))
            return
        shown = ShownCell(Run(runs), str(folder), cell, step)
        if context:
            lines = list(shown.context())
        elif follow is not None:
            lines = [*shown.title(), *shown.follow(follow)]
        else:
            body = shown.listing(only_lost=lost) if listed or lost else shown.step()
            overview = shown.overview() if cell is None and step is None else ()
            lines = [*overview, *shown.title(), *body, *shown.hint()]
    for line in lines:
        click.echo(line)
