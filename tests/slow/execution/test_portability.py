"""Other systems, simulated: Windows, which cannot fork, and the limits of macOS."""

import resource
import subprocess
import sys

import written
from acebench.execution import open_files

# Libraries that choose by `sys.platform` are imported first, since that still names this system.
WITHOUT_UNIX = """
import os, signal, socket, sys
import asyncio, filelock
for name in ("fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[name] = None
for name in ("fork", "getuid", "killpg", "register_at_fork", "setpgid"):
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL, socket.recv_fds, socket.send_fds
from acebench.cli import main
main()
"""
RUN = ["run", *written.FLAGS, "--model=mock", "--limit=1", "--feedback=label"]


def without_unix(*arguments):
    """The exit code, and all that was printed."""
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_UNIX, *arguments], capture_output=True, text=True
    )
    printed = done.stdout + done.stderr
    assert "Traceback" not in printed
    return done.returncode, printed


def test_without_fork_help_works():
    code, printed = without_unix("--help")
    assert (code, "Usage:" in printed) == (0, True)


def test_without_fork_a_method_that_needs_a_process_is_refused_before_any_call(serve):
    written.write(members="stateful = True")
    server = serve(lambda request: "x")
    code, printed = without_unix(*RUN, "--model=m", f"--base-url={server.url}")
    assert (code, server.requests) == (2, [])
    assert printed.splitlines()[-1] == (
        "Error: 'mine' needs a process of its own, but this system cannot fork a process "
        "(on Windows, run acebench in WSL)."
    )


def test_without_fork_each_command_does_what_it_can_and_names_the_remedy():
    written.write()
    check = ["check", "mine", "--plugin=mine.py", "--rule=ORDER-1"]
    for command in (RUN, check, ["verify", "run", "--plugin=mine.py"]):
        code, printed = without_unix(*command)
        assert (code, "WSL" in printed) == (0, True), printed


def test_the_limit_on_open_files_rises_as_far_as_macos_allows(monkeypatch):
    def setrlimit(_, limits):
        if limits[0] > 10_240:
            raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", setrlimit)
    assert open_files.raise_limit() == 10_240
