"""Two worker processes on loopback, in a folder of their own and with a key of their own."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import acebench
import toys

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=0, **loopback) as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        workers = {
            key: subprocess.Popen(
                [*command, "--no-nanny", "--nthreads", "2"],
                cwd=tmp_path_factory.mktemp("worker"),
                env=os.environ | {"OPENAI_API_KEY": key},
            )
            for key in ("worker-key-1", "worker-key-2")
        }
        try:
            scheduler.wait_for_workers(2, timeout=120)
            yield scheduler.scheduler_address, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def test_a_budget_holds_across_workers_and_a_local_run_resumes(serve, cluster):
    Path("data.csv").write_text("input,label\n" + "".join(f"q{i},a{i}\n" for i in range(4)))
    Path("context.txt").write_text("Only this machine has this file.")
    options = {"dataset": "data.csv", "set": {"fixed.path": "context.txt"}}
    server, methods = serve(lambda request: "a1"), ["fixed", "retrieval"]
    with pytest.raises(acebench.Stopped, match="--max-calls"):
        toys.run(server, methods, scheduler=cluster[0], max_calls=13, **options)
    assert len(server.requests) == 13
    assert {h["authorization"][:-1] for h in server.headers} == {"Bearer worker-key-"}
    summary = toys.run(server, methods, **options)
    assert ({row.score for row in summary.results}, len(server.requests)) == ({0.25}, 20)


def test_a_plugins_exception_on_a_worker_ends_only_its_cell(serve, cluster):
    Path("mine.py").write_text(Path(toys.FILE).read_text().replace("[-self.keep :]", "[99]"))
    with pytest.raises(acebench.Error, match="IndexError") as caught:
        toys.run(serve(toys.half_right), plugin="mine.py", scheduler=cluster[0], limit=1)
    assert [row.status for row in caught.value.summary.results] == ["done", "failed", "failed"]


def test_results_equal_a_local_runs_when_a_worker_is_killed_midway(serve, cluster):
    options = {"method": ["blabber", "tuner"], "setting": "offline", "concurrency": 1}
    options |= {"dataset": "doors", "limit": 3, "train_limit": 3}
    local = toys.run(serve(toys.half_right), out="local", **options)
    address, workers = cluster

    def reply(request):
        if len(server.requests) >= local.cost.calls // 2 and not killed:
            key = server.headers[next(i for i, r in enumerate(server.requests) if r is request)]
            killed.append(workers[key["authorization"].removeprefix("Bearer ")])
            killed[0].kill()
            killed[0].wait()
        return toys.half_right(request)

    server, killed = serve(reply), []
    remote = toys.run(server, scheduler=address, **options)
    assert killed[0].returncode == -signal.SIGKILL
    assert toys.outcome(remote) == toys.outcome(local)
    assert 1 <= remote.cost.calls_without_usage <= 2
    assert remote.cost.calls - remote.cost.calls_without_usage == local.cost.calls


def test_workers_agree_on_one_grade_for_equal_answers(serve, cluster):
    def reply(request):
        verdict = random.choice(["correct", "incorrect"])
        is_judge = "response_format" in request
        return json.dumps({"reason": "", "verdict": verdict}) if is_judge else "the same"

    Path("data.csv").write_text("input,label\n" + "".join(f"q{i},a{i}\n" for i in range(6)))
    options = {"dataset": "data.csv", "set": {"dataset.scorer": "judge"}, "scheduler": cluster[0]}
    summary = toys.run(serve(reply), "retrieval", **options)
    assert len({row.score for row in summary.results}) == 1
    assert acebench.verify(summary.out).ok
