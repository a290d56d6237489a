"""What a plugin is made of, so that an edit to any of it is noticed."""

import ast
import contextlib
import functools
import inspect
import os
import re
import sys
import threading
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acebench.canonical import digest

CODE_SUFFIXES = (".py", ".txt", ".md", ".jinja", ".jinja2", ".j2", ".yaml", ".yml", ".toml")
_TEXT_FILE = re.compile(r"(?:[\w-]+/)*[\w-]+\.\w+")
# attrs gives a class the first from Python 3.13, and Python itself gives the second from 3.14.
_ONLY_IN_NEWER_PYTHONS = ("__replace__", "__annotate_func__")
# Before Python 3.11.8, two threads inside ast.parse can raise SystemError.
_PARSING = threading.Lock()


def code_files(factory: Any) -> list[Path]:
    """The top-level package that defines it, or else its module and the neighbours, if any."""
    module = inspect.getmodule(factory)
    if module is None or module.__name__ == "__main__" or not getattr(module, "__file__", None):
        return []
    path = Path(inspect.getfile(module))
    if module.__package__:
        return package_files(path.parents[module.__package__.count(".")])
    return with_neighbours(path)


def first_party_files(factory: Any) -> list[Path]:
    """Its own module or folder and the shared modules that it imports, and not other methods."""
    top, _, inner = factory.__module__.partition(".")
    if not inner:
        return code_files(factory)
    folder, names = Path(inspect.getfile(sys.modules[top])).parent, [inner.partition(".")[0]]
    files = []
    for name in names:  # it grows as it is read
        lone = folder / f"{name}.py"
        found = [lone] if lone.is_file() else package_files(folder / name)
        for source in (each.read_bytes() for each in found if each.suffix == ".py"):
            names += [each for each in _imported_from(top, source) if each not in names]
        files += found
    return files


@functools.cache
def _imported_from(package: str, source: bytes) -> list[str]:
    """The package's own modules that the source imports."""
    paths = []
    for node in nodes(source):
        if isinstance(node, ast.Import | ast.ImportFrom):
            within = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths += [f"{within}{each.name}".split(".") for each in node.names]
    return sorted({path[1] for path in paths if path[0] == package and path[1:]})


def files_digest(files: list[Path]) -> str:
    return digest(repr([each.read_bytes().splitlines() for each in files]))


def definition_digest(factory: Any) -> str:
    """Of a class or function, and the constants and definitions of its module that it names."""
    parts, queue = [], [factory]
    for each in queue:  # it grows as it is read
        parts.append(_text(each) if inspect.isfunction(each) else each.__qualname__)
        for name, value in _uses(each):
            if name in _ONLY_IN_NEWER_PYTHONS:
                continue
            value = value.fget if isinstance(value, property) else value
            if isinstance(value, classmethod) or (callable(value) and not inspect.isclass(value)):
                value = getattr(value, "__wrapped__", value)  # what a decorator hides
            if inspect.isclass(value) or inspect.isfunction(value):
                if value not in queue and _is_own(value, each):
                    queue.append(value)
            elif _is_constant(value):
                parts.append(f"{name}={value!r}")
    return digest(repr(parts))


def with_neighbours(path: Path) -> list[Path]:
    """A lone module, what it imports from beside it, and the text files that they name."""
    found, folder = [path], path.parent
    for each in found:  # it grows as it is read
        for name in names_in(each.read_bytes()) if each.suffix == ".py" else ():
            near = [folder / name, folder / "prompts" / name, folder / f"{name}.py"]
            if name != "acebench" and (folder / name / "__init__.py").is_file():
                near = package_files(folder / name)
            found += [
                p for p in near if p.suffix in CODE_SUFFIXES and p not in found and p.is_file()
            ]
    return found


def package_files(top: Path) -> list[Path]:
    """Run folders and environments may lie inside a package, and are no part of it."""
    files = []
    for folder, inner, names in os.walk(top):
        if {"run.json", "pyvenv.cfg"} & set(names):
            inner.clear()
            continue
        inner[:] = [name for name in inner if not name.startswith(".")]
        files += [Path(folder, name) for name in names if name.endswith(CODE_SUFFIXES)]
    return sorted(files)


def names_in(source: bytes) -> Iterator[str]:
    """The top-level modules that it imports, and the text files that it names."""
    with contextlib.suppress(SyntaxError, ValueError):  # importing it will say what is wrong
        for node in nodes(source):
            match node:
                case ast.Import(names=aliases):
                    yield from (alias.name.partition(".")[0] for alias in aliases)
                case ast.ImportFrom(module=str(name), level=0):
                    yield name.partition(".")[0]
                case ast.Constant(value=str(text)) if len(text) < 200 and _TEXT_FILE.fullmatch(
                    text
                ):
                    yield text


def nodes(source: bytes) -> Iterator[ast.AST]:
    with _PARSING:
        return ast.walk(ast.parse(source))


def _uses(definition: Any) -> list[tuple[str, Any]]:
    if inspect.isclass(definition):
        members = vars(definition).items()
        own = [(k, v) for k, v in members if not k.startswith("__") or inspect.isfunction(v)]
        return own + [("", base) for base in definition.__bases__]
    known = definition.__globals__
    names = dict.fromkeys(name for code in _codes(definition.__code__) for name in code.co_names)
    # A number that is not named like a constant may be a counter.
    return [
        (name, known[name])
        for name in names
        if name in known and (name.isupper() or not isinstance(known[name], int | float))
        if not name.startswith("__")
    ]


def _is_own(value: Any, user: Any) -> bool:
    """What attrs and dataclasses generate differs from one process to the next."""
    made_in = value.__code__.co_filename if inspect.isfunction(value) else ""
    generated = made_in.startswith("<attrs") or (made_in == "<string>" and "__" in value.__name__)
    return value.__module__ == user.__module__ and not generated


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, str | bytes | int | float)


def _text(function: types.FunctionType) -> str:
    """Source is the same under every Python. At a prompt, bytecode is all there is."""
    with contextlib.suppress(OSError):
        return inspect.getsource(function)
    codes = list(_codes(function.__code__))
    return repr([(c.co_code, c.co_names, list(filter(_is_constant, c.co_consts))) for c in codes])


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _codes(each)
