"""Scripted models that play the gold actions of BFCL and ScienceWorld."""

import ast
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from unittest import mock

from acebench.models.server_checks import PLAIN
from acebench_datasets.bfcl import wheel
from loopback import tool_call

REPEATABLE_JAVA = "-XX:+UnlockExperimentalVMOptions -XX:hashCode=2 -Xmx512m"


def bfcl_entries():
    return wheel.read_entries(wheel.FILES.fetch(wheel.NAME))


def as_call(entry, text):
    """A gold call's name and arguments. BFCL writes it as Python."""
    call = ast.parse(text.strip(), mode="eval").body
    tools = {tool["function"]["name"]: tool["function"] for tool in entry.tools}
    names = tools[call.func.id]["parameters"]["properties"]
    given = [*zip(names, call.args, strict=False), *((k.arg, k.value) for k in call.keywords)]
    return call.func.id, {name: ast.literal_eval(value) for name, value in given}


def bfcl_model(entries, edit=lambda entry: entry.gold):
    """One call a reply, and then words for the user."""

    def reply(request):
        messages = request["messages"]
        if messages[0]["content"] == PLAIN.messages[0]["content"]:  # a health check
            return "OK"
        asked = [at for at, message in enumerate(messages) if message["role"] == "user"]
        requests = [messages[at]["content"] for at in asked]
        entry = next(
            entry
            for entry in entries
            if entry.requests[: len(requests)] == requests and entry.tools == request["tools"]
        )
        made = sum(message["role"] == "tool" for message in messages[asked[-1] :])
        left = edit(entry)[len(asked) - 1][made:]
        if not left:
            return "Done."
        return {"tool_calls": [tool_call(*as_call(entry, left[0]), id=f"c{len(messages)}")]}

    return reply


@contextlib.contextmanager
def official_scienceworld():
    from scienceworld import ScienceWorldEnv

    with mock.patch.dict(os.environ, JAVA_TOOL_OPTIONS=REPEATABLE_JAVA):
        simulator = ScienceWorldEnv("", envStepLimit=1000)
    with contextlib.closing(simulator):
        yield simulator


def scienceworld_paths(samples):
    """By sample, from the package's own wrapper."""
    paths = {}
    with official_scienceworld() as simulator:
        for sample in samples:
            world = sample.hidden["world"]
            simulator.load(world["type"], world["variation"], "easy", generateGoldPath=True)
            paths[sample] = simulator.get_gold_action_sequence()
    return paths


def scienceworld_model(paths):
    by_input = {sample.task.input: path for sample, path in paths.items()}
    assert len(by_input) == len(paths)

    def reply(request):
        _, task, *rest = request["messages"]
        return f"Thought: next.\nAction: {by_input[task['content']][len(rest) // 2]}"

    return reply


def descendants(pid):
    listed = subprocess.check_output(["ps", "-e", "-o", "pid=,ppid="], text=True)
    parents = dict(map(int, line.split()) for line in listed.splitlines())
    found = {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def killed_and_resumed(server, flags, *, after):
    """The baseline's result at 16 attempts at once. No process may outlive the kill."""
    command = [sys.executable, "-m", "acebench", "run", "--method=baseline", "--json", *flags]
    command += ["--model=m", f"--base-url={server.url}", "--concurrency=16", "--out=run"]
    with subprocess.Popen(command) as harness:
        wait_until(lambda: len(server.requests) >= after or harness.poll() is not None)
        workers = descendants(harness.pid)
        harness.kill()
    assert (harness.returncode, len(workers) > 8) == (-signal.SIGKILL, True)
    wait_until(lambda: not any(map(is_running, workers)), seconds=30)
    (row,) = json.loads(subprocess.check_output(command))["results"]
    return row
