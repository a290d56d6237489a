"""From a tidied formula to its value, by recursive descent."""

import cmath
import contextlib
import operator
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NoReturn

from acebench_datasets.scorers.latex.values import (
    Infinity,
    Number,
    Ordered,
    Relation,
    Scalar,
    Unordered,
    Unreadable,
    Value,
    apply,
    binomial,
    cancelling,
    constant,
    factorial,
    members,
    power,
    variable,
)

MAX_LENGTH = 1_000  # characters
MAX_DEPTH = 20

_NUMBER = re.compile(r" *(\d+(?:\.\d+)?|\.\d+)((?:[eE][-+]?\d{1,3})?)(?![\d.])")
_MIXED = re.compile(r" *(\d+)(?: *\\frac *(?:\{(\d+)\}|(\d)) *(?:\{(\d+)\}|(\d))| +(\d+)/(\d+))")
_RECURRING = re.compile(r" *(\d*)\.(\d*)\\overline *\{(\d+)\}")
_SUBSCRIPT = r"(?:_(?:\w|\{\w+\}))?"
_NAME = re.compile(
    rf" *((?:[a-zA-Z]|\\(?:alpha|beta|gamma|theta|lambda|mu|phi|omega)){_SUBSCRIPT})"
)
_FACTOR = re.compile(r" *(?!or\b|and\b|ROW|\\(?:pm|cup|end|\}))[a-zA-Z(\\{]")
_PROSE = re.compile(r"(?<![\\a-zA-Z])(?:[a-zA-Z]{4,}|(?:is|not|the|of|to|it|no|yes)\b)", re.I)
_CONSTANTS = {r"\pi": complex(cmath.pi), "e": complex(cmath.e), "i": 1j}
_FUNCTIONS: dict[str, Callable[[Number], Number]] = {
    r"\arcsin": cmath.asin,
    r"\arccos": cmath.acos,
    r"\arctan": cmath.atan,
    r"\sin": cancelling(cmath.sin),
    r"\cos": cancelling(cmath.cos),
    r"\tan": cancelling(cmath.tan),
    r"\cot": lambda x: 1 / cmath.tan(x),
    r"\sec": lambda x: 1 / cmath.cos(x),
    r"\csc": lambda x: 1 / cmath.sin(x),
    r"\exp": cmath.exp,
    r"\ln": cmath.log,
    r"\log": cmath.log10,
}
_ADD, _SUBTRACT = cancelling(operator.add), cancelling(operator.sub)
_REVERSED = {">": "<", ">=": "<="}
_HALF = constant(Fraction(1, 2))


def parse(text: str) -> Value:
    """Raises `Unreadable`. A plus-or-minus sign gives the solutions of both signs."""
    if len(text) > MAX_LENGTH or _PROSE.search(text):
        raise Unreadable
    if r"\pm" not in text:
        return _Parser(text).whole()
    both = [_Parser(text.replace(r"\pm", sign)).whole() for sign in "+-"]
    return Unordered(tuple(x for each in both for x in members(each)))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at, self._depth = text, 0, 0

    def whole(self) -> Value:
        items = [self._relation()]
        while self._take(", or", ", and", ",", ";", "or", "and"):
            items.append(self._relation())
        if self._text[self._at :].strip():
            raise Unreadable
        return Unordered(tuple(items)) if items[1:] else items[0]

    def _relation(self) -> Value:
        sides, signs = [self._union()], []
        while sign := self._take("<=", ">=", "<", ">", "="):
            signs.append(sign)
            sides.append(self._union())
        if signs and set(signs) <= set(_REVERSED):
            sides, signs = sides[::-1], [_REVERSED[each] for each in signs[::-1]]
        return _related(sides, signs) if signs else sides[0]

    def _union(self) -> Value:
        parts = [self._sum()]
        while self._take(r"\cup"):
            parts.append(self._sum())
        return Unordered(tuple(parts)) if parts[1:] else parts[0]

    def _sum(self) -> Value:
        value = self._product()
        while sign := self._take("+", "-"):
            value = apply(_ADD if sign == "+" else _SUBTRACT, value, self._product())
        return value

    def _product(self) -> Value:
        value = self._signed()
        while (sign := self._take("*", "/")) or _FACTOR.match(self._text, self._at):
            value = apply(operator.truediv if sign == "/" else operator.mul, value, self._signed())
        return value

    def _signed(self) -> Value:
        sign, value = self._take("+", "-"), self._power()
        if sign != "-":
            return value
        return Infinity(positive=False) if value == Infinity(True) else apply(operator.neg, value)

    def _power(self) -> Value:
        value = self._atom()
        if self._take("!"):
            value = apply(factorial, value)
        if self._take("^"):
            with self._deeper():
                value = apply(power, value, self._exponent())
        return value

    def _exponent(self) -> Value:
        """Plain text writes 2^10 and 2^-1, which LaTeX would read otherwise."""
        return self._argument() if self._sees("\\") else self._signed()

    def _argument(self) -> Value:
        r"""One digit is a whole argument, as in \frac34."""
        digit = self._take(*"0123456789")
        return constant(Fraction(digit)) if digit else self._atom()

    def _atom(self) -> Value:
        with self._deeper():
            return self._number() or self._bracketed() or self._command() or self._name()

    def _number(self) -> Value | None:
        if mixed := self._match(_MIXED):
            whole, top, bottom = (constant(Fraction(x)) for x in mixed.groups() if x)
            return apply(lambda a, b, c: a + b / c, whole, top, bottom)
        if recurring := self._match(_RECURRING):
            units, fixed, block = recurring.groups()
            rest = Fraction(int(block), (10 ** len(block) - 1) * 10 ** len(fixed))
            return constant(Fraction(f"0{units}.{fixed}0") + rest)
        found = self._match(_NUMBER)
        return found and apply(operator.pos, constant(Fraction(Decimal(found[1] + found[2]))))

    def _bracketed(self) -> Value | None:
        opening = self._take("(", "[", "{", r"\{", "|", r"\begin")
        if not opening:
            return None
        if opening == r"\begin":
            return _matrix(self._rows())
        if opening == r"\{" and self._take(r"\}"):
            return Unordered(())
        items = self._separated(",")
        if opening == "|":
            self._expect("|")
            return apply(abs, *items[:1]) if len(items) == 1 else self._unreadable()
        if opening in ("{", r"\{"):
            self._expect(opening.replace("{", "}"))
            return Unordered(items) if items[1:] or opening != "{" else items[0]
        brackets = opening + self._expect(")", "]")
        rows = [each.items for each in items if isinstance(each, Ordered) and each.brackets == "[]"]
        if brackets == "[]" and len(rows) == len(items):
            return _matrix(rows)
        return Ordered(brackets, items) if items[1:] else items[0]

    def _rows(self) -> list[tuple[Value, ...]]:
        rows = [self._separated("&")]
        while self._take("ROW") and not self._sees(r"\end"):
            rows.append(self._separated("&"))
        self._expect(r"\end")
        return rows

    def _command(self) -> Value | None:
        if self._take(r"\infty"):
            return Infinity(positive=True)
        if self._take(r"\frac"):
            return apply(operator.truediv, self._argument(), self._argument())
        if self._take(r"\binom"):
            return apply(binomial, self._argument(), self._argument())
        if self._take(r"\sqrt"):
            exponent = apply(lambda n: 1 / n, self._atom()) if self._sees("[") else _HALF
            digits = self._match(re.compile(r" *\d+"))
            return apply(power, constant(Fraction(digits[0])) if digits else self._atom(), exponent)
        name = self._take(*_FUNCTIONS)
        return self._function(name) if name else None

    def _function(self, name: str) -> Value:
        base = self._argument() if name == r"\log" and self._take("_") else None
        exponent = self._argument() if self._take("^") else constant(Fraction(1))
        bracketed = self._sees("(") or self._sees("{")
        argument = self._atom() if bracketed else self._power()
        while not bracketed and self._sees_variable():  # as in \sin 2x
            argument = apply(operator.mul, argument, self._power())
        value = apply(cmath.log, argument, base) if base else apply(_FUNCTIONS[name], argument)
        return apply(power, value, exponent)

    def _name(self) -> Value:
        if self._take(r"\pi"):
            return constant(_CONSTANTS[r"\pi"])
        name = re.sub("[{}]", "", (self._match(_NAME) or self._unreadable())[1])
        return constant(_CONSTANTS[name]) if name in _CONSTANTS else variable(name)

    def _separated(self, separator: str) -> tuple[Value, ...]:
        items = [self._relation()]
        while self._take(separator):
            items.append(self._relation())
        return tuple(items)

    def _sees_variable(self) -> bool:
        return bool(_FACTOR.match(self._text, self._at) and _NAME.match(self._text, self._at))

    def _sees(self, token: str) -> bool:
        return self._text[self._at :].lstrip().startswith(token)

    def _take(self, *tokens: str) -> str:
        """The first of the tokens that comes next, or else the empty string."""
        for token in filter(self._sees, tokens):
            self._at = self._text.index(token, self._at) + len(token)
            return token
        return ""

    def _expect(self, *tokens: str) -> str:
        return self._take(*tokens) or self._unreadable()

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _unreadable(self) -> NoReturn:
        raise Unreadable

    @contextlib.contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unreadable
        yield
        self._depth -= 1


def _matrix(rows: list[tuple[Value, ...]]) -> Value:
    """A single row or column is a vector, and equals the point with its coordinates."""
    if len(rows) == 1 or all(len(row) == 1 for row in rows):
        return Ordered("()", tuple(item for row in rows for item in row))
    return Ordered("matrix", tuple(Ordered("()", row) for row in rows))


def _related(sides: list[Value], signs: list[str]) -> Value:
    """Bounds on one variable are an interval. `x = 5` is a relation like any other."""
    named = [isinstance(each, Scalar) and each.name is not None for each in sides]
    if set(signs) <= {"<", "<="} and named in ([True, False], [False, True], [False, True, False]):
        if named[0]:
            sides, signs = [Infinity(positive=False), *sides], ["<", *signs]
        elif named[-1]:
            sides, signs = [*sides, Infinity(positive=True)], [*signs, "<"]
        brackets = ("(" if signs[0] == "<" else "[") + (")" if signs[1] == "<" else "]")
        return Ordered(brackets, (sides[0], sides[2]))
    if len(signs) > 1:
        raise Unreadable
    return Relation(signs[0], apply(_SUBTRACT, *sides))
