"""Evaluate LLM systems that rewrite their own context. These names are the whole public API."""

from typing import TYPE_CHECKING, Any

from acebench.contracts import (
    Agent,
    Attempt,
    Completion,
    Context,
    Dataset,
    Environment,
    Episode,
    Example,
    Message,
    Method,
    Model,
    Observation,
    Sample,
    Score,
    Scorer,
    Step,
    Task,
    Toolbox,
    ToolCall,
    ToolUse,
    Trainer,
    Transition,
    Workspace,
)
from acebench.downloads import PinnedFiles
from acebench.errors import Error, Failure, MissingSplit, Stopped, UsageError
from acebench.hookspecs import hookimpl
from acebench.rules import Violation

if TYPE_CHECKING:
    from acebench.api import check, compare, load, run, verify
    from acebench.execution.code_tests import run_tests

__all__ = [
    "Agent",
    "Attempt",
    "Completion",
    "Context",
    "Dataset",
    "Environment",
    "Episode",
    "Error",
    "Example",
    "Failure",
    "Message",
    "Method",
    "MissingSplit",
    "Model",
    "Observation",
    "PinnedFiles",
    "Sample",
    "Score",
    "Scorer",
    "Step",
    "Stopped",
    "Task",
    "ToolCall",
    "ToolUse",
    "Toolbox",
    "Trainer",
    "Transition",
    "UsageError",
    "Violation",
    "Workspace",
    "check",
    "compare",
    "hookimpl",
    "load",
    "run",
    "run_tests",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import the harness on first use, so that importing a plugin stays cheap."""
        if name not in __all__:
            raise AttributeError(f"module 'acebench' has no attribute {name!r}")
        if name == "run_tests":
            from acebench.execution.code_tests import run_tests

            return run_tests
        from acebench import api

        return getattr(api, name)
