"""Evaluates a feature by walking its syntax tree. Nothing in it is ever executed."""

import ast
import threading
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

MAX_LAG = 20
MAX_CHARS = 200
OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
}
# Before Python 3.11.8, two threads inside ast.parse can raise SystemError.
PARSING = threading.Lock()


class Rejected(Exception):
    """Not a valid feature. The message is for the agent."""


def parse(line: str) -> tuple[ast.expr, bool]:
    """The feature on a line, and whether it is being submitted."""
    if len(line) > MAX_CHARS:
        raise Rejected(f"a line may have at most {MAX_CHARS} characters")
    try:
        with PARSING:
            tree = ast.parse(line, mode="eval").body
    except (SyntaxError, ValueError):
        raise Rejected("not an arithmetic expression") from None
    match tree:
        case ast.Call(ast.Name("submit"), [feature], []):
            return feature, True
    return tree, False


def evaluate(feature: ast.expr, table: Mapping[str, Series], days: range) -> Series:
    """The feature's value on each day. The days start at `MAX_LAG` or later."""

    def value(node: ast.expr, lag: int) -> Series:
        match node:
            case ast.Name("target") if not lag:
                raise Rejected("look-ahead: a day's target is not known on that day")
            case ast.Name(name) if name in table:
                return table[name][days.start - lag : days.stop - lag]
            case ast.Name(name):
                raise Rejected(f"no column {name}; there are {', '.join(table)}")
            case ast.Constant(int() | float() as number):
                return np.full(len(days), float(number))
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand, lag)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                result: Series = OPERATORS[type(operator)](value(left, lag), value(right, lag))
                return result
            case ast.Call(ast.Name("abs"), [operand], []):
                return np.abs(value(operand, lag))
            case ast.Call(ast.Name("lag"), [_, ast.UnaryOp(ast.USub())], []):
                raise Rejected("look-ahead: a negative lag reads the future")
            case ast.Call(ast.Name("lag"), [operand, ast.Constant(int() as more)], []):
                if lag + more > MAX_LAG:
                    raise Rejected(f"lags may add up to at most {MAX_LAG}")
                return value(operand, lag + more)
        raise Rejected("use only columns, numbers, + - * /, abs(x) and lag(x, WHOLE_NUMBER)")

    with np.errstate(all="ignore"):
        values = value(feature, 0)
    if not np.isfinite(values).all():
        raise Rejected("it divides by zero or overflows")
    return values
