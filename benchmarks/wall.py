"""Measure what a method's own process and its gateway cost. It needs psutil, and no peer."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
import walled
from run import HERE, Row, print_row, scripted_server, shown

import acebench

PLUGIN = HERE / "walled.py"
STEPS = 3000


class Rig:
    def __init__(self, url: str, folder: Path, repeats: int) -> None:
        self.url, self.repeats = url, repeats
        self._outs = (folder / str(n) / "run" for n in itertools.count())

    def seconds(self, method: Any, samples: int, **options: Any) -> float:
        """A whole run on the mock. A class stays in this process, and a name does not."""
        options |= {"model": "mock", "feedback": "label", "set": {"dataset.size": samples}}
        options |= {"plugin": PLUGIN} if isinstance(method, str) else {}
        began = time.perf_counter()
        acebench.run(method, check=False, progress=False, out=next(self._outs), **options)
        return time.perf_counter() - began

    def ms_a_step(self, method: Any) -> float:
        return (self.seconds(method, STEPS + 10) - self.seconds(method, 10)) / STEPS * 1000

    def medians(self, measure: Callable[[Any], float], **methods: Any) -> dict[str, float]:
        """In turn, since the machine's speed drifts."""
        rounds = [{k: measure(v) for k, v in methods.items()} for _ in range(self.repeats)]
        return {name: statistics.median(each[name] for each in rounds) for name in methods}

    def command(self, flags: str, delay: int) -> "psutil.Popen":
        words = [sys.executable, "-m", "acebench", "run", "--plugin", PLUGIN, *flags.split()]
        words += ["--model", f"wait-{delay}", "--base-url", self.url, "--out", next(self._outs)]
        return psutil.Popen(list(map(str, words)), stdout=subprocess.DEVNULL)

    def served(self) -> dict[str, float]:
        with urllib.request.urlopen(f"{self.url}/stats") as response:
            return dict(json.load(response))


def step(rig: Rig) -> Iterator[Row]:
    ms = rig.medians(rig.ms_a_step, inside=walled.Lessons, process="lessons", gateway="over-http")
    yield "ms that the process adds to a step", ms["process"] - ms["inside"], 1, shown(ms, "ms")
    yield "ms that the gateway adds to a call", ms["gateway"] - ms["process"], 2, ""


def cell(rig: Rig) -> Iterator[Row]:
    """A lone cell also pays for the launcher and for the process that plans it."""
    methods = {"inside": walled.Lessons, "process": "lessons"}
    lone = rig.medians(lambda method: rig.seconds(method, 2), **methods)
    yield "Seconds added to a lone cell", lone["process"] - lone["inside"], 0.3, shown(lone, "s")
    many = rig.medians(lambda method: rig.seconds(method, 2, seeds=range(50)), **methods)
    each = (many["process"] - many["inside"]) / 50
    yield "Seconds added to each of 50", each, 0.3, shown(many, "s")


def sweep(rig: Rig) -> Iterator[Row]:
    """The sum of resident sizes counts a shared page once for each process, so it is a bound."""
    seeds = ",".join(map(str, range(25)))
    flags = f"--method lessons --sweep lessons.keep=1,2,3,4,5,6,7,8,9,10 --seeds {seeds}"
    command, peak, most = rig.command(f"{flags} --set dataset.size=10 --concurrency 32", 50), 0, 0
    while command.poll() is None:
        sizes = [_resident(each) for each in (command, *command.children(recursive=True))]
        peak, most = max(peak, sum(sizes)), max(most, len(sizes))
        time.sleep(0.1)
    if command.returncode or rig.served()["calls"] != 10 + 500 * 20:
        sys.exit("The run failed.")
    yield "Peak GB for 500 cells", peak / 1e9, 2, f"{most} processes at once"


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:  # it has just ended
        return 0


MEASURES = {each.__name__: each for each in (step, cell, sweep)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--repeats", type=int, default=5)
    asked = parser.parse_args()
    with scripted_server() as url, tempfile.TemporaryDirectory() as folder:
        rig = Rig(url, Path(folder), asked.repeats)
        rig.seconds(walled.Lessons, 2)  # the harness's own imports
        for name in asked.only:
            for row in MEASURES[name](rig):
                print_row(row)


if __name__ == "__main__":
    main()
