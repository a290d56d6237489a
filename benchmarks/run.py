"""Measure acebench and its peers in turn against one loopback server, and print the ratios."""

import argparse
import contextlib
import itertools
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ACEBENCH = Path(sys.executable).with_name("acebench")
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}

Row = tuple[str, float, float, str]  # the measure, its value, its target, and what lies behind it


@dataclass
class Used:
    cpu: float
    wall: float
    megabytes: float
    calls: int
    span: float


class Rig:
    def __init__(self, url: str, peers: Path, folder: Path, repeats: int) -> None:
        self.url, self.peers, self.folder = url, peers, folder
        self.repeats, self._numbers = repeats, itertools.count()

    def new_out(self) -> str:
        return f"runs/{next(self._numbers)}/run"

    def timed(self, *command: object, code: int = 0) -> Used:
        """CPU includes every child process that is waited for, as all of acebench's are."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENAI_")} | OFFLINE
        with (self.folder / "output").open("w+") as output:
            began = time.perf_counter()
            child = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=environment,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if child.returncode != code:
            sys.exit(f"{command} failed:\n{(self.folder / 'output').read_text()[-2000:]}")
        with urllib.request.urlopen(f"{self.url}/stats") as response:
            stats = json.load(response)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Used(usage.ru_utime + usage.ru_stime, wall, megabytes, **stats)

    def ours(self, flags: str, *, delay: int = 0, out: str = "", code: int = 0) -> Used:
        command = [ACEBENCH, "run", *flags.split()]
        command += ["--model", f"wait-{delay}", "--base-url", self.url]
        return self.timed(*command, "--out", out or self.new_out(), code=code)

    def questions(self, count: int) -> Path:
        data = self.folder / f"{count}.jsonl"
        rows = ({"input": f"What is {i} - {i - 4}?", "label": "4"} for i in range(count))
        data.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return data

    def one_call(self, runner: str, samples: int, delay: int, concurrency: int) -> Used:
        data = self.questions(samples)
        if runner == "acebench":
            flags = f"--method baseline --dataset {data.name} --concurrency {concurrency}"
            used = self.ours(flags, delay=delay)
        else:
            peer = [self.peers / "bin/python", HERE / "peers.py", runner]
            used = self.timed(*peer, self.url, f"wait-{delay}", data, concurrency)
        if used.calls != samples:
            sys.exit(f"{runner} made {used.calls} calls for {samples} samples")
        return used

    def medians(self, names: str, measure: Callable[[str], float]) -> dict[str, float]:
        """In turn, since the machine's speed drifts."""
        rounds = [{name: measure(name) for name in names.split()} for _ in range(self.repeats)]
        return {name: statistics.median(each[name] for each in rounds) for name in names.split()}


def shown(figures: dict[str, float], unit: str) -> str:
    return ", ".join(f"{name} {value:.2f} {unit}" for name, value in figures.items())


def cpu(rig: Rig) -> Iterator[Row]:
    def marginal(runner: str) -> float:  # seconds for 1,000 samples are milliseconds for one
        return rig.one_call(runner, 1100, 0, 32).cpu - rig.one_call(runner, 100, 0, 32).cpu

    ms = rig.medians("acebench bare dspy inspect", marginal)
    for peer, target in {"bare": 1, "dspy": 1, "inspect": 0.1}.items():
        detail = shown({name: ms[name] for name in ("acebench", peer)}, "ms")
        yield f"CPU a sample, over {peer}", ms["acebench"] / ms[peer], target, detail


def span(rig: Rig) -> Iterator[Row]:
    def ideal(concurrency: int) -> float:
        return math.ceil(1000 / concurrency) * 0.2

    everyone = "acebench bare dspy inspect"
    narrow = rig.medians(everyone, lambda name: rig.one_call(name, 1000, 200, 32).span)
    yield "Span at 32, over the ideal", narrow["acebench"] / ideal(32), 1.1, shown(narrow, "s")
    wide = rig.medians(everyone, lambda name: rig.one_call(name, 1000, 200, 256).span)
    yield "Span at 256, over the ideal", wide["acebench"] / ideal(256), 2, shown(wide, "s")
    yield "Span at 256, over bare", wide["acebench"] / wide["bare"], 1.15, ""


def grid(rig: Rig) -> Iterator[Row]:
    """A plugin's method gets a process for each cell. Its step is two calls in a row."""
    shutil.copy(HERE / "walled.py", rig.folder)
    flags = "--plugin walled.py --method lessons --sweep lessons.keep=1,3,5 --seeds 0,1,2"
    used = rig.ours(f"{flags} --set dataset.size=75 --concurrency 32", delay=200)
    chain = 75 * 2 * 0.2
    detail = shown({"span": used.span, "whole command": used.wall}, "s")
    yield "18 cells, over their chain of 30 s", used.span / chain, 1.1, detail


def verify(rig: Rig) -> Iterator[Row]:
    """`--strict` fails if any check is skipped. `ace` makes 200 steps at each feedback level."""
    runs = {
        "one-call": f"--method baseline --dataset {rig.questions(1000).name} --concurrency 32",
        "ace": "--method ace --set ace.rounds=1 --set dataset.size=200",
    }
    for name, flags in runs.items():
        ran, verified = [], []
        for _ in range(rig.repeats):
            out = rig.new_out()
            ran.append(rig.ours(flags, out=out).cpu)
            verified.append(rig.timed(ACEBENCH, "verify", out, "--strict").cpu)
        took = {"verify": statistics.median(verified), "run": statistics.median(ran)}
        yield f"CPU to verify, over run: {name}", took["verify"] / took["run"], 1, shown(took, "s")


def size(rig: Rig) -> Iterator[Row]:
    flags = "--method ace --feedback label --set ace.rounds=1 --set ace.max_tokens=200000"
    rig.ours(f'{flags} --set dataset.size=200 --set model.extra={{"words":135}}', out="size")
    (playbook,) = (rig.folder / "size").glob("cells/*/files/playbook.txt")
    total = sum(path.stat().st_size for path in (rig.folder / "size").rglob("*") if path.is_file())
    yield "MB for 200 ace steps", total / 1e6, 3, f"playbook {playbook.stat().st_size // 1000} KB"


def scale(rig: Rig) -> Iterator[Row]:
    flags = "--method retrieval --feedback label --set dataset.size="
    small, large = rig.ours(f"{flags}1000"), rig.ours(f"{flags}10000")
    times = shown({"1,000:": small.wall, "10,000:": large.wall}, "s")
    yield "10,000 samples, over 1,000", large.wall / small.wall, 12, times
    yield "Peak MB at 10,000", large.megabytes, 400, f"{small.megabytes:.0f} MB at 1,000"


def resume(rig: Rig) -> Iterator[Row]:
    """The resume may make one call. Both CPU times include writing the report."""
    flags = "--method ace --feedback label --set ace.rounds=1 --set dataset.size=1001 --max-calls"
    first = rig.ours(f"{flags} 4001", out="resume", code=3)
    again = rig.ours(f"{flags} 4002", out="resume", code=3)
    times = shown({"first": first.cpu, "resume": again.cpu}, "s")
    yield "CPU to resume 1,000 steps, over first", again.cpu / first.cpu, 1, times
    yield "Calls repeated", again.calls - 1, 0, f"{first.calls} calls at first"


def start(rig: Rig) -> Iterator[Row]:
    tools = {"acebench": ACEBENCH, "inspect": rig.peers / "bin/inspect"}
    took = rig.medians("acebench inspect", lambda name: rig.timed(tools[name], "--help").wall)
    yield "--help, over inspect's", took["acebench"] / took["inspect"], 0.1, shown(took, "s")


MEASURES = {each.__name__: each for each in (cpu, span, grid, verify, size, scale, resume, start)}


@contextlib.contextmanager
def scripted_server() -> Iterator[str]:
    """Its URL."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, HERE / "server.py"], stdin=pipe, stdout=pipe) as server:
        assert server.stdout
        yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"


def print_row(row: Row) -> None:
    measure, value, target, detail = row
    verdict = "met" if value <= target else "MISSED"
    print(f"{measure:38}{value:7.2f}  target {target:<5}{verdict:7}{detail}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="a virtual environment with the peers in it")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    with scripted_server() as url, tempfile.TemporaryDirectory() as folder:
        rig = Rig(url, asked.peers.absolute(), Path(folder), asked.repeats)
        for name in asked.only:
            for row in MEASURES[name](rig):
                print_row(row)


if __name__ == "__main__":
    main()
