"""A small suite of two files, and a model whose skill depends on its context."""

import json
import re
from pathlib import Path

from click.testing import CliRunner

import acebench
import written
from acebench.cli import main

SIZES = {"sums": 16, "doubles": 8}
FILE = "tiny.toml"
_TOML = """\
name = "tiny"
version = 1
seeds = [0, 1, 2]
{top}
[tasks.sums]
dataset = "sums.jsonl"
{sums}
[tasks.doubles]
dataset = "doubles.jsonl"
"""


def write(*, top="", sums=""):
    for task, size in SIZES.items():
        rows = ({"input": f"{task} of {n}?", "label": str(100 + 2 * n)} for n in range(size))
        Path(f"{task}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    Path(FILE).write_text(_TOML.format(top=top, sums=sums))


def write_method(context="HINT", **parts):
    """With its usual context, which one update brings, the model gets everything right."""
    written.write(recall=f"return {context!r} if state else ''", **parts)


def skilled(request):
    """Alone it gets a quarter right, with examples three quarters, and with a hint all."""
    messages = request["messages"]
    n = int(re.search(r"\d+", messages[-1]["content"])[0])
    quarters = 4 if "HINT" in messages[0]["content"] else 3 if messages[2:] else 1
    return str(100 + 2 * n) if n % 4 < quarters else "0"


def run(server, method="icl", **options):
    usual = {"suite": FILE, "model": "m", "out": "run", "progress": False, "check": False}
    plugin = {"plugin": "mine.py"} if "mine" in method else {}
    return acebench.run(method, base_url=server.url, **usual | plugin | options)


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def enter(server, name, method, *flags, **options):
    """Run the suite, and pack it into a leaderboard's inbox."""
    run(server, method, out=name, **options)
    assert command("pack", name, f"--out=inbox/{name}.zip", *flags).exit_code == 0


def row(summary, method="icl", feedback="label"):
    return next(r for r in summary.overall if (r.method, r.feedback) == (method, feedback))
