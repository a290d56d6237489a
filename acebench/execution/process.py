"""Starting a process for a plugin, passing on what it prints, and reporting how it ended."""

import collections
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from acebench.errors import Crash, Stopped
from acebench.execution.channel import Channel, Closed, Serve
from acebench.execution.launcher import GRACE_SECONDS, kill_group
from acebench.execution.open_files import raise_limit
from acebench.loading.registry import PLUGIN_FOLDERS
from acebench.text import escape_controls

CAN_FORK = hasattr(os, "fork")
NO_FORK = "this system cannot fork a process (on Windows, run acebench in WSL)"

_ENDPOINT = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE")
_SHORTEST_KEY = 16  # a placeholder such as "lm-studio" may be part of PATH
_LINES_KEPT, _LINE_BYTES = 20, 1 << 16
_RELAY_SECONDS = 0.05


def real_key() -> str | None:
    """The user's API key, unless it is a mere placeholder."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    return key if len(key) >= _SHORTEST_KEY else None


def environment_without_key() -> dict[str, str]:
    """Also without any other variable that holds the key."""
    key = real_key()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _ENDPOINT and (key is None or key not in value)
    }


def _import_path() -> list[str]:
    """A process adds its own plugin's folder. Another's may have modules of the same names."""
    return [os.path.abspath(each) for each in sys.path if each not in PLUGIN_FOLDERS]


class Processes:
    """Starts processes, and ends any that are left on leaving its `with` block.

    All that are open at once share a launcher for each hash seed.
    """

    _launchers: dict[tuple[int, int], "_Launcher"] = {}
    _users = 0
    _lock = threading.Lock()

    def __init__(self) -> None:
        self._live: set[Process] = set()
        self._closed = False

    def __enter__(self) -> Self:
        with Processes._lock:
            Processes._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with Processes._lock:
            self._closed = True
        for process in list(self._live):
            process.kill()
        with Processes._lock:
            Processes._users -= 1
            while Processes._launchers and not Processes._users:
                Processes._launchers.popitem()[1].close()

    def start(
        self, serve: Serve = lambda *_: None, *, name: str | None = None, hash_seed: int = 0
    ) -> "Process":
        """What it prints is shown under its `name`. Without one, it is shown only after a crash."""
        with Processes._lock:
            if self._closed:
                raise Stopped("The run has ended.")
            key = os.getpid(), hash_seed  # a fork of this process needs a launcher of its own
            if key not in Processes._launchers or Processes._launchers[key].has_ended():
                Processes._launchers[key] = _Launcher(hash_seed)
            process = Process(Processes._launchers[key], serve, name, self._live)
            self._live.add(process)
        return process


class Process:
    """`scratch` is an empty folder that lasts as long as the process."""

    def __init__(
        self, launcher: "_Launcher", serve: Serve, name: str | None, live: set["Process"]
    ) -> None:
        self._launcher, self._name, self._live = launcher, name, live
        try:
            self.scratch = os.path.realpath(tempfile.mkdtemp(dir=launcher.scratch))
            ours, theirs = socket.socketpair()
            output, their_output = os.pipe()
            with theirs, open(their_output, "wb"):
                self._pid = launcher.ask(b"start", [theirs.fileno(), their_output])
        except OSError as error:
            raise Stopped(f"Cannot start a process for a plugin: {error}.") from None
        self._channel = Channel(ours, serve).start()
        self._last_lines: collections.deque[str] = collections.deque(maxlen=_LINES_KEPT)
        self._relay = threading.Thread(target=self._pass_on, args=[output], daemon=True)
        self._relay.start()
        self._ending = threading.Lock()
        self._how_it_ended: str | None = None

    def enter(
        self,
        service: type,
        *,
        folder: str | None = None,
        environment: Mapping[str, str] | None = None,
        untrusted: str | None = None,
    ) -> None:
        """Have a new `service(channel)` serve its calls. Nothing is imported from `untrusted`."""
        variables = environment_without_key() if environment is None else dict(environment)
        path = _import_path()
        if untrusted and not Path(sys.prefix).resolve().is_relative_to(untrusted):
            path = [each for each in path if not Path(each).resolve().is_relative_to(untrusted)]
        variables |= self._launcher.fixed
        name = f"{service.__module__}:{service.__name__}"
        self.call("enter", name, folder or os.getcwd(), variables, path)

    def call(self, name: str, *arguments: Any) -> Any:
        try:
            return self._channel.call(name, *arguments)
        except Closed:
            self.close()
            story = f"lost its process, which {self._how_it_ended}."
            raise Crash(story + self._last_output()) from None
        except Crash as crash:
            if crash.cause.startswith("SystemExit"):  # it may have printed why
                self._relay.join(_RELAY_SECONDS)
                raise Crash(crash.story + self._last_output(), crash.cause) from None
            raise

    def _last_output(self) -> str:
        is_unseen = self._last_lines and self._name is None
        return "\nIts last output:\n" + "\n".join(self._last_lines) if is_unseen else ""

    def close(self) -> None:
        """Give it a moment to exit by itself."""
        self._channel.close()
        self._relay.join(GRACE_SECONDS)
        self.kill()

    def kill(self) -> None:
        with self._ending:
            if self._how_it_ended is None:
                self._how_it_ended = self._end()
                self._channel.close()
                shutil.rmtree(self.scratch, ignore_errors=True)
                self._live.discard(self)

    def _end(self) -> str:
        try:
            code = self._launcher.ask(b"%d" % self._pid)
        except OSError:
            kill_group(self._pid)
            return "was killed"
        if code >= 0:
            return f"exited with code {code}"
        hint = " (as when memory runs out)" if -code == signal.SIGKILL else ""
        return f"was ended by signal {-code}, {signal.strsignal(-code)}{hint}"

    def _pass_on(self, output: int) -> None:
        with open(output, "rb") as pipe:
            while chunk := pipe.readline(_LINE_BYTES):
                shown = chunk.rstrip(b"\r\n").rpartition(b"\r")[2]  # a progress bar's last state
                line = escape_controls(shown.decode(errors="replace"))
                self._last_lines.append(line[:300])
                if self._name is not None:
                    with contextlib.suppress(OSError, ValueError):  # a closed terminal
                        sys.stderr.write(f"[{self._name}] {line}\n")
                        sys.stderr.flush()


class _Launcher:
    """The harness's end of `launcher.py`. `fixed` are the variables that its children keep."""

    def __init__(self, hash_seed: int) -> None:
        raise_limit()
        self.fixed = {"PYTHONHASHSEED": str(hash_seed), "TZ": "UTC"}
        self.scratch = tempfile.mkdtemp(prefix="acebench-")
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        # The working folder stays off its path, since it may be a submitted run.
        path = [each for each in _import_path() if os.path.realpath(each) != os.getcwd()]
        path.append(str(Path(__file__).parents[2]))
        command = [sys.executable, "-P", "-u", "-m", "acebench.execution.launcher"]
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno()), self.scratch],
                env=environment_without_key() | self.fixed | {"PYTHONPATH": os.pathsep.join(path)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the harness, which waits for paid calls
            )

    def ask(self, request: bytes, descriptors: Sequence[int] = ()) -> int:
        with self._lock:
            try:
                if descriptors:
                    socket.send_fds(self._control, [request], descriptors)
                else:
                    self._control.sendall(request)
                answer = self._control.recv(64)
            except KeyboardInterrupt:  # its answer would be taken for the next request's
                self._control.close()
                raise
        if not answer:
            raise OSError("the launcher has ended")
        return int(answer)

    def has_ended(self) -> bool:
        return self._control.fileno() < 0 or self._process.poll() is not None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        self._process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)
