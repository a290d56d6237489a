"""Writes reference/api.md from the code. Run it after a change to a public name."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import acebench.hookspecs

PAGE = Path(__file__).parent / "reference/api.md"
TOP = """\
# Python API

These names are the whole public API. If a release changes one,
[the changelog](../../CHANGELOG.md) gives the upgrade step. The objects that the functions return
have [the JSON's keys](json.md) as attributes.

`python docs/write_api.py` writes this page from the code. The docstrings, as in
`help(acebench.Method)`, explain the arguments and list a plugin's optional members.
"""
SECTIONS = {
    "Functions": "run load verify compare check testing.conformance",
    "Writing a method": "Method Task Context Example Transition Episode Model Message Completion"
    " ToolCall ToolUse Trainer hookimpl",
    "Writing an agent": "Agent Attempt Toolbox Step Workspace Observation",
    "Writing a dataset or a scorer": "Dataset Sample Score Scorer run_tests PinnedFiles"
    " Environment Engine Worker",
    "Errors": "Error UsageError MissingSplit Stopped Violation Failure WorkerLost",
}


def page() -> str:
    sections = [
        f"\n## {title}\n\n" + "".join(map(entry, names.split()))
        for title, names in SECTIONS.items()
    ]
    return TOP + "".join(sections)


def entry(name: str) -> str:
    """One line, which `hooks.py` replaces in the site by the whole docstring."""
    value = pkgutil.resolve_name(f"acebench.{name}")
    # The one name that is an instance, and so does not know its module.
    module = acebench.hookspecs if name == "hookimpl" else inspect.getmodule(value)
    node, docstring = definition(ast.parse(inspect.getsource(module)), name.split(".")[-1])
    summary = re.split(r"(?<=\.)\s", docstring)[0].replace("\n", " ")
    source = f"../../{module.__name__.replace('.', '/')}.py"
    line = f'- <a id="acebench.{name}"></a>[`{name}{parameters(node)}`]({source}): {summary}'
    if has := members(node):
        line += f" It has {', '.join(f'`{member}`' for member in has)}."
    return line + "\n"


def definition(module: ast.Module, name: str) -> tuple[ast.stmt, str]:
    """The last one, which follows any overloads, and its docstring."""
    for index, node in reversed(list(enumerate(module.body))):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name:
            return node, ast.get_docstring(node)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node, module.body[index + 1].value.value
    raise LookupError(name)


def parameters(node: ast.stmt) -> str:
    """A function's, or a class's own constructor's, without their types."""
    if isinstance(node, ast.ClassDef):
        return "".join(parameters(each) for each in methods(node) if each.name == "__init__")
    if not isinstance(node, ast.FunctionDef):
        return ""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"({re.sub(r'^self(, )?', '', ast.unparse(node.args))})"


def members(node: ast.stmt) -> list[str]:
    """A class's fields, and then its documented properties and methods."""
    if not isinstance(node, ast.ClassDef):
        return []
    found = [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
    for each in filter(ast.get_docstring, methods(node)):
        is_property = "property" in map(ast.unparse, each.decorator_list)
        found.append(each.name + ("" if is_property else parameters(each)))
    return [name for name in found if name.startswith("__call__") or not name.startswith("_")]


def methods(node: ast.ClassDef) -> list[ast.FunctionDef]:
    return [each for each in node.body if isinstance(each, ast.FunctionDef)]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
