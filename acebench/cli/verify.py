"""`acebench verify`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from acebench.cli.flags import flag, sandbox_flags
from acebench.cli.output import json_option, print_json, trust_option
from acebench.text import counted, escape_controls

if TYPE_CHECKING:
    from acebench.verification.findings import Resent, Verification

_COLOURS = {"passed": "green", "failed": "red", "partial": "yellow", "skipped": "yellow"}


@click.command()
@click.argument("folder", metavar="DIR|FILE.zip")
@click.option(
    "--strict",
    is_flag=True,
    help="Also fail if a check is skipped, a feedback level is missing, or a result has a mark "
    "such as contaminated. A leaderboard requires this.",
)
@click.option(
    "--suite",
    metavar="NAME|FILE.toml",
    help="Load each task's data from this suite's paths. [default: the paths that the run used]",
)
@click.option(
    "--resend",
    type=int,
    metavar="N",
    help="Ask the real model for N logged predictions again, and fail if they score clearly "
    "lower. You pay for these calls.",
)
@click.option("--model", metavar="NAME", help="For --resend: the model that the run used.")
@flag("base_url")
@flag("plugin")
@sandbox_flags
@trust_option
@json_option
@click.pass_context
def verify(ctx: click.Context, /, folder: str, as_json: bool, **flags: Any) -> None:
    """Check that a finished run followed the protocol.

    Give it the folder of a run or a suite, or a zip from `acebench pack`. It scores the logged
    answers again, replays each method on the logged replies, and prints a status for each rule.
    No model is called unless you pass `--resend`.

    \b
        acebench verify runs/first
        acebench verify runs/lessons --plugin lessons.py --strict

    Exit codes: 0 if it is verified; 1 if a rule failed, or `--strict` does not admit it; 2 if it
    cannot be read as a run.
    """
    from acebench import api

    verification = api.verify(folder, **flags)
    if as_json:
        print_json(verification.to_json())
    else:
        _show(verification, strict=flags["strict"])
    ctx.exit(0 if verification.ok else 1)


def _show(verification: "Verification", *, strict: bool) -> None:
    from acebench.cli.terminal import wrapped
    from acebench.rules import RULES

    for rule, status in verification.rules.items():
        click.echo(f"{rule:<9} {click.style(f'{status:<7}', fg=_COLOURS[status])}  {RULES[rule]}")
    cells: dict[tuple[str, str], list[str]] = {}
    has_failed = "failed" in verification.rules.values()
    for each in verification.findings:
        if not has_failed or each.status == "failed":
            key = f"{each.rule} {each.status}", each.message
            cells.setdefault(key, []).extend(filter(None, [each.cell]))
    for (head, message), names in cells.items():
        where = f" in {len(names)} cells" if len(names) > 1 else "".join(f" in {n}" for n in names)
        click.echo("\n".join(["", *wrapped(f"{head}{where}:"), *wrapped(message, "  ")]))
    for note in (*verification.notes, *_resent(verification.resent)):
        click.echo("\n".join(["", *wrapped(note)]))
    click.echo(f"\n{escape_controls(_last_line(verification, strict=strict))}")


def _resent(resent: "Resent | None") -> Iterator[str]:
    from acebench.report.tables import percent, span

    if resent is None:
        return
    yield (
        f"Sent again, {counted(resent.predictions, 'prediction')} score {percent(resent.score)}, "
        f"against {percent(resent.logged_score)} in the log. The difference is within "
        f"{span(resent.difference_interval)} points. "
        f"Clearly below the log: {', '.join(resent.below) or 'nothing'}."
    )
    if resent.failures:
        yield f"{resent.failures:,} more were left out, because their calls failed this time."
    if resent.served != resent.logged_served:
        names = [" and ".join(each) or "no name" for each in (resent.served, resent.logged_served)]
        yield f"The server named its model {names[0]}, but the log has {names[1]}."


def _last_line(verification: "Verification", *, strict: bool) -> str:
    """It is not wrapped, since scripts read it."""
    statuses, obstacles = set(verification.rules.values()), "; ".join(verification.obstacles)
    if "failed" in statuses:
        return f"{verification.out} is NOT verified: checking stopped there."
    if strict:
        return f"{verification.out} is {f'NOT admitted: {obstacles}' if obstacles else 'admitted'}."
    verdict = "is verified" + " as partial" * ("partial" in statuses)
    verdict += ", but for the skipped checks" * ("skipped" in statuses)
    return f"{verification.out} {verdict}{f': {obstacles}' if obstacles else ''}."
