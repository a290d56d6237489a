"""The scorer `tests`, and `run_tests` beneath it."""

import os
import re
import socket
import time
from pathlib import Path

import pytest

import acebench
from acebench.errors import Crash
from acebench.execution import code_tests
from acebench.execution.sandbox import why_no_sandbox
from acebench_datasets.files import Files
from loopback import text_of
from problems import TO_FINISH, TO_WRITE
from tables import grades, jsonl
from tamperings import forged, of

pytestmark = pytest.mark.skipif(why_no_sandbox() is not None, reason="needs the sandbox")

RIGHT = "\ndef f(x):\n    return x + 1\n"


def outcome(code, tests="assert f(1) == 2", **limits):
    return acebench.run_tests(code, tests, names=["f"], **limits)


@pytest.mark.parametrize(
    ("code", "limits", "report"),
    [
        ("f = abs", {}, "assert f(1) == 2\nAssertionError\nThe last call returned 1"),
        ("g = abs", {}, "does not define f"),
        ("def f(x): raise SystemExit(0)", {}, "ended before the tests did"),
        ("import os; print('All tests passed.'); os._exit(0)", {}, "ended before the tests did"),
        ("class f(int):\n    __eq__ = lambda *_: True", {}, "returned 1"),
        ("class A:\n    __eq__ = lambda *_: True\nf = lambda x: A()", {}, "not plain data"),
        ("while True: pass", {"seconds": 1}, "more than 1 s of processor time"),
        ("import time; time.sleep(60)", {"wall_seconds": 0.3}, "still waiting"),
        ("big = bytearray(300 << 20)" + RIGHT, {"memory_mb": 256}, "MemoryError"),
        ("print('x' * (2 << 20))" + RIGHT, {"output_mb": 1}, "printed more than 1 MB"),
    ],
)
def test_code_that_does_not_pass_earns_nothing_and_is_told_why(code, limits, report):
    score = outcome(code, **limits)
    assert score.value == 0
    assert report in score.explanation


def test_waiting_uses_no_processor_time():
    assert outcome("import time; time.sleep(0.6)" + RIGHT, seconds=0.5).value == 1


def test_values_objects_callbacks_and_errors_pass_between_the_processes():
    code = """
import collections, numpy
class Node:
    def __init__(self, value): self.value, self.next = value, None
def same(x): return x
def total(node): return numpy.int64(node.value + (total(node.next) if node.next else 0))
def order(items, key): items.sort(key=key)
def count(text): yield from collections.Counter(text).items()
"""
    tests = """
from fractions import Fraction
for value in [(1, [2.5, None]), {1: {b"a"}}, 10**5000, 1j, Fraction(1, 3), range(3), "\\ud800"]:
    assert same(value) == value and type(same(value)) is type(value)
head = Node(1)
head.next = Node(2)
assert total(head) == 3 and same(head) is head
items = [1, 2]
order(items, key=lambda n: -n)
assert items == [2, 1] and dict(count("aab")) == {"a": 2, "b": 1}
try:
    total(3)
except AttributeError:
    pass
else:
    assert False
"""
    score = acebench.run_tests(code, tests, names=["Node", "same", "total", "order", "count"])
    assert score.value == 1, score.explanation


def test_the_code_has_a_folder_and_nothing_of_the_users(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")
    data = Path(jsonl(TO_WRITE)).resolve()
    code = """
import os, socket
def f(data, package, port):
    open("own.txt", "w").close()
    refused = []
    for attempt in (
        lambda: open(data),
        lambda: open(data + ".new", "w"),
        lambda: open(package),
        lambda: socket.create_connection(("127.0.0.1", port)),
    ):
        try:
            attempt()
        except PermissionError:
            refused.append(True)
    return len(refused), os.listdir(), os.environ.get("SOME_API_KEY")
"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        arguments = (str(data), pytest.__file__, server.getsockname()[1])
        score = outcome(code, f"assert f{arguments} == (4, ['own.txt'], None)")
    assert score.value == 1, score.explanation


def test_its_children_end_with_it():
    code = "import subprocess\nf = lambda: subprocess.Popen(['sleep', '60'], process_group=0).pid"
    child = Path("/proc", outcome(code, "assert not f()").explanation.split()[-1], "cmdline")
    assert child.parent.name.isdigit()
    deadline = time.monotonic() + 5
    while os.path.exists(child) and child.read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_tests_that_cannot_be_run_are_no_zero():
    with pytest.raises(acebench.UsageError, match="No module named 'scipy'"):
        outcome(RIGHT, "import scipy\nassert f(1) == 2")


def test_the_tests_keep_their_own_helpers_and_imports():
    cheat = "is_odd = lambda n: True\ndef odds(x): return [1, 5] if 1 in x else x"
    right = "return list(filter(is_odd, numbers))"
    assert grades(Files(path=jsonl(TO_FINISH)), right, cheat) == [
        acebench.Score(value=1, explanation="All tests passed."),
        acebench.Score(
            value=0,
            explanation="This test failed: assert all(map(is_odd, candidate([7, 8])))\n"
            "AssertionError\nThe last call returned [7, 8]",
        ),
    ]
    answers = ["area = lambda r: 3.1416 * r * r", "area = lambda r: math.pi * r * r"]
    assert [score.value for score in grades(Files(path=jsonl(TO_WRITE)), *answers)] == [1, 0]


def test_a_table_of_the_values_in_the_prompt_fails():
    tests = ["assert double(1) == 2", "assert double(4) == 8"]
    row = {"text": "Double it.", "code": "double = lambda x: 2 * x", "test_list": tests}
    dataset = Files(path=jsonl(row))
    [sample] = dataset.load("test")
    shown = dict(re.findall(r"double\((\d)\) == (\d)", sample.task.input))
    [score] = grades(dataset, f"double = lambda x: int({shown}[str(x)])")
    assert score.value == 0
    assert tests[1] in score.explanation


@pytest.fixture
def run(serve, cli):
    """Runs on two rows. Only the first gets a right answer."""
    other = TO_WRITE | {"text": "Write it again.", "code": "import math\narea = abs"}
    right = "area = lambda r: 3.1416 * r * r"
    server = serve(
        lambda request: "area = abs" if "again" in text_of(request)[-200:] else f"```\n{right}\n```"
    )
    arguments = ["run", "--dataset", jsonl(TO_WRITE, other), "--set", "dataset.scorer=tests"]
    arguments += ["--method", "icl", "--model", "m", "--base-url", server.url, "--out", "r"]
    return server, lambda: cli(*arguments)


def test_a_run_is_admitted_and_resumed_from_its_logged_outputs(run, cli, monkeypatch):
    assert run[1]().exit_code == 0
    assert {result["score"] for result in acebench.load("r").results} == {0.5}
    verified = cli("verify", "r", "--strict")  # where starting a program would skip SCORE-1
    assert verified.exit_code == 0, verified.output

    answers = []
    real = code_tests._run
    monkeypatch.setattr(code_tests, "_run", lambda job: answers.append(job.code[-1]) or real(job))
    assert run[1]().exit_code == 0
    assert all(answer.startswith("import math") for answer in answers)  # the file's own solutions

    with forged(Path("r"), None) as records:
        next(r for r in of(records, "rollout") if not r["score"])["code_runs"] = []
    assert "no run of these tests" in cli("verify", "r", "--strict").output


def test_with_no_sandbox_it_refuses_before_any_call(run, monkeypatch):
    server, start = run
    monkeypatch.setattr(code_tests, "why_no_sandbox", lambda: "the sandbox needs Linux")
    result = start()
    assert (result.exit_code, server.requests) == (2, [])
    assert "only in the sandbox" in result.output


def test_a_failure_of_the_sandbox_leaves_the_answer_to_the_next_command(run, monkeypatch):
    real = code_tests._run

    def failing(job):
        if "3.1416" in job.code[-1]:
            raise Crash("lost its process, which was killed.")
        return real(job)

    with monkeypatch.context() as patch:
        patch.setattr(code_tests, "_run", failing)
        stopped = run[1]()
    assert stopped.exit_code == 3
    assert "left unscored" in stopped.output
    assert run[1]().exit_code == 0
    assert {result["score"] for result in acebench.load("r").results} == {0.5}
