"""What can go wrong, and the exit code of each kind."""

import contextlib
import difflib
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator
from typing import Any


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


class PluginError(Error):
    """A plugin has a bug. The message holds its traceback."""


class Stopped(Error):
    """The run ended early, as on Ctrl-C or at its budget. Run the same command to resume it."""

    exit_code = 3


class Failure(Exception):
    """One model call or attempt failed, and repeating it would not help. The run goes on.

    A plugin may catch it. If it does not, the sample scores zero or the update is skipped, and the
    results count it by its `kind`:

    - `overflow`: the prompt is too long for the model.
    - `empty`: the reply has no text.
    - `refused`: the server or the model refused the request.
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
        "--embedder local:sentence-transformers/all-MiniLM-L6-v2."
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
