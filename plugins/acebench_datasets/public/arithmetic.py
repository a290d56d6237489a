"""Expressions of whole numbers and + - * /, read exactly. Nothing in them is ever executed.

The LaTeX parser of the scorers would not do: it also takes powers, roots and mixed numbers.
"""

import re
from collections import deque
from fractions import Fraction

from acebench_datasets.scorers.latex.notation import tidy

_MAX_TOKENS = 100
_BRACKETS = {"(": ")", "[": "]", "{": "}"}

_DECORATION = re.compile(r"\A\s*[-*] |(?<![\d)])\*\*|\\(?=[{}])")  # a bullet, bold, or \{
_TIMES = re.compile(r"(?<=[\d)\]}]) ?[xX] ?(?=[\d(\[{\\])|[⋅∗✕]")
_SHORT_FRACTION = re.compile(r"\\frac ?(\d) ?(\d)")
# Powers, decimals and functions are taken in, so that they make their expression unreadable.
_EQUATION = re.compile(r"(?:[-+*/^=()\[\]{} \d]|\.\d|\\[a-z]+|\b[a-z]+\()+")
_TOKEN = re.compile(r"\d+|\\frac|\S")


def expressions_in(text: str) -> list[str]:
    """Of an equation such as `4 * 6 = 24`, only the first side that has an operation."""
    text = _TIMES.sub("*", tidy(_DECORATION.sub("", text)))
    found = []
    for equation in _EQUATION.findall(_SHORT_FRACTION.sub(r"\\frac{\1}{\2}", text)):
        sides = [side for side in equation.split("=") if re.search(r"[-+*/\\]|\d ?\(", side)]
        found += [side.strip().rstrip("( -") for side in sides[:1]]
    return found


def evaluate(expression: str) -> Fraction | None:
    """None if it cannot be read, or divides by zero."""
    tokens = deque([*_TOKEN.findall(expression), ""])
    if len(tokens) > _MAX_TOKENS:
        return None
    try:
        value = _sum(tokens)
    except (ValueError, ZeroDivisionError):
        return None
    return None if tokens[0] else value


def _sum(tokens: deque[str]) -> Fraction:
    value = _product(tokens)
    while tokens[0] in ("+", "-"):
        sign = 1 if tokens.popleft() == "+" else -1
        value += sign * _product(tokens)
    return value


def _product(tokens: deque[str]) -> Fraction:
    value = _factor(tokens)
    while tokens[0] in ("*", "/", "(", "["):
        operator = "*" if tokens[0] in _BRACKETS else tokens.popleft()  # 4(5 + 1) is a product
        factor = _factor(tokens)
        value = value * factor if operator == "*" else value / factor
    return value


def _factor(tokens: deque[str]) -> Fraction:
    token = tokens.popleft()
    if token == "-":
        return -_factor(tokens)
    if token == r"\frac":
        return _factor(tokens) / _factor(tokens)
    if token not in _BRACKETS:
        return Fraction(int(token))
    value = _sum(tokens)
    if tokens.popleft() != _BRACKETS[token]:
        raise ValueError(f"{token} is not closed")
    return value
