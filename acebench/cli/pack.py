"""`acebench pack`."""

from pathlib import Path

import click

from acebench.cli.output import json_option, print_json
from acebench.text import escape_controls


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.option("--out", required=True, type=Path, metavar="FILE.zip", help="The file to write.")
@click.option(
    "--name", metavar="TEXT", help="The entry's name on a leaderboard. [default: the zip's name]"
)
@click.option("--notes", default="", metavar="TEXT", help="A description, for the entry's page.")
@json_option
def pack(folder: Path, out: Path, name: str | None, notes: str, as_json: bool) -> None:
    """Put a run or a suite in one zip, for others to verify.

    The zip holds every prompt, reply and label, and the inputs and requirements of your own
    methods and agent. Nothing is packed if one was edited after the run, or seems to hold a key.

    \b
        acebench pack runs/core --out my-method.zip --notes "What is new in it."
    """
    from acebench.canonical import plain
    from acebench.cli.terminal import listed_files
    from acebench.submission.archive import RUNS
    from acebench.submission.pack import pack as write_pack

    manifest, files = write_pack(folder, out, name, notes)
    if as_json:
        print_json({"out": str(out), "files": files} | plain(manifest))
        return
    trust = " --trust-code" if manifest.plugins else ""
    lines = [f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). It holds:"]
    others = [name for name in files if not name.startswith(f"{RUNS}/")]
    lines.append(
        f"  {RUNS}/ ({len(files) - len(others):,} files, with every prompt, reply and label)"
    )
    lines += listed_files(others)
    lines.append("Publishing it, as a leaderboard does, makes your prompts, code and data public.")
    lines.append(f"To check it: acebench verify --strict{trust} {out}")
    click.echo(escape_controls("\n".join(lines)))
