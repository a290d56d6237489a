"""Labels that are worked solutions, of which only the final answer is scored."""

import re
from collections.abc import Sequence

from acebench_datasets.scorers.numerals import as_number
from acebench_datasets.scorers.replies import marked_statement
from acebench_datasets.scorers.text import any_text

_ENDS_IN_SUM = re.compile(r"\d ?[-+*/x×] ?\$?[\d.,]+ ?= ?\$?(-?[\d,./]*\d)(?: [A-Za-z]+){0,3}\.?\Z")
_WITH_UNIT = re.compile(r"(-?[\d,./]{1,30}) \([^()\d]+\)")
_LEAST_WORKED_WORDS = 6


def final_answers(labels: Sequence[str]) -> dict[str, str]:
    """By solution. Empty unless most of the labels are solutions."""
    finals = {label: final for label in labels if (final := _final_answer(label))}
    return finals if sum(label in finals for label in labels) > len(labels) / 2 else {}


def _final_answer(solution: str) -> str | None:
    _, mark, final = solution.rpartition("#### ")
    if mark and "\n" not in final:
        return final.strip()
    if counted := _WITH_UNIT.fullmatch(solution):
        return counted[1]
    if not mark and "\\boxed" not in solution and len(solution.split()) < _LEAST_WORKED_WORDS:
        return None
    if statement := marked_statement(solution, any_text()):
        return statement.sentence if statement.how == "box" else _bare(statement.sentence)
    last = _ENDS_IN_SUM.search(solution[-100:])
    return last[1] if last and as_number(last[1]) is not None else None


def _bare(sentence: str) -> str:
    return sentence.removesuffix(".").strip("* ")
