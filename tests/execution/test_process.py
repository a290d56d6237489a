"""How a method's process speaks and ends. Real signals, sent to real processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import acebench
import toys
import written

ENDINGS = {
    "raise KeyError('lost')": "KeyError: 'lost'",
    "sys.exit(4)": "SystemExit",
    "os._exit(5)": "exited with code 5",
    "os.kill(os.getpid(), 9)": "signal 9",
}


def test_what_a_method_prints_reaches_stderr_as_text_under_its_cells_name(cli):
    written.write(update=r"print('hello \x1b[2J'); os.write(2, b'native\n'); return state")
    result = cli("run", *written.FLAGS, "--model=mock", "--limit=1", "--feedback=label", "--json")
    (cell,) = Path("run/cells").glob("mine-*")
    assert f"[{cell.name}] hello " in result.stderr
    assert f"[{cell.name}] native\n" in result.stderr
    assert "\x1b" not in result.stderr
    assert "hello" not in result.stdout


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_method_that_dies_ends_only_its_own_cell_and_the_run_resumes(serve, ending):
    written.write(
        update=f"""
            lesson = model.ask(str(episode))
            if episode.label and state and Path("broken").exists():
                {ending}
            return [*state, lesson]
        """
    )
    unbroken = written.run(serve(toys.half_right), out="unbroken")
    Path("broken").touch()
    server = serve(toys.half_right)
    with pytest.raises(
        acebench.Error, match=f"(?s)Cell mine-label-0-.*{ENDINGS[ending]}"
    ) as caught:
        written.run(server)
    assert [row.score is None for row in caught.value.summary.results] == [False, True, False]
    assert ('mine.py", line' in str(caught.value)) == ending.startswith(("raise", "sys"))

    Path("broken").unlink()
    assert toys.outcome(written.run(server)) == toys.outcome(unbroken)
    assert len(server.requests) == unbroken.cost.calls


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "stop",
    [
        signal.SIGKILL,
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),  # it waits 5 s for the step to end
        pytest.param(signal.SIGINT, marks=pytest.mark.slow),
    ],
)
def test_no_process_or_folder_outlives_the_command(stop):
    written.write(
        top="import subprocess",
        update="""
            child = subprocess.Popen(["sleep", "100"])
            Path("new").write_text(f"{os.getppid()} {os.getpid()} {child.pid}")
            Path("new").rename("pids")
            while True:
                pass
        """,
    )
    Path("temporary").mkdir()
    command = [sys.executable, "-m", "acebench", "run", *written.FLAGS]
    command += ["--model=mock", "--limit=1", "--feedback=label"]
    environment = os.environ | {"TMPDIR": os.path.abspath("temporary")}
    with subprocess.Popen(command, env=environment, start_new_session=True) as harness:
        wait_until(Path("pids").exists)
        pids = Path("pids").read_text().split()
        assert all(map(is_running, pids))
        os.killpg(harness.pid, stop)  # as a terminal does
    assert harness.returncode == (-stop if stop == signal.SIGKILL else 3)
    wait_until(lambda: not any(map(is_running, pids)))
    assert not list(Path("temporary").iterdir())
