"""What happens around a run: its terminal closes, its folder goes, or it runs out of files."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import acebench
import toys
import written
from acebench.experiment import schedule

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def command(server, *flags):
    usual = ["--method", "icl", "--model", "m", "--base-url", server.url, "--out", "run", "--json"]
    return [sys.executable, "-m", "acebench", "run", *usual, *flags]


@pytest.mark.parametrize("stop", ["SIGHUP", "SIGINT"])
def test_a_slow_call_in_flight_is_waited_for(serve, stop):
    def reply(request):
        if len(server.requests) == 2:
            child.send_signal(getattr(signal, stop))
            said.append(child.stderr.readline())
            child.send_signal(signal.SIGHUP)  # as the terminal then closes
            time.sleep(schedule.GRACE_SECONDS + 1)
        return "x"

    server, said = serve(reply), []
    with subprocess.Popen(command(server, "--limit=2", "--concurrency=1"), **PIPES) as child:
        cost = json.loads(child.stdout.read())["cost"]
        assert "To go on: acebench run" in child.stderr.read()
    assert "1 call in flight" in said[0]
    assert "Ctrl-C again" in said[0]
    assert (child.returncode, cost["calls"], cost["calls_without_usage"]) == (3, 2, 0)


def test_a_second_interrupt_does_not_wait(serve):
    def reply(request):
        child.send_signal(signal.SIGINT)
        child.stderr.readline()
        child.send_signal(signal.SIGINT)
        ended.wait(60)
        return "x"

    server, ended = serve(reply), threading.Event()
    with subprocess.Popen(command(server, "--limit=2", "--concurrency=1"), **PIPES) as child:
        cost = json.loads(child.stdout.read())["cost"]
    ended.set()
    assert (child.returncode, cost["calls"], cost["calls_without_usage"]) == (3, 1, 1)


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_a_run_goes_on_when_nobody_reads_its_stderr(serve, flags):
    written.write(update="print('a line', flush=True)\nreturn state")
    arguments = command(serve(lambda request: "x"), "--limit=3", *written.FLAGS, *flags)
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert done.returncode == 0
    assert [row["status"] for row in json.loads(done.stdout)["results"]] == ["done"] * 5


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_cannot_be_written_is_one_line():
    with open("/dev/full", "w") as full:
        arguments = [sys.executable, "-m", "acebench", "list", "--json"]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"
    assert done.returncode == 2


def test_a_run_fits_a_low_limit_on_open_files(serve):
    def reply(request):
        time.sleep(0.05)
        return "x"

    server = serve(reply)
    flags = ["--limit=100", "--window=100", "--seeds=0,1,2,3,4,5,6,7", "--concurrency=200"]
    limited = ["sh", "-c", 'ulimit -n 64 && exec "$@"', "sh", *command(server, *flags)]
    done = subprocess.run(limited, **PIPES)
    assert done.returncode == 0, done.stderr
    assert "--concurrency is lowered" in done.stderr
    assert json.loads(done.stdout)["cost"]["calls"] == len(server.requests)


def test_a_deleted_folder_stops_the_run_before_another_call(serve):
    def reply(request):
        if len(server.requests) == 5:
            shutil.rmtree("run")
        return "x"

    server = serve(reply)
    with pytest.raises(acebench.Stopped, match="moved or deleted"):
        toys.run(server, concurrency=1, in_process=True)
    assert len(server.requests) == 5
    assert not Path("run").exists()


def test_a_renamed_folder_goes_on_under_its_new_name_with_no_call_lost(serve):
    def reply(request):
        if len(server.requests) == 5:
            os.rename("run", "moved")
        return "x"

    server = serve(reply)
    with pytest.raises(acebench.Stopped, match="name its new place with --out"):
        toys.run(server, concurrency=1, in_process=True)
    assert len(server.requests) == 5
    cost = toys.run(server, out="moved", in_process=True).cost
    assert (cost.calls, cost.calls_without_usage) == (len(server.requests), 0)


def test_replies_reach_the_disk_while_the_run_goes_on(serve, monkeypatch):
    def fsync(descriptor):
        if os.fstat(descriptor).st_ino in {p.stat().st_ino for p in Path().rglob("calls-*")}:
            synced.set()

    def reply(request):
        in_time.append(synced.wait(20))
        return "x"

    synced, in_time = threading.Event(), []
    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(schedule, "SYNC_SECONDS", 0, raising=False)
    toys.run(serve(reply), "baseline", limit=1)
    assert in_time == [True]


@pytest.mark.parametrize("depth", [100, 5000])
def test_deep_nesting_is_refused_in_one_line(cli, depth):
    Path("deep.toml").write_text(f"limit = {'[' * depth}{']' * depth}")
    extra = '{"a":' * depth + "1" + "}" * depth
    for flags in (["--config=deep.toml"], [f"--set=model.extra={extra}"]):
        result = cli("run", "--method=icl", "--model=mock", *flags)
        assert result.exit_code == 2
        assert result.stderr.endswith("is nested over 64 deep.\n")
        assert result.stderr.count("\n") == 1
