"""Starting a process for a plugin, passing on what it prints, and reporting how it ended."""

import collections
import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import attrs

from acebench.canonical import dumps
from acebench.errors import Crash, Error, Halt, Hang, Stopped
from acebench.execution.environments import Environment
from acebench.execution.open_files import raise_limit
from acebench.execution.sandbox import harmless_variables
from acebench.text import escape_controls
from acebench.worker.channel import Channel, Closed, Serve, Silent
from acebench.worker.launcher import ENTRY_FILE, GRACE_SECONDS, STACK_FILE, Entry, kill_group

_LINES_KEPT, _LINE_BYTES = 20, 1 << 16
_RELAY_SECONDS, _STACK_SECONDS = 0.05, 0.3
_FRAME = re.compile(r'  File "(.*)", line \d+ in .*')
_NOT_A_PLUGINS = re.compile(r"^<frozen|/supplied/acebench/|/lib(64)?/python[\d.]+/(?!.*-packages/)")


class Room(Protocol):
    """What a process is given, as by a `Sandbox`."""

    @property
    def timeout(self) -> float: ...

    def environment(self) -> Environment: ...

    def furnish(self, root: str, environment: Environment) -> Entry: ...


class Processes:
    """Starts processes, and ends any that are left on leaving its `with` block.

    All that are open at once share a launcher for each Python, hash seed and engine.
    """

    _launchers: dict[tuple[object, ...], "_Launcher"] = {}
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
        self,
        service: type,
        room: Room,
        serve: Serve = lambda *_: None,
        *,
        name: str | None = None,
        hash_seed: int = 0,
        engine: Sequence[str] = (),
    ) -> "Process":
        """A process whose calls a new `service` answers, and whose own calls go to `serve`.

        What it prints is shown under its `name`. Without one, it is shown only after a crash.
        It is forked from a launcher that has loaded the `engine`: a script, with its arguments.
        """
        environment = room.environment()
        with Processes._lock:
            if self._closed:
                raise Stopped("The run has ended.")
            # A fork of this process needs a launcher of its own.
            key = os.getpid(), environment.executable, hash_seed, *engine
            if key not in Processes._launchers or Processes._launchers[key].has_ended():
                Processes._launchers[key] = _Launcher(environment, hash_seed, engine)
            process = Process(Processes._launchers[key], name, self._live)
            process.begin(service, room, environment, serve)
            self._live.add(process)
        return process


class Process:
    """`root` is its private folder, which lasts as long as it does.

    It `was_killed` if it ended by SIGKILL, which is how the system frees memory.
    """

    def __init__(self, launcher: "_Launcher", name: str | None, live: set["Process"]) -> None:
        self._launcher, self._name, self._live = launcher, name, live
        self._last_lines: collections.deque[str] = collections.deque(maxlen=_LINES_KEPT)
        self._ending = threading.Lock()
        self._how_it_ended: str | None = None
        self._hang: Hang | None = None
        self.was_killed = False

    def begin(self, service: type, room: Room, environment: Environment, serve: Serve) -> None:
        self.environment = environment
        try:
            self._scratch = Path(tempfile.mkdtemp(dir=self._launcher.scratch)).resolve()
            self.root = str(self._scratch / "root")
            os.mkdir(self.root)
            entry = room.furnish(self.root, environment)
            self.entry = attrs.evolve(
                entry,
                variables=entry.variables | self._launcher.fixed,
                service=f"{service.__module__}:{service.__name__}",
            )
            (self._scratch / ENTRY_FILE).write_text(dumps(self.entry))
            ours, theirs = socket.socketpair()
            output, their_output = os.pipe()
            with theirs, open(their_output, "wb"):
                request = self._scratch.name.encode()
                self._pid = self._launcher.ask(request, [theirs.fileno(), their_output])
        except OSError as error:
            raise Stopped(f"Cannot start a process for a plugin: {error}.") from None
        self._channel = Channel(ours, serve, room.timeout).start()
        self._relay = threading.Thread(target=self._pass_on, args=[output], daemon=True)
        self._relay.start()

    def call(self, name: str, *arguments: Any) -> Any:
        try:
            return self._channel.call(name, *arguments)
        except Silent:
            raise self._end_hang() from None
        except Closed:
            self.close()
            story = f"lost its process, which {self._how_it_ended}."
            raise self._hang or Crash(story + self._last_output()) from None
        except Crash as crash:
            story = self.with_users_paths(crash.story)
            if crash.cause.startswith("SystemExit"):  # it may have printed why
                self._relay.join(_RELAY_SECONDS)
                story += self._last_output()
            raise Crash(story, self.with_users_paths(crash.cause)) from None
        except Error as error:
            raise type(error)(*map(self.with_users_paths, error.args)) from None
        except Halt as halt:
            cause = halt.error
            raise Halt(type(cause)(*map(self.with_users_paths, cause.args))) from None

    def set_timeout(self, seconds: float) -> None:
        self._channel.patience = seconds

    def with_users_paths(self, text: str) -> str:
        """The process knows the user's files by their copies."""
        return text.replace(self.root, "")

    def _end_hang(self) -> Hang:
        with self._ending:
            if self._hang is None and self._how_it_ended is None:
                os.kill(self._pid, signal.SIGUSR1)
                time.sleep(_STACK_SECONDS)
                stacks = (self._scratch / STACK_FILE).read_text(errors="replace")
                frames = self.with_users_paths("\n".join(_plugins_frames(stacks)))
                self._hang = Hang(
                    f"was ended after {self._channel.patience:g} s without a model call. "
                    "If it needs longer, raise --plugin-timeout. It hung here, innermost call "
                    f"first:\n{escape_controls(frames)}"
                )
        self.kill()
        return self._hang or Hang("hung.")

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
                shutil.rmtree(self._scratch, ignore_errors=True)
                self._live.discard(self)

    def _end(self) -> str:
        try:
            code = self._launcher.ask(b"%d" % self._pid)
        except OSError:
            kill_group(self._pid)
            self.was_killed = True
            return "was killed"
        if code >= 0:
            return f"exited with code {code}"
        self.was_killed = -code == signal.SIGKILL
        hint = " (as when memory runs out)" if self.was_killed else ""
        return f"was ended by signal {-code}, {signal.strsignal(-code)}{hint}"

    def _pass_on(self, output: int) -> None:
        with open(output, "rb") as pipe:
            while chunk := pipe.readline(_LINE_BYTES):
                shown = chunk.rstrip(b"\r\n").rpartition(b"\r")[2]  # a progress bar's last state
                line = escape_controls(self.with_users_paths(shown.decode(errors="replace")))
                self._last_lines.append(line[:300])
                if self._name is not None:
                    with contextlib.suppress(OSError, ValueError):  # a closed terminal
                        sys.stderr.write(f"[{self._name}] {line}\n")
                        sys.stderr.flush()


def _plugins_frames(stacks: str) -> list[str]:
    """From faulthandler's dump, the lines that are in neither acebench nor the standard library."""
    return [frame[0] for frame in _FRAME.finditer(stacks) if not _NOT_A_PLUGINS.search(frame[1])]


class _Launcher:
    """The harness's end of `launcher.py`. `fixed` are the variables that its children keep."""

    def __init__(self, environment: Environment, hash_seed: int, engine: Sequence[str]) -> None:
        raise_limit()
        self.fixed = {"PYTHONHASHSEED": str(hash_seed), "TZ": "UTC"}
        self.scratch = tempfile.mkdtemp(prefix="acebench-")
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        supplied = Path(self.scratch, "supplied")
        supplied.mkdir()
        for module in environment.supplied:
            (supplied / os.path.basename(module)).symlink_to(module)
        # Its children can read what it started with, so that holds nothing of the user's.
        variables = harmless_variables() | self.fixed | {"PYTHONPATH": str(supplied)}
        # The working folder stays off its path, since it may be a submitted run.
        command = [environment.executable, "-P", "-u", "-m", "acebench.worker.launcher"]
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno()), self.scratch, *engine],
                env=variables,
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
