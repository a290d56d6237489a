"""Which files a method is made of, so that an edit to any of them gives it new cells."""

import inspect
import re
import types
from pathlib import Path
from typing import Any

from acebench.canonical import digest
from acebench.hookspecs import Factory

_SUFFIXES = (".py", ".txt", ".md", ".jinja")


def code_digest(factory: Factory) -> str:
    module = inspect.getmodule(factory)
    if module is None or module.__name__ == "__main__" or not getattr(module, "__file__", None):
        # A script or a notebook also holds the call that runs it, which must be free to change.
        members = (factory, *vars(factory).values())
        return digest(repr([_essence(m.__code__) for m in members if inspect.isfunction(m)]))
    path = Path(inspect.getfile(module))
    if module.__package__:
        top = path.parents[module.__package__.count(".")]
        files = sorted(each for each in top.rglob("*") if each.suffix in _SUFFIXES)
    else:
        files = with_neighbours(path)
    return digest(repr([each.read_bytes().splitlines() for each in files]))


def with_neighbours(path: Path) -> list[Path]:
    """A lone module, the modules beside it that it imports, and the text files that it names."""
    found = [path]
    for each in found:  # it grows as it is read
        if each.suffix == ".py":
            source = each.read_text(encoding="utf-8", errors="replace")
            names = [f"{name}.py" for name in re.findall(r"(?m)^\s*(?:from|import) (\w+)", source)]
            names += re.findall(r"""["']((?:[\w-]+/)*[\w-]+\.(?:txt|md|jinja))["']""", source)
            for name in names:
                for near in (path.parent / name, path.parent / "prompts" / name):
                    if near not in found and near.is_file():
                        found.append(near)
    return found


def _essence(value: Any) -> Any:
    """What a piece of code does, apart from where it was compiled."""
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, [_essence(each) for each in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
