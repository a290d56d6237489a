"""Evaluate LLM systems that rewrite their own context. These names are the whole public API."""

import importlib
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
from acebench.errors import Error, Failure, MissingSplit, Stopped, UsageError, WorkerLost
from acebench.hookspecs import hookimpl
from acebench.rules import Violation

if TYPE_CHECKING:
    from acebench.api import check, compare, load, run, verify
    from acebench.execution.code_tests import run_tests
    from acebench.execution.engine import Engine, Worker

__all__ = [
    "Agent",
    "Attempt",
    "Completion",
    "Context",
    "Dataset",
    "Engine",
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
    "Worker",
    "WorkerLost",
    "Workspace",
    "check",
    "compare",
    "hookimpl",
    "load",
    "run",
    "run_tests",
    "verify",
]

_HOMES = {
    "Engine": "execution.engine",
    "Worker": "execution.engine",
    "run_tests": "execution.code_tests",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import the harness on first use, so that importing a plugin stays cheap."""
        if name not in __all__:
            raise AttributeError(f"module 'acebench' has no attribute {name!r}")
        return getattr(importlib.import_module(f"acebench.{_HOMES.get(name, 'api')}"), name)
