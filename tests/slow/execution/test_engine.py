"""`acebench.Engine`, and a world that survives the loss of its worker."""

import contextlib
import os
import signal
import socket
from pathlib import Path

import pytest

import acebench
from acebench_datasets.shared.world import World

SCRIPT = """
import os, socket, time

seen = []

def prepare(greeting):
    seen.append(greeting)

class Jobs:
    def step(self, action):
        if action == "abort":
            os.abort()
        if action == "hang":
            time.sleep(60)
        if action == "raise":
            raise KeyError("oops")
        if action == "kill":
            os.kill(os.getpid(), 9)
        seen.append(action)
        return seen

    def pid(self):
        return os.getpid()

    def variables(self):
        return dict(os.environ)

    def read(self, path):
        return open(path).read()

    def connect(self, port):
        socket.create_connection(("127.0.0.1", port)).close()

    def serve(self):
        with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as server:
            self.connect(server.getsockname()[1])
"""
confined = pytest.mark.skipif(bool(acebench.Engine.why_unconfined()), reason="needs the sandbox")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    script = tmp_path_factory.mktemp("engine") / "simulator.py"
    script.write_text(SCRIPT)
    with contextlib.closing(acebench.Engine(script, "hello")) as opened:
        yield opened


def test_each_worker_starts_from_the_prepared_script_and_gets_no_key(engine, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    assert engine.start().call("step", "a") == ["hello", "a"]
    assert engine.start().call("step", "b") == ["hello", "b"]
    assert "not-a-real-key" not in str(engine.start().call("variables"))


@confined
def test_a_worker_reads_only_what_it_is_given(engine):
    Path("levels").mkdir()
    for name in ("levels/map", "levels/answers", "diary"):
        Path(name).write_text(name)

    def read(name):
        worker = engine.start(readable=["levels"], hidden=["levels/answers"])
        return worker.call("read", os.path.abspath(name))

    assert read("levels/map") == "levels/map"
    for name in ("levels/answers", "diary"):
        with pytest.raises(acebench.WorkerLost, match="PermissionError"):
            read(name)


@confined
def test_only_a_worker_that_listens_has_a_port_and_it_has_no_other(engine):
    engine.start(listens=True).call("serve")
    with pytest.raises(acebench.WorkerLost, match="PermissionError"):
        engine.start().call("serve")
    with (
        socket.create_server(("127.0.0.1", 0)) as ours,
        pytest.raises(acebench.WorkerLost, match="PermissionError"),
    ):
        engine.start(listens=True).call("connect", ours.getsockname()[1])


@pytest.mark.parametrize(
    ("action", "how"),
    [("raise", "raised"), ("abort", "crashed"), ("hang", "hung"), ("kill", "killed")],
)
def test_a_lost_worker_says_how_and_leaves_no_folder(engine, action, how):
    worker = engine.start()
    with pytest.raises(acebench.WorkerLost) as caught:
        worker.call("step", action, seconds=0.2 if action == "hang" else 60)
    assert (caught.value.how, worker.folder.exists()) == (how, False)


def test_a_world_goes_on_after_a_kill_and_undoes_an_action_that_always_crashes_it(engine):
    world = World("The toy", engine.start, seconds=60)
    world.step("a")
    os.kill(world.worker.call("pid"), signal.SIGKILL)
    assert world.step("b") == ["hello", "a", "b"]
    assert world.step("abort") is None
    assert world.step("c") == ["hello", "a", "b", "c"]


def test_a_world_whose_workers_keep_being_killed_stops_the_run(engine):
    with pytest.raises(acebench.Stopped, match="The toy failed 3 times"):
        World("The toy", engine.start, seconds=60).step("kill")


def test_a_script_that_does_not_load_is_reported_and_a_closed_engine_starts_nothing():
    Path("broken.py").write_text("import no_such_simulator")
    engine = acebench.Engine(Path("broken.py"))
    with pytest.raises(acebench.WorkerLost, match="no_such_simulator"):
        engine.start()
    engine.close()
    with pytest.raises(acebench.Stopped):
        engine.start()
