"""The scorer `tests`: finding the Python in an answer, and running the row's tests on it."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import attrs
from attrs.validators import ge, le

import acebench
from acebench_datasets.shared import packaged

HIDDEN = "unit_tests"  # the key under which a sample keeps its `Problem`

_PYTHON = ("", "python", "py", "python3")
_OPENING_FENCE = re.compile(r"[^`]*```+[ \t]*([\w+-]*)[ \t]*")


@attrs.frozen(kw_only=True)
class Problem:
    """The `tests` use these `names` of the answer's.

    `given` runs before the answer, and `setup` before the tests. If the task is to finish a
    function, `opening` is the code up to its body.
    """

    names: Sequence[str]
    tests: str
    given: str = ""
    setup: str = ""
    opening: str = ""

    def as_hidden(self) -> dict[str, Any]:
        return {HIDDEN: attrs.asdict(self)}


_EXAMPLE = acebench.Sample(
    task=acebench.Task(id="0", input="Write double(x)."),
    label="def double(x):\n    return 2 * x",
    hidden=Problem(names=["double"], tests="assert double(4) == 8").as_hidden(),
)


@attrs.frozen(kw_only=True)
class Tests:
    """The answer's Python passes the row's tests, in the sandbox."""

    seconds: float = attrs.field(default=10.0, validator=[ge(1), le(3600)])
    wall_seconds: float = attrs.field(default=120.0, validator=[ge(1), le(36_000)])
    memory_mb: int = attrs.field(default=1024, validator=[ge(256), le(1_000_000)])
    output_mb: int = attrs.field(default=16, validator=[ge(1), le(10_000)])

    instructions = packaged.read("acebench_datasets.scorers", "prompts/tests.txt")
    examples = [(_EXAMPLE, "double = lambda x: x + x", 1), (_EXAMPLE, "raise SystemExit(0)", 0)]

    def __attrs_post_init__(self) -> None:
        if self.wall_seconds < 2 * self.seconds:
            raise acebench.UsageError(
                "scorer.wall_seconds must be at least twice scorer.seconds, or a busy machine "
                f"could fail a right answer. Add --set scorer.wall_seconds={12 * self.seconds:g}."
            )

    def score(self, sample: acebench.Sample, answer: str) -> acebench.Score:
        if HIDDEN not in sample.hidden:
            raise acebench.UsageError(
                "The scorer `tests` needs a file in HumanEval's or MBPP's shape. For other data, "
                "write a scorer that calls acebench.run_tests."
            )
        problem = Problem(**sample.hidden[HIDDEN])
        return acebench.run_tests(
            [problem.given, program_in(answer, problem)],
            problem.tests,
            names=problem.names,
            setup=problem.setup,
            **attrs.asdict(self),
        )


def program_in(answer: str, problem: Problem) -> str:
    """The last block that defines one of the names, or else the first, as the function's body.

    Only that one is run, so offering several gains nothing.
    """
    answer = answer.replace("\r\n", "\n")
    blocks = _fenced_blocks(answer) or [answer]
    names = "|".join(map(re.escape, problem.names))
    definition = re.compile(rf"^(?:(?:def|class) +(?:{names})\b|(?:{names}) *=(?!=))", re.MULTILINE)
    for block in map(_unindented, reversed(blocks)):
        if definition.search(block):
            return block
    if not problem.opening:
        return _unindented(blocks[0])
    opening = problem.opening.rstrip()
    last_line = opening.rpartition("\n")[2]
    return f"{opening}\n{_as_body(blocks[0], _indent_of(last_line) or '    ')}"


def _fenced_blocks(answer: str) -> list[str]:
    """Those of Python. One that the token limit left open runs to the end."""
    blocks = []
    lines = iter(answer.split("\n"))
    for line in lines:
        if "```" not in line or not (fence := _OPENING_FENCE.fullmatch(line[-200:])):
            continue
        body = []
        for inner in lines:
            if inner.lstrip().startswith("```") or inner.rstrip().endswith("```"):
                body.append(inner.partition("```")[0])
                break
            body.append(inner)
        if fence[1].lower() in _PYTHON and any(map(str.strip, body)):
            blocks.append("\n".join(body))
    return blocks


def _unindented(code: str) -> str:
    return textwrap.dedent(code) if _indent_of(code.lstrip("\n")) else code


def _as_body(code: str, indent: str) -> str:
    """It may be indented, or not at all, or lack only the first indent, which agents strip."""
    lines = [line for line in code.split("\n") if line.strip()]
    if not lines or _indent_of(lines[0]) == indent:
        return code
    if _indent_of(lines[0]):
        return textwrap.indent(textwrap.dedent(code), indent)
    later = [line for line in lines[1:] if not line.startswith(("def ", "class ", "#"))]
    is_flush = not all(map(_indent_of, later))
    if later and lines[0].rstrip().endswith(":") and not lines[0].startswith("#"):
        is_flush = is_flush or len(_indent_of(later[0])) <= len(indent)
    return textwrap.indent(code, indent) if is_flush else indent + code.lstrip()


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
