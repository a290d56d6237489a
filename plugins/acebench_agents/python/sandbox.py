"""Running model-written Python in pydantic-monty, whose interpreter is a process of its own."""

import datetime
import sys
import sysconfig
from typing import NamedTuple

import attrs

import acebench
from acebench_agents.history import clip

NO_OUTPUT = "(Nothing was printed.)"
CRASHED = "The interpreter crashed."
TOO_SLOW = "TimeoutError: the program ran for too long."
TOO_BIG = "MemoryError: the program used too much memory, or printed too much."
PRINT_BYTES = 1_000_000  # the most that the harness holds of one program's output
WALL_CLOCK_FACTOR = 10  # on a busy machine, a program may take this many times its limit
TODAY = datetime.datetime(2026, 1, 1)
_LIMITS: dict[type, str] = {TimeoutError: TOO_SLOW, MemoryError: TOO_BIG}

# The interpreter is found through these. In Python 3.11, two threads cannot load them at once.
sysconfig.get_config_vars()


class _Result(NamedTuple):
    printed: str
    error: str = ""
    bad_syntax: bool = False


@attrs.frozen(kw_only=True)
class Sandbox:
    """Each step is one program in a new interpreter, which is given no file, function or module.

    Its output holds no time, byte count or unseeded number. So a resume gets the same output
    again, and can reuse the replies of an unfinished attempt.
    """

    seconds: float
    memory_mb: int
    output_chars: int

    def step(self, action: str) -> acebench.Observation:
        """What the program printed, and then its error. Nothing that it does is raised here."""
        result = self._run(_printing_last_line(action))
        if result.bad_syntax:  # the last line may be no expression
            result = self._run(action)
        printed, error, _ = result
        if error in (TOO_SLOW, TOO_BIG):  # how far it got depends on the load
            printed = printed[: self.output_chars // 2]
        text = "\n".join(filter(None, [printed.rstrip(), error]))
        return acebench.Observation(text=clip(text, self.output_chars) or NO_OUTPUT)

    def _run(self, code: str) -> _Result:
        """A crash gets a second try, since it may come from outside, as with Ctrl-C."""
        result = self._run_once(code)
        return self._run_once(code) if result.error == CRASHED else result

    def _run_once(self, code: str) -> _Result:
        import pydantic_monty as monty

        printed = monty.CollectString(PRINT_BYTES)
        # A pool for each program, since in a shared one a slow program would hold up the others.
        pool = monty.Monty(
            max_processes=1,
            execution_clock="cpu" if sys.platform == "linux" else "wall",
            request_timeout=WALL_CLOCK_FACTOR * max(self.seconds, 1),
        )
        limits = monty.ResourceLimits(
            max_feed_duration_secs=self.seconds, max_memory=self.memory_mb * 1_000_000
        )
        policy = monty.OSPolicy(datetime=TODAY, sleep="zero", random_start={"seed": 0})
        with pool, pool.checkout(limits=limits, os_policy=policy) as session:
            try:
                # `feed_run` would build the program's last value, of any size, in this process.
                state = session.feed_start(code, print_callback=printed)
                while not isinstance(state, monty.MontyComplete):
                    state = state.resume_auto()  # which refuses whatever the program asked for
            except monty.MontySyntaxError as error:
                return _Result(printed.output, error.display(), bad_syntax=True)
            except monty.MontyRuntimeError as error:
                limit = _LIMITS.get(type(error.exception()))
                return _Result(printed.output, limit or error.display())
            except monty.MontyError as error:
                timed_out = isinstance(error, monty.MontyCrashedError) and error.timed_out
                return _Result(printed.output, TOO_SLOW if timed_out else CRASHED)
        return _Result(printed.output)


def _printing_last_line(code: str) -> str:
    """Models often end with a bare expression, as in a notebook, and expect to see its value."""
    before, newline, last = code.rpartition("\n")
    if last.startswith((" ", "\t", "#", "print(")) or not last:
        return code
    return f"{before}{newline}if (_ := (\n{last}\n)) is not None: print(repr(_))"
