"""What the harness must know of a plugin's class, as data, so that it need not import the class."""

import inspect
import os
import typing
from pathlib import Path
from typing import Any, Literal

import attrs

from acebench.canonical import plain
from acebench.hookspecs import Factory
from acebench.keys import hide_keys
from acebench.loading import fingerprint
from acebench.loading.options import REQUIRED, defaults_of, options_of
from acebench.loading.traits import is_stateful

Kind = Literal["method", "agent", "dataset", "scorer"]
KINDS: tuple[Kind, ...] = ("method", "agent", "dataset", "scorer")


@attrs.frozen(kw_only=True)
class Facts:
    """`definition` tells one class from another. `paths` are the options that take paths.

    `inputs` are the globs that it declares. A method's `code` digests its `code_files`.
    """

    summary: str
    definition: str
    defaults: dict[str, Any]
    required: tuple[str, ...]
    paths: tuple[str, ...]
    inputs: tuple[str, ...]
    stateful: bool
    takes_scorer: bool
    code: str = ""
    code_files: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Chosen:
    """A plugin's options as JSON, with keys hidden: those that were `given`, and `every` one.

    `code` digests the class of an agent or a dataset.
    """

    given: dict[str, Any]
    every: dict[str, Any]
    code: str = ""


def facts_of(factory: Factory, kind: Kind | None = None, *, first_party: bool = False) -> Facts:
    options = options_of(factory)
    facts = Facts(
        summary=inspect.cleandoc(factory.__doc__ or "").partition("\n")[0],
        definition=definition_of(factory),
        defaults=recorded(defaults_of(factory), are_defaults=True),
        required=tuple(name for name, option in options.items() if option.default is REQUIRED),
        paths=tuple(name for name, option in options.items() if _takes_paths(option.type)),
        inputs=globs_in(getattr(factory, "inputs", ())),
        stateful=is_stateful(factory),
        takes_scorer=hasattr(factory, "use_scorer"),
    )
    if kind != "method":
        return facts
    files = (
        fingerprint.first_party_files(factory) if first_party else fingerprint.code_files(factory)
    )
    # A script or a notebook also holds the call that runs it, which must be free to change.
    code = fingerprint.files_digest(files) if files else fingerprint.definition_digest(factory)
    return attrs.evolve(facts, code=code, code_files=tuple(map(str, files)))


def definition_of(factory: Factory) -> str:
    file = getattr(inspect.getmodule(factory), "__file__", None)
    return f"{os.path.realpath(file) if file else factory.__module__}:{factory.__qualname__}"


def recorded(options: dict[str, Any], *, are_defaults: bool = False) -> dict[str, Any]:
    """As JSON values, with keys hidden. A default may be anything, and then only its type shows."""
    values = {}
    for name, value in options.items():
        try:
            values[name] = plain(value)
        except TypeError:
            if not are_defaults:
                raise
            values[name] = f"<{type(value).__name__}>"
    return hide_keys(values)


def globs_in(inputs: object) -> tuple[str, ...]:
    """A member named `inputs` may mean something else to a class that a library defines."""
    items = inputs if isinstance(inputs, list | tuple) else [inputs]
    return tuple(os.fspath(item) for item in items if isinstance(item, str | Path))


def _takes_paths(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, os.PathLike):
        return True
    return any(map(_takes_paths, typing.get_args(annotation)))
