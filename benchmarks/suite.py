"""Time the whole of `core` against its longest chain of dependent calls. It needs no peer.

It needs Java and the extra `scienceworld`, and downloads the data unless ACEBENCH_DATA has it.
"""

import tempfile
from collections import Counter
from pathlib import Path

from run import HERE, Rig, print_row, scripted_server

from acebench.runlog.reader import Run
from acebench.runlog.records import Answered

DELAY = 500  # milliseconds a call


def longest_chain(suite: Path) -> int:
    """In calls. An online cell's are made in turn, but for those of its retests."""
    calls: Counter[tuple[str, str]] = Counter()
    for config in suite.glob("*/run.json"):
        for cell, log in Run(config.parent).logs.items():
            if log.cell.learns:
                phases = [answered.call.where.phase for answered in log.of(Answered)]
                calls[config.parent.name, cell] = phases.count("test")
    return max(calls.values())


def main() -> None:
    flags = f"--suite core --method lessons --plugin {HERE / 'walled.py'} --concurrency 128"
    with scripted_server() as url, tempfile.TemporaryDirectory() as folder:
        used = Rig(url, Path(), Path(folder), repeats=1).ours(flags, delay=DELAY, out="core")
        chain = longest_chain(Path(folder, "core")) * DELAY / 1000
    detail = f"{used.wall:.0f} s, of which {used.span:.0f} s of {used.calls:,} calls"
    print_row((f"core, over its chain of {chain:.0f} s", used.wall / chain, 1.1, detail))


if __name__ == "__main__":
    main()
