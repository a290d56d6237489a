"""`acebench show`."""

import click


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--cell", metavar="ID", help="Any part of a cell's id. [default: the first method]")
@click.option("--step", type=int, metavar="N", help="0 is a method's fit. [default: 1]")
@click.option("--list", "listed", is_flag=True, help="Print one line for each step instead.")
@click.option("--lost", is_flag=True, help="List the steps at which the baseline did better.")
@click.option("--context", is_flag=True, help="Print the final context, or the --step's, whole.")
@click.option("--follow", metavar="TEXT", help="Trace the context's lines that hold this text.")
def show(
    folder: str,
    cell: str | None,
    step: int | None,
    listed: bool,
    lost: bool,
    context: bool,
    follow: str | None,
) -> None:
    """Show what a method learned, and any step with its exact prompts and replies."""
    from acebench.cli.cell import ShownCell
    from acebench.runlog.reader import Run

    if (listed or lost) + context + (follow is not None) > 1:
        raise click.UsageError("Choose one of --list, --lost, --context and --follow.")
    shown = ShownCell(Run(folder), cell, step)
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
