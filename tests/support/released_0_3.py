"""The runs that pin release 0.3.0. With that release installed, in `releases/0.3.0`:

python ../../support/released_0_3.py
"""

import contextlib
import json
from pathlib import Path

import acebench
from acebench.cli import main
from loopback import Server, error, text_of, tool_call

PLUGIN = "depot.py"
USUAL = {"model": "m", "plugin": PLUGIN, "check": False, "progress": False}
CABINET = {"method": "cabinet", "feedback": "label"}
STREAM = {"dataset.period": "week", "dataset.was": "was", "dataset.retest": "retests.csv"}
RUNS = {
    "stream": CABINET | {"dataset": "parcels.csv", "set": STREAM},
    "stopped": CABINET | {"dataset": "parcels.csv", "concurrency": 1},
    "probed": CABINET | {"dataset": "crates.csv", "set": {"probe.noise": 0.4, "probe.delay": 1}},
    "voted": CABINET | {"dataset": "crates.csv", "equal_cost": True},
    "judged": CABINET | {"dataset": "crates.csv", "set": {"dataset.scorer": "judge"}},
    "settled": CABINET | {"dataset": "crates.csv", "settle": True, "model": "failing"},
    "environment": CABINET | {"dataset": "bays"},
    "code": {"method": "baseline", "dataset": "code.jsonl"},
    "playbook": {"method": "ace", "model": "mock", "limit": 2, "feedback": "label"},
    "suite": {"method": "cabinet", "suite": "mixed.toml"},
}
STOPPED_AT = 15  # calls


def reply(request):
    """Looks a parcel up if it can, and then gives or shelves what it found."""
    text, last = text_of(request), request["messages"][-1]
    tools = {tool["function"]["name"] for tool in request.get("tools", ())}
    if "response_format" in request:
        return json.dumps({"reason": "It differs.", "verdict": "incorrect"})
    if request["model"] == "failing" and last["content"] == "drum one" and not tools:
        return error(500, "Internal error.")
    if "Double a number" in text:
        return "def double(n):\n    return n + n"
    if "look_up" in tools and last["role"] == "user":
        return {"tool_calls": [tool_call("look_up", {"kind": last["content"].split()[0]})]}
    shelf = last["content"] if last["role"] == "tool" else "floor"
    if "shelve" in tools:
        return {"tool_calls": [tool_call("shelve", {"shelf": shelf}, id="call_2")]}
    return shelf


def run(name, server, **options):
    return acebench.run(**USUAL | RUNS[name] | {"base_url": server.url, "out": name} | options)


def write():
    server = Server(reply)
    for name in RUNS:
        with contextlib.suppress(acebench.Stopped):
            run(name, server, max_calls=STOPPED_AT if name == "stopped" else None)
    main(["pack", "suite", "--out=pack.zip", "--notes=A cabinet."], standalone_mode=False)
    for unwanted in (*Path().rglob("report.html"), *Path().rglob(".lock")):
        unwanted.unlink()


if __name__ == "__main__":
    write()
