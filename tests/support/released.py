"""The runs that pin a release. With that release installed, in `releases/VERSION`:

python ../../support/released.py
"""

import contextlib
import json
import re
from pathlib import Path

import acebench
from loopback import Server, text_of

USUAL = {"dataset": "shelves", "agent": "sorter", "model": "m", "plugin": "plugin.py"}
USUAL |= {"check": False, "progress": False}
PRICES = {"model.input_price": 2, "model.output_price": 8}
FIRST_PARTY = {"dataset": "helpdesk", "agent": "direct", "limit": 3}

RUNS = {
    "online": {"method": "keeper", "embedder": "mock", "set": PRICES | {"keeper.tone": "loud"}},
    "offline": {"method": ["keeper", "fitter", "idle"], "setting": "offline", "epochs": 2}
    | {"feedback": "label", "limit": 3, "train_limit": 3, "transfer": "later"},
    "stopped": {"method": "keeper", "limit": 4, "window": 2, "concurrency": 1},
    "interactive": {"method": "keeper", "dataset": "aisles", "agent": "walker", "limit": 2},
    "seeded": {"method": "shuffler", "feedback": "label", "limit": 3}
    | {"set": {"agent.prompt": "prompt.txt"}},
    "first-party": {"method": "retrieval"} | FIRST_PARTY,
}
STOPPED_AT = 17  # calls


def reply(request):
    """Copies the answer of an example of the same kind."""
    text = text_of(request)
    if "response_format" in request:
        return json.dumps({"note": f"A prompt of {len(text)} characters."})
    if text == "Say nothing.":
        return ""
    kind = request["messages"][-1]["content"].split()[0]
    shown = re.search(rf"Input: {re.escape(kind)} .*\nAnswer: (\w+)", text)
    return shown[1] if shown else "floor"


def run(name, server, **options):
    return acebench.run(**USUAL | RUNS[name] | options, base_url=server.url, out=name)


def write():
    server = Server(reply)
    for name in RUNS:
        with contextlib.suppress(acebench.Stopped):
            run(name, server, max_calls=STOPPED_AT if name == "stopped" else None)
        Path(name, "report.html").unlink()
        Path(name, ".lock").unlink(missing_ok=True)
    rules = {name: acebench.verify(name, plugin="plugin.py").rules for name in RUNS}
    Path("verified.json").write_text(json.dumps(rules, indent=1) + "\n")


if __name__ == "__main__":
    write()
