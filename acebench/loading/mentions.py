"""What a Python file mentions: the modules that it imports, and the files and folders it names."""

import ast
import contextlib
import functools
import re

import attrs

from acebench.loading.facts import globs_in
from acebench.loading.fingerprint import nodes

_PATH = re.compile(r"[\w./ -]{1,200}")
_FILE = re.compile(r".*\w\.\w+")


@attrs.frozen(kw_only=True)
class Mentions:
    """`modules` are dotted names, some of which are no module. `globs` are classes' `inputs`."""

    modules: tuple[str, ...]
    files: tuple[str, ...]
    folders: tuple[str, ...]
    globs: tuple[str, ...]


@functools.lru_cache(maxsize=4096)
def mentions_in(source: bytes) -> Mentions:
    modules: list[str] = []
    paths: list[str] = []
    globs: list[str] = []
    with contextlib.suppress(SyntaxError, ValueError):  # importing it will say what is wrong
        for node in nodes(source):
            match node:
                case ast.Import(names=aliases):
                    modules += (alias.name for alias in aliases)
                case ast.ImportFrom(module=str(module), names=aliases, level=0):
                    modules += (f"{module}.{alias.name}" for alias in aliases)
                case ast.Constant(value=str(text)) if _PATH.fullmatch(text):
                    paths.append(text)
                case ast.ClassDef(body=body):
                    globs += (glob for statement in body for glob in _declared(statement))
    paths = list(dict.fromkeys(paths))
    return Mentions(
        modules=tuple(dict.fromkeys(modules)),
        files=tuple(filter(_FILE.fullmatch, paths)),
        folders=tuple(path for path in paths if " " not in path and not _FILE.fullmatch(path)),
        globs=tuple(globs),
    )


def data_files_in(source: bytes) -> list[str]:
    """Globs for the files that it names outside its methods and agents. A field is a `*`."""
    passed_over: set[ast.AST] = set()
    patterns = []
    for node in nodes(source):  # a class comes before all that is in it
        match node:
            case _ if node in passed_over:
                pass
            case ast.ClassDef(body=body):
                if any(getattr(member, "name", "") in ("recall", "solve") for member in body):
                    passed_over.update(ast.walk(node))
            case ast.Constant(value=str(text)):
                patterns.append(text)
            case ast.JoinedStr(values=parts):
                texts = (str(p.value) if isinstance(p, ast.Constant) else "*" for p in parts)
                patterns.append("".join(texts))
    return [pattern for pattern in patterns if _is_a_file(pattern.replace("*", "x"))]


def _is_a_file(text: str) -> bool:
    return bool(_PATH.fullmatch(text) and _FILE.fullmatch(text))


def _declared(statement: ast.stmt) -> tuple[str, ...]:
    """A module may read a file as it is imported, before its class can be asked."""
    match statement:
        case (
            ast.Assign(targets=[ast.Name(id="inputs")], value=value)
            | ast.AnnAssign(target=ast.Name(id="inputs"), value=ast.expr() as value)
        ):
            with contextlib.suppress(ValueError, TypeError):
                return globs_in(ast.literal_eval(value))
    return ()
