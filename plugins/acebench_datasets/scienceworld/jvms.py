"""A pool of workers with a JVM each. One takes seconds to start, and then plays many attempts."""

import contextlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import threading
from pathlib import Path

import acebench

RELEASE = "1.2.3"

_MOST = 16
_BYTES_EACH = 800 << 20  # four times what one takes
_GET_JAVA = (
    "Install Java 8 or later: `apt install default-jre-headless`, `brew install --cask temurin` or "
    "`conda install -c conda-forge openjdk`. It is looked for under JAVA_HOME, or else on PATH."
)


def package_folder() -> Path | None:
    spec = importlib.util.find_spec("scienceworld")
    return Path(spec.origin).parent if spec and spec.origin else None


class JVMs:
    """Hold one of the `places` for as long as you hold a worker."""

    def __init__(self) -> None:
        self._engine = acebench.Engine(Path(__file__).with_name("worker.py"))
        self._idle: list[acebench.Worker] = []
        self.places = threading.Semaphore(_how_many())
        self._lock = threading.Lock()
        self._programs: tuple[Path, Path, Path] | None = None

    def take(self) -> "acebench.Worker":
        """An idle worker that is still alive, or a new one."""
        while self._idle:
            with contextlib.suppress(IndexError, acebench.WorkerLost):
                worker = self._idle.pop()
                worker.call("ping")
                return worker
        with self._lock:
            self._programs = self._programs or _programs()
        java, *jars = self._programs
        worker = self._engine.start(readable=[java.parents[1], *jars], listens=True)
        worker.call("launch", *map(str, self._programs))
        return worker

    def give_back(self, worker: "acebench.Worker") -> None:
        self._idle.append(worker)

    def close(self) -> None:
        self._engine.close()


def _how_many() -> int:
    if not hasattr(os, "sysconf"):
        return 1
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):  # in a container, unless it has no limit
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(_MOST, memory // _BYTES_EACH))


def _programs() -> tuple[Path, Path, Path]:
    """Java, the simulator's jar, and py4j's. All that is missing is named at once."""
    folder, java = package_folder(), _java()
    problems = []
    if folder is None or importlib.metadata.version("scienceworld") != RELEASE:
        problems.append(
            f"ScienceWorld {RELEASE} is not installed. In acebench's clone, run `pip install \"."
            '[scienceworld]"`.'
        )
    if java is None:
        problems.append(f"ScienceWorld needs Java, and none runs here. {_GET_JAVA}")
    if problems or folder is None or java is None:
        raise acebench.UsageError("\n".join(problems))
    from py4j.java_gateway import find_jar_path

    return java, folder / "scienceworld.jar", Path(find_jar_path()).resolve()


def _java() -> Path | None:
    """The program itself, since `java` may be a link, a version manager's script or a stub."""
    home = os.environ.get("JAVA_HOME")
    program = (home and shutil.which(os.path.join(home, "bin", "java"))) or shutil.which("java")
    if not program:
        return None
    command = [program, "-XshowSettings:properties", "-version"]
    with contextlib.suppress(OSError):
        printed = subprocess.run(command, capture_output=True, text=True, errors="replace").stderr
        for line in printed.splitlines():
            name, _, value = line.strip().partition(" = ")
            if name == "java.home":
                return Path(value, "bin", "java")
    return None
