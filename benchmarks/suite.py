"""Time a whole `run --suite` against its longest chain of dependent calls. It needs no peer."""

import tempfile
from pathlib import Path

from run import Rig, print_row, scripted_server

DELAY = 500  # milliseconds a call
SIZES = (40, 40, 30, 30, 20, 20, 10)
CALLS_A_STEP = 3  # of `ace` with one round


def main() -> None:
    tasks = (
        f'[tasks.t{at}]\ndataset = "helpdesk"\nset = {{ dataset.size = {n}, dataset.seed = {at} }}'
        for at, n in enumerate(SIZES)
    )
    chain = max(SIZES) * CALLS_A_STEP * DELAY / 1000
    with scripted_server() as url, tempfile.TemporaryDirectory() as folder:
        Path(folder, "seven.toml").write_text("\n".join(["seeds = [0, 1, 2]", *tasks]))
        flags = "--suite seven.toml --method ace --set ace.rounds=1 --concurrency 64"
        used = Rig(url, Path(), Path(folder), repeats=1).ours(flags, delay=DELAY)
    detail = f"{used.wall:.1f} s, of which {used.span:.1f} s of {used.calls:,} calls"
    print_row((f"A suite, over its chain of {chain:.0f} s", used.wall / chain, 1.1, detail))


if __name__ == "__main__":
    main()
