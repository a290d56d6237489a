"""`acebench show`."""

import click


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--cell", metavar="ID", help="Any part of a cell's id. [default: the first method]")
@click.option("--step", type=int, metavar="N", help="0 is a method's fit. [default: 1]")
@click.option("--list", "listed", is_flag=True, help="Print one line for each step instead.")
def show(folder: str, cell: str | None, step: int | None, listed: bool) -> None:
    """Show a step of a run, with its exact prompts and replies."""
    from acebench.cli.steps import show_lines
    from acebench.runlog.reader import Run

    for line in show_lines(Run(folder), cell, step, listed=listed):
        click.echo(line)
