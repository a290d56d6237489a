"""The runs that pin release 0.2.0. With that release installed, in `releases/0.2.0`:

python ../../support/released_0_2.py
"""

import contextlib
import json
import shutil
from pathlib import Path

import acebench
import released
from acebench.cli import main
from loopback import Server

PLUGINS = ["plugin.py", "memories.py"]
USUAL = {"model": "m", "plugin": PLUGINS, "check": False, "progress": False}
SHELVES = {"dataset": "shelves", "agent": "sorter"}
RUNS = {
    name: SHELVES | released.RUNS[name] for name in ("online", "offline", "stopped", "interactive")
} | {
    "first-party": {"method": ["retrieval", "fixed"], "limit": 3}
    | {"set": {"fixed.path": "prompt.txt"}},
    "first-party-stopped": {"method": "retrieval", "limit": 8, "concurrency": 1},
    "playbook": {"method": "ace", "model": "mock", "limit": 2, "feedback": "label"},
    "memories": SHELVES | {"method": ["diary", "hoarder"], "limit": 4},
    "ablated": SHELVES
    | {"method": "keeper", "ablate": True, "control": True, "feedback": "label"}
    | {"limit": 3, "train_limit": 2},
    "version-1": {"method": "icl", "dataset": "parcels.csv"}
    | {"set": {"dataset.version": 1, "agent.version": 1}},
    "files": {"method": "icl", "dataset": "parcels.csv"},
    "suite": {"method": "diary", "suite": "pair.toml"},
}
RESUMED = "begun-by-0.1"  # release 0.1.0 stopped it, and this one finished it


def run(name, server, **options):
    return acebench.run(**USUAL | RUNS[name] | {"base_url": server.url, "out": name} | options)


def write():
    server = Server(released.reply)
    Path("parcels.csv").write_text("input,label\napple one,floor\napple two,floor\nbrick,two\n")
    for name in RUNS:
        with contextlib.suppress(acebench.Stopped):
            run(name, server, max_calls=released.STOPPED_AT if "stopped" in name else None)
    shutil.copytree("../0.1.0/stopped", RESUMED)
    run("stopped", server, out=RESUMED)
    main(["pack", "suite", "--out=pack.zip", "--notes=A diary."], standalone_mode=False)
    for unwanted in (*Path().rglob("report.html"), *Path().rglob(".lock")):
        unwanted.unlink()
    rules = {name: acebench.verify(name, plugin=PLUGINS).rules for name in (*RUNS, RESUMED)}
    Path("verified.json").write_text(json.dumps(rules, indent=1) + "\n")


if __name__ == "__main__":
    write()
