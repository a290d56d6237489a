"""Real signals, sent to real processes."""

import hashlib
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time

import pytest

import acebench
import toys
from acebench.models.backends.mock import Mock
from acebench.models.request import Request

CONCURRENCY = 3
RUNS = {
    "online": {"method": ["ace", "cheatsheet", "notes", "retrieval", "icl"], "limit": 4},
    "interactive": {"method": "ace", "dataset": "doors", "limit": 5, "set": {"ace.rounds": 2}},
    "fit": {"method": ["tuner", "gepa"], "setting": "offline", "set": {"gepa.max_rollouts": 40}},
    "mipro": {"method": "mipro", "setting": "offline", "train_limit": 4},
}


def steady(request):
    """The same reply to the same request, in the format that it asks for."""
    if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
        return Mock().send(Request(role="", messages=request["messages"], schema=schema)).text
    reply = toys.half_right(request)
    return reply if reply.isupper() else f"```\n{hashlib.sha256(reply.encode()).hexdigest()}\n```"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")
@pytest.mark.parametrize("name", RUNS)
def test_a_run_killed_at_random_points_ends_as_an_unbroken_one_does(serve, name):
    options = {"concurrency": CONCURRENCY, **RUNS[name]}
    if optimiser := {"fit": "gepa", "mipro": "dspy"}.get(name):
        pytest.importorskip(optimiser)
    kills = 4 if optimiser else 10  # each new process imports the optimiser
    unbroken = toys.run(serve(steady), out="unbroken", **options)
    chance = random.Random(name)
    points = sorted(chance.sample(range(1, unbroken.cost.calls - 3 * CONCURRENCY), kills))
    # Children of a fork server that has made the slow imports start in milliseconds.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["acebench.api", "openai", "genai_prices.data", "jsonschema"])
    due, killed = threading.Event(), threading.Event()

    def reply(request):
        if len(server.requests) >= point + 2 * CONCURRENCY and due.is_set():
            killed.wait(20)  # the killer is late: do not let the run finish
        if len(server.requests) >= point:
            due.set()
        return steady(request)

    server = serve(reply)
    usual = {"dataset": "items", "model": "m", "plugin": toys.FILE, "check": False}
    arguments = usual | options | {"base_url": server.url, "out": os.path.abspath("run")}
    for point in points:  # noqa: B007
        due.clear()
        killed.clear()
        child = processes.Process(target=acebench.run, kwargs=arguments)
        child.start()
        assert due.wait(120)
        time.sleep(chance.random() / 200)
        child.kill()
        child.join()
        killed.set()
        assert child.exitcode == -signal.SIGKILL

    resumed = toys.run(server, **options)
    assert toys.outcome(resumed) == toys.outcome(unbroken)
    lost = resumed.cost.calls_without_usage
    assert 0 < lost <= kills * CONCURRENCY
    assert resumed.cost.calls - lost == unbroken.cost.calls
    assert resumed.cost.calls >= len(server.requests)
    assert resumed.cost.input_tokens == unbroken.cost.input_tokens


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_calls_in_flight_and_prints_the_command_that_resumes(serve, cli, stop):
    def reply(request):
        if len(server.requests) == 5:
            child.send_signal(stop)
            assert "Stopping" in child.stderr.readline()
        return "x"

    server = serve(reply)
    flags = ["--method", "icl", "--model", "m", "--base-url", server.url, "--limit", "4"]
    command = [sys.executable, "-m", "acebench", "run", *flags, "--concurrency", "1", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        assert json.loads(child.stdout.read())["cost"]["calls_without_usage"] == 0
        resume = child.stderr.read().partition("To go on: acebench ")[2]
    assert child.returncode == 3
    assert cli(*resume.split()).exit_code == 0
    assert len(server.requests) == 12
