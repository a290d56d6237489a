"""What a mathematical answer can be, when two are equal, and arithmetic of a bounded size.

An expression is known by its values at a few fixed points. They are exact where they are rational.
"""

import cmath
import hashlib
import math
from collections.abc import Callable
from fractions import Fraction

import attrs

MAX_BITS = 10_000
_POINTS = 4
_TOLERANCE = 1e-12

Number = Fraction | complex


class Unreadable(Exception):
    """The text is not mathematics that is known here, or is too large to work out."""


@attrs.frozen
class Scalar:
    """`name` is set for a variable by itself."""

    at: tuple[Number, ...]
    name: str | None = None


@attrs.frozen
class Ordered:
    """A point, a vector, an interval or a matrix. `brackets` are such as `[)`."""

    brackets: str
    items: tuple["Value", ...]


@attrs.frozen
class Unordered:
    """A set, a list of solutions, or a union."""

    items: tuple["Value", ...]


@attrs.frozen
class Relation:
    """`difference` is equal to 0, or below it, as `sign` says."""

    sign: str
    difference: Scalar


@attrs.frozen
class Infinity:
    positive: bool


Value = Scalar | Ordered | Unordered | Relation | Infinity


def constant(number: Number) -> Scalar:
    return Scalar((number,) * _POINTS)


def variable(name: str) -> Scalar:
    """Its last point is negative, so that |x| differs from x."""
    draws = hashlib.sha256(name.encode()).digest()
    points = [1 + Fraction(draws[2 * n] * 256 + draws[2 * n + 1], 65_537) for n in range(_POINTS)]
    return Scalar((*points[:-1], -points[-1]), name)


def apply(operation: Callable[..., Number], *operands: Value) -> Scalar:
    """The operation at each point."""
    scalars = [each.at for each in operands if isinstance(each, Scalar)]
    if len(scalars) < len(operands):
        raise Unreadable
    try:
        return Scalar(tuple(_bounded(operation(*point)) for point in zip(*scalars, strict=True)))
    except (ArithmeticError, ValueError):
        raise Unreadable from None


def cancelling(operation: Callable[..., Number]) -> Callable[..., Number]:
    """The operation, with 0 for a result that is only its operands' rounding error."""

    def cancelled(*operands: Number) -> Number:
        result = operation(*operands)
        is_error = (
            isinstance(result, complex) and abs(result) < abs(complex(operands[0])) * _TOLERANCE
        )
        return Fraction(0) if is_error else result

    return cancelled


def power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        if exponent.denominator == 1:
            if abs(exponent) * (_bits(base) - 1) > MAX_BITS:
                raise Unreadable
            return base ** int(exponent)
        if base < 0 and exponent.denominator in (3, 5, 7):  # the real root, as at school
            root = power(-base, exponent)
            return -root if exponent.numerator % 2 else root
    return complex(base) ** complex(exponent)


def factorial(number: Number) -> Number:
    return Fraction(math.factorial(_small_whole(number)))


def binomial(top: Number, bottom: Number) -> Number:
    return Fraction(math.comb(_small_whole(top), _small_whole(bottom)))


def equal(one: Value, other: Value) -> bool:
    match one, other:
        case Scalar(), Scalar():
            return all(map(_close, one.at, other.at))
        case Ordered(), Ordered():
            alike = one.brackets == other.brackets and len(one.items) == len(other.items)
            return alike and all(map(equal, one.items, other.items))
        case Relation(), Relation():
            return one.sign == other.sign and _proportional(one, other)
        case (Unordered(), _) | (_, Unordered()):
            pairs = [[equal(a, b) for b in members(other)] for a in members(one)]
            if not pairs or not members(other):
                return members(one) == members(other)
            return all(map(any, pairs)) and all(map(any, zip(*pairs, strict=True)))
    return one == other


def real_value(value: Value) -> Fraction | None:
    """Of a constant."""
    if not isinstance(value, Scalar) or len(set(value.at)) > 1 or value.at[0].imag:
        return None
    return Fraction(value.at[0].real)


def is_identity(value: Value) -> bool:
    """Whether it has a relation that is true, or false, whatever its variables are."""
    relations = (member for member in members(value) if isinstance(member, Relation))
    return any(equal(x.difference, constant(x.difference.at[0])) for x in relations)


def members(value: Value) -> tuple[Value, ...]:
    return value.items if isinstance(value, Unordered) else (value,)


def _proportional(one: Relation, other: Relation) -> bool:
    """An equation may be multiplied by any number, and an inequality by a positive one."""
    if equal(one.difference, constant(Fraction(0))) or equal(one.difference, other.difference):
        return equal(one.difference, other.difference)
    first, *rest = apply(lambda a, b: b / a, one.difference, other.difference).at
    allowed = first != 0 if one.sign == "=" else complex(first).real > 0
    return allowed and all(_close(first, each) for each in rest)


def _close(one: Number, other: Number) -> bool:
    if isinstance(one, Fraction) and isinstance(other, Fraction):
        return one == other
    try:
        return cmath.isclose(one, other, rel_tol=_TOLERANCE)
    except OverflowError:
        return False


def _bounded(number: Number) -> Number:
    if isinstance(number, Fraction):
        if _bits(number) > MAX_BITS:
            raise Unreadable
        return number
    if not cmath.isfinite(number):
        raise Unreadable
    return complex(number) + 0  # a negative zero would put a root on the other branch


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _small_whole(number: Number) -> int:
    if not isinstance(number, Fraction) or number.denominator != 1 or not 0 <= number <= 1_000:
        raise Unreadable
    return int(number)
