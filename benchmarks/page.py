"""Measure the page of 1,000 `ace` steps that grow a 350 KB playbook. It needs Chromium."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from run import HERE, Rig, Row, print_row, scripted_server

sys.path.append(str(HERE.parent / "tests" / "support"))
import chromium

FLAGS = (
    "--method ace --feedback label --set ace.rounds=1 --set ace.max_tokens=200000 "
    '--set ace.dedup=none --set dataset.size=1000 --set model.extra={"words":21}'
)
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def measures(rig: Rig) -> Iterator[Row]:
    run = rig.ours(FLAGS, out="run")
    page = rig.folder / "run" / "report.html"
    (playbook,) = page.parent.glob("cells/*/files/playbook.txt")
    again = rig.timed(sys.executable, "-m", "acebench", "report", "run", "--figures", "none")
    seconds = f"report {again.wall:.0f} s, run {run.wall:.0f} s"
    detail = f"playbook {playbook.stat().st_size // 1000} KB; {seconds}"
    yield "MB of the page", page.stat().st_size / 1e6, 10, detail
    views = {
        "the page": "",
        "a late step and a line": "#step=999&view=whole&final=last&line=999.900",
    }
    with chromium.browser() as tab:
        for name, view in views.items():
            began = time.perf_counter()
            tab.open(page, view)
            tab.run(PAINTED)
            detail = tab.texts("#left-out") or ["nothing left out"]
            yield f"Seconds to open {name}", time.perf_counter() - began, 2, detail[0]


if __name__ == "__main__":
    with scripted_server() as url, tempfile.TemporaryDirectory() as folder:
        for row in measures(Rig(url, Path(), Path(folder), 1)):
            print_row(row)
