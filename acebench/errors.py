"""What can go wrong, and the exit code of each kind."""

import contextlib
import difflib
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator
from typing import Any


class Error(Exception):
    """Shown to the user as a message. `summary` holds the results so far, if a run had begun."""

    exit_code = 1
    summary: Any = None


class UsageError(Error):
    """Bad usage or input. The message names the cause and the remedy."""

    exit_code = 2


class MissingSplit(UsageError):
    """A dataset has no such split. It reaches the user only if the run needs that split."""


class OnlyBaseline(UsageError):
    """No method can run in this setting or at these feedback levels."""


class PluginError(Error):
    """A plugin has a bug. The message holds its traceback."""


class Stopped(Error):
    """The run ended early, and the same command resumes it."""

    exit_code = 3


class Failure(Exception):
    """One call or attempt failed, and repeating it would not help. The run goes on.

    Left uncaught, it makes a prediction score zero or skips an update; both are counted by `kind`:
    `overflow`, `empty`, `refused`, `unusable`, `retry_limit`, `environment` or `grader`.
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
    """A plugin's own process failed. `story` completes a sentence whose subject is the plugin.

    `cause` is the exception's last line, or is empty if the process itself ended.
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
