"""The whole of `core`, on a scripted server, from a kill to a leaderboard."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import suites
from loopback import text_of


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_core_is_killed_resumed_packed_and_ranked(serve, public_data, mirror, cli, needs):
    def reply(request):
        if len(server.requests) == 900:
            child.kill()
        if "simulated house" in text_of(request):
            return "Action: focus on air"  # which ends the attempt
        return "oak" if "payments" in text_of(request)[-99:] else "maple"

    needs("scienceworld")
    downloads, server = mirror(public_data), serve(reply)
    suites.write_method()
    flags = ["--suite=core", "--model=m", f"--base-url={server.url}", "--concurrency=16"]
    mine = ["run", *flags, "--method=mine", "--plugin=mine.py", "--no-check", "--out=run"]
    with subprocess.Popen([sys.executable, "-m", "acebench", *mine]) as child:
        assert child.wait() == -signal.SIGKILL
    found = json.loads(cli(*mine, "--json").stdout)
    assert len(downloads.paths) == 7
    assert (found["trial"], found["finished"]) == ([], True)
    assert 0 <= found["cost"]["calls"] - len(server.requests) <= 16
    assert 0 < found["cost"]["calls_without_usage"] <= 16

    cli("pack", "run", "--out=inbox/mine.zip")
    site = cli("leaderboard", "inbox", "--suite=core", "--trust-code", "--out=site", "--json")
    standings = json.loads(site.stdout)
    assert standings["refused"] == []
    places = {place["method"]: place for place in standings["rankings"][0]["places"]}
    assert places.keys() == {"mine"}
    means = []
    for task in found["tasks"]:
        paths = Path("run", task, "cells").glob("mine-label-*/steps.jsonl")
        steps = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
        scores = [s["score"] for s in steps if s["type"] == "prediction" and s["phase"] == "test"]
        means.append(sum(scores) / len(scores))
    assert places["mine"]["score"] == pytest.approx(sum(means) / 9)
    assert places["mine"]["score"] > 0
