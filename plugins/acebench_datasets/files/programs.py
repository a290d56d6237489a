"""Tables of programming problems with their tests, in HumanEval's shape or MBPP's."""

import ast
import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files.examples import with_example
from acebench_datasets.files.layout import Layout, with_stream
from acebench_datasets.files.lists import as_list
from acebench_datasets.files.periods import period_of
from acebench_datasets.files.records import Contents, Record
from acebench_datasets.scorers.programs import Problem
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.rows import as_json, cell_text, check_apart, refusing_depth
from acebench_datasets.shared.table import Table

_MBPP_TESTS = ["test_list", "test_setup_code", "test_imports"]
_TRIED = 3  # rows whose own solutions are run before any call


def has_tests(table: Table, columns: Columns) -> bool:
    """Whether its columns leave no doubt, and the user has chosen no others."""
    return not columns.input and not columns.label and _layout(table, columns) is not None


def read_programs(tables: Sequence[Table], columns: Columns, hidden: Sequence[str]) -> Contents:
    layouts = [_checked_layout(table, columns, hidden) for table in tables]
    records = []
    for table, layout in zip(tables, layouts, strict=True):
        with refusing_depth(table):
            for where, values in table.rows(layout.used):
                cells = dict(zip(layout.used, values, strict=True))
                records.append(_record(where, cells, layout, hidden))
    return Contents(table=tables[0], layout=layouts[0], records=records, warnings=[])


def try_solutions(samples: Sequence[acebench.Sample], scorer: acebench.Scorer) -> str:
    """A sentence on the first few. With no sandbox, or if none passes, the run is refused."""
    scores = [scorer.score(sample, sample.label) for sample in samples[:_TRIED]]
    failed = [score for score in scores if isinstance(score, acebench.Score) and not score.value]
    if failed and len(failed) == len(scores):
        raise acebench.UsageError(
            f"The first rows' own solutions fail their tests. {failed[0].explanation}\n"
            "Fix those rows, or raise the limit that they met, as with --set scorer.seconds=30."
        )
    passed = len(scores) - len(failed)
    return f"The first rows' own solutions were run, and {passed} of {len(scores)} passed."


def _layout(table: Table, columns: Columns) -> Layout | None:
    keys = [key(name) for name in table.names]
    if "test_list" in keys:
        task = "text" if "text" in keys else "prompt"
        solution = "code"
        tests = [name for name in _MBPP_TESTS if name in keys]
    else:
        task = "prompt"
        solution = "canonical_solution"
        tests = ["test", "entry_point"]
    task = key(columns.input or task)
    solution = key(columns.label or solution)
    if not {task, solution, *tests} <= set(keys):
        return None
    return Layout(
        texts=[task],
        options=[],
        label=solution,
        system=[],
        aliases=[],
        group=columns.pick("group", table.names, table.where),
        hidden=tests,
        filled_in=[],
        judges_reply=False,
    )


def _checked_layout(table: Table, columns: Columns, hidden: Sequence[str]) -> Layout:
    layout = _layout(table, columns)
    keys = [key(name) for name in table.names]
    if layout is None or not set(map(key, hidden)) <= set(keys):
        raise acebench.UsageError(
            f"{table.where}: the scorer `tests` needs HumanEval's columns (prompt, "
            "canonical_solution, test, entry_point) or MBPP's (text or prompt, code, test_list), "
            f"and any that options name. The columns are {', '.join(map(repr, table.names[:30]))}."
        )
    if columns.was:
        raise acebench.UsageError(
            f"{table.where}: code is scored by its tests, so it has no former label to compare. "
            "Leave out dataset.was."
        )
    check_apart(table, layout.texts, str(layout.label))
    layout = with_stream(layout, table, columns)
    layout = attrs.evolve(layout, hidden=[*layout.hidden, *map(key, hidden)])
    return attrs.evolve(layout, left_out=[name for name in keys if name not in layout.used])


def _record(where: str, cells: Mapping[str, Any], layout: Layout, hidden: Sequence[str]) -> Record:
    task = _source(cells[layout.texts[0]], where)
    solution = _source(cells[str(layout.label)], where)
    if not task.strip() or not solution.strip():
        raise acebench.UsageError(
            f"{where}: the prompt or the solution is empty. Fill it in, or delete the row."
        )
    if "test_list" in cells:
        problem = _with_assertions(where, solution, cells)
        task = with_example(task.strip(), problem)
    else:
        task = task.rstrip() + "\n"
        solution = task + solution
        problem = _with_check(where, task, solution, cells)
    if "assert" not in problem.tests:
        raise acebench.UsageError(
            f"{where}: its tests assert nothing, so any answer would pass. Add an assert."
        )
    others = {key(name): json.loads(as_json(cells[key(name)])) for name in hidden}
    return Record(
        where=where,
        parts={layout.texts[0]: task.strip()},
        labels=[solution.strip()],
        group=cell_text(cells[layout.group[0]], where) if layout.group else None,
        period=period_of(cells[layout.period[0]], where) if layout.period else None,
        hidden=others | problem.as_hidden(),
    )


def _with_check(where: str, prompt: str, solution: str, cells: Mapping[str, Any]) -> Problem:
    """HumanEval's tests may use what the prompt defines before the function."""
    name = cell_text(cells["entry_point"], where)
    test = _source(cells["test"], where)
    function = _function(_parsed(solution, where, "the prompt with its solution"), name)
    if function is None:
        raise acebench.UsageError(f"{where}: the prompt does not define the entry_point {name!r}.")
    if _function(_parsed(test, where, "the test"), "check") is None:
        raise acebench.UsageError(f"{where}: the test must define check(candidate).")
    first_line = min([function.lineno, *(node.lineno for node in function.decorator_list)])
    before = "\n".join(solution.split("\n")[: first_line - 1])
    tests = f"{test}\ncheck({name})"
    return Problem(names=[name], tests=tests, given=before, setup=before, opening=prompt)


def _with_assertions(where: str, solution: str, cells: Mapping[str, Any]) -> Problem:
    """MBPP's tests may use the solution's imports. What else it defines, the answer must."""
    imports = "\n".join(_source(line, where) for line in as_list(cells.get("test_imports")))
    parts = [cells.get("test_setup_code"), *as_list(cells["test_list"])]
    tests = "\n".join(_source(part, where).strip() for part in parts).strip()
    _parsed(imports, where, "test_imports")
    in_tests = _parsed(tests, where, "a test")
    defined = set()
    setup = [imports]
    for node in _parsed(solution, where, "the solution").body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            setup.append(ast.get_source_segment(solution, node) or "")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Assign):
            defined |= _names(node, ast.Store) - _names(in_tests, ast.Store)
    names = sorted(defined & _names(in_tests, ast.Load))
    if not names:
        raise acebench.UsageError(
            f"{where}: its tests use nothing that the solution defines. Fix the row, or delete it."
        )
    futures_first = sorted(setup, key=lambda line: "__future__" not in line)
    return Problem(names=names, tests=tests, given=imports, setup="\n".join(futures_first))


def _source(cell: Any, where: str) -> str:
    """Unlike other cells, code keeps its indentation and its exact characters."""
    text = cell_text(cell, where)
    return cell.replace("\r\n", "\n").replace("\r", "\n") if isinstance(cell, str) else text


def _parsed(source: str, where: str, what: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes such as "\d"
            return ast.parse(source)
    except (SyntaxError, ValueError, MemoryError) as error:
        raise acebench.UsageError(
            f"{where}: {what} is not valid Python: {error}. Fix the row, or delete it."
        ) from None


def _function(module: ast.Module, name: str) -> ast.FunctionDef | None:
    functions = (node for node in module.body if isinstance(node, ast.FunctionDef))
    return next((function for function in functions if function.name == name), None)


def _names(tree: ast.AST, use: type[ast.expr_context]) -> set[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, use)}
