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
def test_a_method_that_dies_ends_only_its_own_cell_and_the_run_resumes(serve, ending, monkeypatch):
    written.write(
        update=f"""
            lesson = model.ask(str(episode))
            if episode.label and state and os.getenv("MY_SECRET"):
                {ending}
            return [*state, lesson]
        """
    )
    unbroken = written.run(serve(toys.half_right), out="unbroken")
    monkeypatch.setenv("MY_SECRET", "1")  # a key is no part of a cell
    server = serve(toys.half_right)
    with pytest.raises(
        acebench.Error, match=f"(?s)Cell mine-label-0-.*{ENDINGS[ending]}"
    ) as caught:
        written.run(server, pass_env="MY_SECRET")
    assert [row.score is None for row in caught.value.summary.results] == [False, True, False]
    assert ('mine.py", line' in str(caught.value)) == ending.startswith(("raise", "sys"))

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
        signal.SIGTERM,  # it waits 5 s for the step to end
        signal.SIGINT,
    ],
)
def test_no_process_or_folder_outlives_the_command(stop):
    written.write(
        top="import subprocess",
        update="""
            child = subprocess.Popen(["sleep", "100"])
            print(os.getppid(), os.getpid(), child.pid)
            while True:
                pass
        """,
    )
    Path("temporary").mkdir()
    command = [sys.executable, "-m", "acebench", "run", *written.FLAGS]
    command += ["--model=mock", "--limit=1", "--feedback=label"]
    environment = os.environ | {"TMPDIR": os.path.abspath("temporary")}
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as harness:
        pids = next(line for line in harness.stderr if line.startswith("[mine-")).split()[1:]
        assert all(map(is_running, pids))
        os.killpg(harness.pid, stop)  # as a terminal does
        harness.communicate()
    assert harness.returncode == (-stop if stop == signal.SIGKILL else 3)
    wait_until(lambda: not any(map(is_running, pids)))
    assert not list(Path("temporary").iterdir())


def test_what_it_prints_before_exiting_in_start_is_told(cli):
    written.write(start="print('Set FOO first.'); sys.exit(1)")
    assert "Set FOO first." in cli("run", *written.FLAGS, "--model=mock").stderr


def test_numpy_numbers_bytes_and_paths_cross_as_what_they_are(serve):
    written.write(
        top="import numpy",
        members="def files(self, state): return {Path('a.txt'): 'héllo'.encode()}",
        update="return [model.ask('x', temperature=numpy.float32(0.5), max_tokens=numpy.int64(9))]",
    )
    server = serve(toys.half_right)
    summary = written.run(server, limit=1, feedback="label")
    assert written.saved(summary, name="files/a.txt") == "héllo"
    assert [(r["temperature"], r["max_tokens"]) for r in server.requests if r["temperature"]] == [
        (0.5, 9)
    ]


def test_a_bad_schema_can_be_caught_and_a_fork_cannot_call_the_model():
    written.write(
        update="""
            try:
                model.ask_json("x", {"type": "strng"})
            except ValueError:
                if (child := os.fork()) == 0:
                    try:
                        model.ask("x")
                    except RuntimeError:
                        os._exit(7)
                return [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]
        """
    )
    assert written.saved(written.run(feedback="label")) == "7"


def test_a_placeholder_key_does_not_take_other_variables_with_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "lm-studio")
    monkeypatch.setenv("PATH", "/opt/lm-studio/bin", prepend=os.pathsep)
    written.write(recall="return os.environ['PATH']")
    assert written.saved(written.run(limit=1, feedback="label")) == os.environ["PATH"]
