"""`acebench.run_tests`: the harness's side of running an answer's code against tests."""

import contextlib
import glob
import importlib.util
import os
import threading
from collections.abc import Sequence

import attrs

from acebench.canonical import converter, digest, dumps
from acebench.contracts import Observation, Score
from acebench.errors import Crash, Stopped, UsageError
from acebench.execution.environments import Environment, Needs, environment_for
from acebench.execution.grants import least_system_files, strict_grants
from acebench.execution.process import Processes
from acebench.execution.sandbox import harmless_variables, why_no_sandbox
from acebench.protocol.code_runs import outcome_of
from acebench.worker.code_tests import CodeTestServer, Job, Outcome
from acebench.worker.launcher import Entry

_TRIES = 3
_SPARE_SECONDS = 120  # beyond the wall limit, after which the sandbox itself has hung
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# One run for each core, so that runs do not use up each other's wall limit.
_CORES = threading.Semaphore(
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
)


def run_tests(
    code: str | Sequence[str],
    tests: str,
    *,
    names: Sequence[str],
    setup: str = "",
    seconds: float = 10.0,
    wall_seconds: float = 120.0,
    memory_mb: int = 1024,
    output_mb: int = 16,
) -> Score:
    """Run a model's Python against tests in the sandbox, and return 1 or 0 with a short report.

    `code` is one source text, or several to run in turn. Another process runs `setup`, is given
    the `names` that the code defines, and runs `tests`, which pass if they raise nothing. The
    limits are those of [the scorer `tests`](scorers.md#how-tests-runs-code).

    Call it from the thread that calls `score`. Its result is then logged, and `verify` takes that
    and runs no code. It raises `UsageError` if there is no sandbox or the tests cannot be run,
    and `Stopped` if the sandbox fails.

    ```python
    class Doubles:
        def score(self, sample, answer):
            return acebench.run_tests(answer, "assert double(2) == 4", names=["double"])
    ```
    """
    job = Job(
        code=(code,) if isinstance(code, str) else tuple(code),
        names=tuple(names),
        setup=setup,
        tests=tests,
        seconds=float(seconds),
        wall_seconds=float(wall_seconds),
        memory_mb=memory_mb,
        output_mb=output_mb,
    )
    seen = outcome_of(digest(dumps(job)), lambda: _observed(job))
    return Score(value=seen.done, explanation=seen.text)


def _observed(job: Job) -> Observation:
    if reason := why_no_sandbox():
        raise UsageError(
            f"A model's code is run only in the sandbox, and there is none here: {reason}. "
            "Use Linux 6.7 or later, with Landlock and libseccomp."
        )
    with _CORES:
        outcome = _tried(job)
    if outcome.status == "unfit":
        raise UsageError(
            f"The tests of {', '.join(job.names)} cannot be run: {outcome.report}. Tests may use "
            "the standard library and numpy. Change that row, or leave it out."
        )
    return Observation(text=outcome.report, done=outcome.status == "passed")


def _tried(job: Job) -> Outcome:
    """The system may kill any process when memory is short. If it always does, that is no luck."""
    for _ in range(_TRIES - 1):
        with contextlib.suppress(Crash):
            if (outcome := _run(job)).status != "killed":
                return outcome
    try:
        return _run(job)
    except Crash as crash:
        cause = crash.cause or f"it {crash.story.splitlines()[0]}"
        raise Stopped(
            f"The sandbox failed while testing an answer, which is left unscored: "
            f"{cause.removesuffix('.')}. The same command tries again."
        ) from None


def _run(job: Job) -> Outcome:
    room = _Room(timeout=job.wall_seconds + _SPARE_SECONDS)
    with Processes() as processes:
        process = processes.start(CodeTestServer, room)
        return converter.structure(process.call("run", job), Outcome)


@attrs.frozen(kw_only=True)
class _Room:
    """An empty folder, the standard library and numpy. Other packages may hold a dataset."""

    timeout: float

    def environment(self) -> Environment:
        return environment_for(Needs())

    def furnish(self, root: str, environment: Environment) -> Entry:
        work = os.path.join(root, "work")
        packages = os.path.join(root, "packages")
        os.mkdir(work)
        os.mkdir(packages)
        numpy = _numpy_folders()
        os.symlink(numpy[0], os.path.join(packages, "numpy"))

        system = least_system_files()
        sites = {
            os.path.realpath(folder)
            for library in (*environment.home, *system)
            for folder in glob.glob(os.path.join(glob.escape(library), "python*", "*-packages"))
        }
        readable = [*system, *environment.home, *environment.supplied, *numpy]
        standard = [path for path in environment.installed if path not in sites]

        variables = harmless_variables() | dict.fromkeys(_THREAD_COUNTS, "1")
        variables |= dict.fromkeys(["HOME", "PWD", "TMPDIR"], work)
        return Entry(
            folder=work,
            variables=variables,
            path=(*standard, packages),
            grants=strict_grants(root, readable, sites),
            confined=True,
        )


def _numpy_folders() -> list[str]:
    """The package, and the libraries that its wheel brings."""
    spec = importlib.util.find_spec("numpy")
    assert spec and spec.origin
    package = os.path.dirname(os.path.realpath(spec.origin))
    return [package, f"{package}.libs"]
