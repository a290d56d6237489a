"""What a command says about its plugins' processes, and where a pack keeps a plugin's files."""

import os
from collections.abc import Iterable
from typing import Self

import attrs

from acebench.errors import UsageError
from acebench.keys import ENDPOINT_VARIABLES

PLUGIN_TIMEOUT = 600.0


@attrs.frozen(kw_only=True)
class Packed:
    """A plugin file from a pack, which lies unpacked in `folder`. Nothing outside is its input.

    `work` stands in for its author's working folder, and `path` has the folders that it imports
    from. Its `requirements` are `locked` if it ran in an environment of its own.
    """

    entry: str
    folder: str
    work: str
    path: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    locked: bool = False

    def __fspath__(self) -> str:
        return self.entry


@attrs.frozen(kw_only=True)
class SandboxOptions:
    """`--python`, `--pass-env` and `--plugin-timeout`.

    `submitted` is a folder that is being verified, from which nothing is imported.
    """

    python: str | None = None
    pass_env: tuple[str, ...] = ()
    timeout: float = PLUGIN_TIMEOUT
    submitted: str | None = None
    packed: Packed | None = None

    @classmethod
    def of(cls, python: object, pass_env: str | Iterable[str], timeout: float | None) -> Self:
        """From a command's arguments."""
        return cls(
            python=None if python is None else str(python),
            pass_env=(pass_env,) if isinstance(pass_env, str) else tuple(pass_env),
            timeout=PLUGIN_TIMEOUT if timeout is None else timeout,
        )

    def __attrs_post_init__(self) -> None:
        if not self.timeout > 0:
            raise UsageError("--plugin-timeout must be a number of seconds above 0.")
        for name in self.pass_env:
            if not name.isidentifier():  # it is not repeated, since it may hold a value
                raise UsageError("--pass-env takes a variable's name alone, once for each.")
            if name in ENDPOINT_VARIABLES:
                raise UsageError(
                    f"--pass-env cannot pass {name}. A plugin's clients are led to the gateway, "
                    "which calls the run's model."
                )
            if name not in os.environ:
                raise UsageError("--pass-env names a variable that is not set. Export it first.")
