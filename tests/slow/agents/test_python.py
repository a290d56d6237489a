import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pydantic_monty
import pytest

import acebench
from acebench.runlog.reader import Run
from acebench.runlog.records import Rollout
from acebench_agents.direct import Direct
from acebench_agents.python import LAST_TURN, Python
from acebench_agents.python.sandbox import CRASHED, NO_OUTPUT, TOO_BIG, TOO_SLOW
from manual import saved_as
from tamperings import forged, scored

TASK = acebench.Task(id="t", input="6*7?", instructions="Multiply.")
ENDLESS = "while True: pass"


def block(code):
    return f"```python\n{code}\n```"


def output(code, **options):
    with Python(**options).workspace() as workspace:
        return workspace.step(code).text


class Script:
    """A model that gives its replies in turn, then repeats the last; and a workspace."""

    def __init__(self, *replies):
        self.replies, self.requests, self.actions = replies, [], []

    def ask(self, messages, role):
        self.requests.append(messages)
        return self.replies[min(len(self.requests), len(self.replies)) - 1]

    def step(self, action):
        self.actions.append(action)
        return acebench.Observation(text=f"output {len(self.actions)}")

    def play(self, context=None, **options):
        return Python(**options).solve(TASK, context or acebench.Context(), self, self.step)


def test_code_runs_before_a_premature_answer_and_the_trace_keeps_it():
    script = Script(f"Let me see.\n{block('6*7')}\n<answer>41</answer>", "So <answer>42</answer>")
    attempt = script.play()
    assert (script.actions, attempt.answer) == (["6*7"], "42")
    assert script.requests[1][-2:] == [
        {"role": "assistant", "content": f"Let me see.\n{block('6*7')}"},
        {"role": "user", "content": "Output:\n```\noutput 1\n```"},
    ]
    assert attempt.trace == (
        f"Step 1:\nLet me see.\n{block('6*7')}\n\nOutput:\noutput 1\n\nSo <answer>42</answer>"
    )


@pytest.mark.parametrize(
    "reply",
    [
        " 42\n",
        "<answer>41</answer> or <answer>42</answer>",
        "```\n6 * 7\n```\n<answer>42</answer>",
        f"<answer>\n{block('6 * 7')}\n</answer>",
    ],
)
def test_a_reply_with_nothing_to_run_is_read_as_direct_reads_it(reply):
    script = Script(reply)
    assert script.play() == Direct().solve(TASK, acebench.Context(), Script(reply))
    assert not script.actions


def test_the_context_is_shown_as_direct_shows_it():
    context = acebench.Context(text="{Carry}", examples=[acebench.Example(input="1*1", answer="1")])
    ours, theirs = Script("42"), Script("42")
    ours.play(context, seconds=7)
    Direct().solve(TASK, context, theirs)
    (system, *rest), (plain, *expected) = ours.requests[0], theirs.requests[0]
    assert rest == expected
    assert system["content"].endswith(f"\n\n{plain['content']}")
    assert "7 seconds" in system["content"]


def test_the_model_is_told_when_its_turns_are_over():
    script = Script(block("1"))
    script.play(turns=2)
    assert script.actions == ["1", "1"]
    assert [r[-1]["content"].endswith(LAST_TURN) for r in script.requests] == [False, False, True]


def test_code_that_is_quoted_again_beside_the_answer_is_not_run_again():
    script = Script(block("6*7"), f"{block('6*7')}\nThat gave <answer>42</answer>")
    assert (script.play().answer, script.actions) == ("42", ["6*7"])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print(6 * 7)", "42"),
        ("x = 6\nprint(x)\nx * 7, 'a'  # both", "6\n(42, 'a')"),
        ("print(1)\nx = 2", "1"),
        ("x = max(1,\n2)", NO_OUTPUT),
        ("x = 1\nreturn [x]", NO_OUTPUT),
        ("import time\ntime.sleep(1000)", NO_OUTPUT),
        ("print(1)\n1 / 0", r"1\nTraceback.*\nZeroDivisionError: division by zero"),
        ("def f(:", r"Traceback.*line 1\n.*SyntaxError.*"),
        ("'\ud800'", "SyntaxError.*"),
        ("raise SystemExit", "Traceback.*SystemExit"),
        ("import sympy", "Traceback.*No module named 'sympy'"),
        ("def f(): return f()\nf()", "Traceback.*RecursionError.*"),
        ("x = 'a' * 10**10", TOO_BIG),
        ("9**9**9", TOO_BIG),
    ],
)
def test_the_model_sees_the_output_or_the_error(code, expected):
    text = output(code)
    assert text == expected or re.fullmatch(expected, text, re.DOTALL)


def test_the_prompt_is_right_about_the_modules():
    script = Script("42")
    script.play()
    there, missing = (
        re.split(r", | and ", re.search(pattern, script.requests[0][0]["content"])[1])
        for pattern in (r"can import (.*)\.", "is no (.*) or any other package")
    )
    assert output(f"import {', '.join(there)}") == NO_OUTPUT
    assert all("No module named" in output(f"import {name}") for name in missing)


def test_a_program_starts_from_nothing_and_repeats_itself():
    code = "import random, time\nx = random.random(), time.time(), {'a', 'b', 'c'}\nx"
    with Python().workspace() as workspace:
        assert workspace.step(code).text == workspace.step(code).text != NO_OUTPUT
        assert "NameError" in workspace.step("x").text


def test_long_output_loses_its_middle():
    text = output("print('start' + 'x' * 5000 + 'end')", output_chars=100)
    assert re.fullmatch(r"startx{70}\n\[4908 characters not shown\]\nx{22}end", text)


@pytest.mark.parametrize(
    ("code", "options", "error"),
    [
        (ENDLESS, {"seconds": 0.02}, TOO_SLOW),
        (f"while True:\n try:\n  {ENDLESS}\n except BaseException: 0", {"seconds": 0.02}, TOO_SLOW),
        ("x = []\nwhile True: x.append('a' * 10**5 + str(len(x)))", {"memory_mb": 5}, TOO_BIG),
        ("while True: print('x' * 10**6)", {"seconds": 0.1, "output_chars": 200}, TOO_BIG),
    ],
)
def test_a_limit_stops_the_program_and_keeps_what_it_printed_first(code, options, error):
    text = output(f"print('first')\n{code}", **options)
    assert text.startswith("first\n") and text.endswith(error) and len(text) <= 200


def test_code_reaches_no_file_socket_or_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    (secret := tmp_path / "secret.py").write_text("print('hunter2')")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for code in [
            f"open({str(secret)!r}).read()",
            f"open({str(tmp_path / 'new')!r}, 'w').write('x')",
            f"from pathlib import Path\nPath({str(secret)!r}).unlink()",
            f"import os\nos.listdir({str(tmp_path)!r})",
            "import secret",
            "import os\nos.environ['SECRET']",
            "import os\nos.getenv('SECRET')",
            "import subprocess",
            f"import socket\nsocket.create_connection({listener.getsockname()})",
            f"import asyncio\nawait asyncio.open_connection(*{listener.getsockname()})",
        ]:
            text = output(code)
            assert text.startswith("Traceback") and "hunter2" not in text, code
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert list(tmp_path.iterdir()) == [secret]


@pytest.fixture
def interpreters(monkeypatch):
    """The process id of each interpreter, as it is given its program."""
    pids, feed = [], pydantic_monty.MontySession.feed_start

    def noted(session, *arguments, **keywords):
        pids.append(session.worker_pid)
        return feed(session, *arguments, **keywords)

    monkeypatch.setattr(pydantic_monty.MontySession, "feed_start", noted)
    return pids


def test_an_endless_loop_holds_up_no_other_thread_and_a_crash_is_only_an_output(interpreters):
    def started(count):
        deadline = time.monotonic() + 10
        while len(interpreters) < count and time.monotonic() < deadline:
            time.sleep(0.002)
        return interpreters[count - 1]

    with Python().workspace() as workspace, ThreadPoolExecutor() as pool:
        stuck = pool.submit(workspace.step, "while True:\n  pass")
        first = started(1)
        assert workspace.step("6 * 7").text == "42" and not stuck.done()
        os.kill(first, signal.SIGKILL)
        os.kill(started(3), signal.SIGKILL)  # it gets a second try
        assert stuck.result().text == CRASHED
        assert workspace.step("6 * 7").text == "42"


@pytest.mark.parametrize("option", ["turns=0", "seconds=0", "seconds=inf", "memory_mb=0"])
def test_a_senseless_limit_is_refused(cli, option):
    command = f"run --method icl --model mock --agent python --set agent.{option}"
    result = cli(*command.split())
    assert result.exit_code == 2 and option.partition("=")[0] in result.output


def calculator(request):
    """Runs the question as code, and answers with the last line of the output."""
    last = request["messages"][-1]["content"]
    if last.startswith("Output:"):
        return f"<answer>{last.splitlines()[-2]}</answer>"
    return block(last)


def arguments(server, folder):
    rows = {"6 * 7": 42, "2 ** 5": 32, ENDLESS: 1, "len('a' * 10**10)": 10**10}
    lines = [json.dumps({"question": code, "answer": str(value)}) for code, value in rows.items()]
    (folder / "sums.jsonl").write_text("\n".join(lines))
    return [
        *("run", "--method", "icl", "--agent", "python", "--model", "m"),
        *("--set", "agent.seconds=0.02", "--base-url", server.url),
        *("--dataset", str(folder / "sums.jsonl"), "--out", str(folder / "run")),
    ]


@pytest.fixture
def run(serve, cli, tmp_path):
    result = cli(*arguments(serve(calculator), tmp_path))
    assert result.exit_code == 0, result.output
    return tmp_path / "run"


def test_bad_code_costs_only_its_sample_and_the_run_is_admitted(run, cli):
    for log in Run(run).logs.values():
        found = {each.exchanges[0].text: each.score for each in log.of(Rollout)}
        assert found == {"42": 1, "32": 1, TOO_SLOW: 0, TOO_BIG: 0}
    shown = "".join(cli("show", run, "--step", step).output for step in range(1, 5))
    assert TOO_SLOW in shown and block("6 * 7") in shown
    result = cli("verify", "--strict", run)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    "edit",
    [
        lambda rollout: rollout.update(exchanges=None),
        lambda rollout: rollout["exchanges"].clear(),
        lambda rollout: rollout["exchanges"].append(rollout["exchanges"][0]),
        lambda rollout: rollout["exchanges"][0].update(action="print(42)"),
        lambda rollout: rollout["exchanges"][0].update(text="43"),
    ],
    ids=["no-list", "missing", "extra", "other-action", "other-output"],
)
def test_an_edited_exchange_fails(run, edit):
    with forged(run) as records:
        edit(scored(records)[1])
    failures = [each for each in acebench.verify(run).findings if each.status == "failed"]
    assert [each.rule for each in failures] == ["AGENT-1"]


def test_a_resume_after_a_kill_repeats_only_the_lost_call(serve, tmp_path):
    def reply(request):
        if len(server.requests) == 6:  # the third attempt has had one reply, and run its code
            first.kill()
            first.wait()
        return calculator(request)

    server = serve(reply)
    command = [sys.executable, "-m", "acebench"]
    resumable = [*command, *arguments(server, tmp_path), "--concurrency", "1"]
    first = subprocess.Popen(resumable)
    assert first.wait(60) == -signal.SIGKILL
    subprocess.run(resumable, check=True)
    assert len(server.requests) == 3 * 4 * 2 + 1  # cells, samples, calls
    no_interpreter = os.environ | {"MONTY_BIN": str(tmp_path / "missing")}
    subprocess.run([*command, "verify", "--strict", "run"], env=no_interpreter, check=True)


def test_the_agent_passes_its_check(cli):
    result = cli("check", "python")
    assert result.exit_code == 0, result.output


def test_the_manuals_workspace_is_opened_for_each_attempt_and_its_steps_are_logged(cli):
    noting = "print('opened')\n        return contextlib"
    Path("mine.py").write_text(
        saved_as("docs/guide/plugins.md", "counting.py").replace("return contextlib", noting)
    )
    command = "run --method baseline --agent counting --model mock --limit 3 --out run"
    result = cli(*command.split(), "--plugin", "mine.py")
    assert (result.exit_code, result.stderr.count("[agent] opened")) == (0, 3)
    (log,) = Run(Path("run")).logs.values()
    assert all(each.exchanges[0].text.endswith(" words") for each in log.of(Rollout))
    assert acebench.verify("run", plugin=["mine.py"]).ok
