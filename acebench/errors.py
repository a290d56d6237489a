"""What can go wrong, and the exit code of each kind."""

import contextlib
import difflib
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

_MOST_NAMED = 20


class Error(Exception):
    """The base of acebench's errors. A command prints its message, with no traceback."""

    exit_code = 1
    """The command's exit code: 1, or 2 for `UsageError` and 3 for `Stopped`."""
    summary: Any = None
    """The results so far, if `acebench.run` had begun."""


class UsageError(Error):
    """A bad option, file or name. A plugin raises it with the cause and the remedy."""

    exit_code = 2


class MissingSplit(UsageError):
    """Raised by a dataset's `load` for a split that it lacks. It ends only a run that needs it."""


class OnlyBaseline(UsageError):
    """No method can run in this setting or at these feedback levels."""


class OutsideRules(OnlyBaseline):
    """The methods need more feedback than the dataset's own rules allow."""


class PluginError(Error):
    """A plugin has a bug. The message holds its traceback."""


class Stopped(Error):
    """The run ended early, as on Ctrl-C or at its budget. Run the same command to resume it."""

    exit_code = 3


class LeftOpen(Stopped):
    """The server keeps failing on the requests for these `tasks`. The rest of the run goes on."""

    def __init__(self, fault: str, *tasks: str) -> None:
        super().__init__(fault, *tasks)
        self.fault, self.tasks = fault, tasks

    def __str__(self) -> str:
        more = f" and {len(self.tasks) - _MOST_NAMED:,} more" * (len(self.tasks) > _MOST_NAMED)
        return (
            f"{self.fault} So these samples are still open: {', '.join(self.tasks[:_MOST_NAMED])}"
            f"{more}. The same command asks again. If the server never takes them, add --settle "
            "to count them as failed."
        )

    @classmethod
    def of_all(cls, errors: Sequence["LeftOpen"]) -> "LeftOpen":
        return cls(errors[0].fault, *dict.fromkeys(task for e in errors for task in e.tasks))


class Failure(Exception):
    """One model call or attempt failed, and repeating it would not help. The run goes on.

    A plugin may catch it. If it does not, the sample scores zero or the update is skipped, and the
    results count it by its `kind`:

    - `overflow`: the prompt is too long for the model.
    - `empty`: the reply has no text, as when reasoning used up the token limit.
    - `refused`: the server or the model refused the request.
    - `server`: the server kept failing on the request, and `--settle` was given.
    - `unusable`: the reply does not fit the JSON Schema.
    - `retry_limit`: an episode has no retries left.
    - `environment`: an environment or a workspace cannot go on.
    - `grader`: the answer could not be scored.
    """

    def __init__(self, kind: str, message: str = "") -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" if self.message else self.kind


class WorkerLost(Exception):
    """A worker of an `Engine` gave no result, and has been ended. `how` says why:

    - `raised`: its code raised an exception.
    - `hung`: it took too long.
    - `crashed`: its process ended by itself.
    - `killed`: its process was killed from outside, as when memory runs out.
    """

    def __init__(self, how: Literal["raised", "hung", "crashed", "killed"], message: str) -> None:
        super().__init__(message)
        self.how = how


class Halt(BaseException):
    """Carries an error out through plugin code, which may swallow any ordinary exception."""

    def __init__(self, error: Error) -> None:
        super().__init__(error)
        self.error = error


class Crash(Exception):
    """Plugin code raised an exception, or its process ended.

    `story` completes a sentence whose subject is the plugin. `cause` is the exception's last line,
    or is empty if the process ended.
    """

    def __init__(self, story: str, cause: str = "") -> None:
        super().__init__(story, cause)
        self.story, self.cause = story, cause

    def __str__(self) -> str:
        return f"It {self.story}"


class Hang(Crash):
    """A plugin's process was ended, since a call into it went on too long without the model."""


def as_crash(error: BaseException) -> Crash:
    """An exception from plugin code, with the plugin's part of the traceback."""
    if isinstance(error, Crash):
        return error
    report = traceback.TracebackException.from_exception(error)
    ours = (os.path.dirname(__file__) + os.sep, contextlib.__file__)
    frames = list(itertools.dropwhile(lambda frame: frame.filename.startswith(ours), report.stack))
    report.stack[:] = frames or report.stack[-1:]
    story = f"raised an exception.\n{''.join(report.format())}".strip()
    return Crash(story, f"{type(error).__name__}: {error}")


def no_embedder(who: str) -> UsageError:
    return UsageError(
        f"{who} needs an embedding model. Add --embedder NAME, such as "
        "--embedder local:sentence-transformers/all-MiniLM-L6-v2, or --embedder mock to "
        "try the wiring."
    )


def unknown(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")


@contextlib.contextmanager
def blame(who: str) -> Iterator[None]:
    """Turn whatever plugin code raises into an `Error`, with the plugin's part of the traceback."""
    try:
        yield
    except Halt as halt:
        raise halt.error from None
    except (Error, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        crash = as_crash(error)
        raise PluginError(f"{who} {crash.story}") from crash
