"""What a task in MBPP's shape shows of its tests: enough to call the code, and not to pass."""

import ast
import warnings
from collections.abc import Sequence

from acebench_datasets.scorers.programs import Problem
from acebench_datasets.shared import packaged


def with_example(task: str, problem: Problem) -> str:
    """The task, its first test, and one use of each name which that test leaves out.

    The test is shown only if returning its value would fail another. So a lone test never is.
    """
    with warnings.catch_warnings(action="ignore"):  # of escapes such as "\d"
        statements = ast.parse(problem.tests).body
    tests = [statement for statement in statements if _asserts(statement)]
    parts = [task]
    shown: list[ast.stmt] = []
    if any(_asks_more(test, tests[0], problem.names) for test in tests[1:]):
        shown = statements[: statements.index(tests[0]) + 1]  # with whatever sets it up
        parts += [_prompt("example_test"), "\n".join(map(ast.unparse, shown))]
    calls = []
    for name in problem.names:
        if not any(_uses(statement, [name]) for statement in shown):
            calls.append(next(use for part in statements for use in _uses(part, [name])))
    if calls:
        parts += [_prompt("example_calls"), "\n".join(calls)]
    return "\n\n".join(parts)


def _prompt(name: str) -> str:
    return packaged.read("acebench_datasets.files", f"prompts/{name}.txt")


def _asserts(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Assert) for node in ast.walk(statement))


def _asks_more(test: ast.stmt, example: ast.stmt, names: Sequence[str]) -> bool:
    """Whether it makes another call than the example does, and expects something else of it."""
    calls = _uses(test, names)
    repeats_calls = bool(calls) and calls == _uses(example, names)
    return not repeats_calls and _expectation(test, names) != _expectation(example, names)


def _expectation(test: ast.stmt, names: Sequence[str]) -> str:
    """The test without its calls."""
    source = ast.unparse(test)
    for use in _uses(test, names):
        source = source.replace(use, "")
    return source


def _uses(node: ast.AST, names: Sequence[str]) -> list[str]:
    """The expressions that start with one of the names, such as `Stack([1]).pop()`."""
    root = node
    while isinstance(root, ast.Call | ast.Attribute):
        root = root.func if isinstance(root, ast.Call) else root.value
    if isinstance(root, ast.Name) and root.id in names:
        return [ast.unparse(node)]
    return [use for child in ast.iter_child_nodes(node) for use in _uses(child, names)]
