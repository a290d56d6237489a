"""The unit that follows a number, and conversions between units, by pint."""

import functools
import re
import threading
from fractions import Fraction
from typing import Any

_NAME = r"(?!or\b|and\b)[^\W\d_]{1,20}(?:\^-?\d|[²³])?"
UNIT = re.compile(
    rf"[* ]*(%|percent|° ?[CF]\b|°|degrees? [CF]\w*"
    rf"|(?:square |cubic )?{_NAME}(?:(?:[/·]| per ){_NAME}){{0,3}})"
)
_LOCK = threading.Lock()


def unit_at(text: str) -> str:
    """The one that opens the text. It may be any noun, such as `goats`."""
    unit = UNIT.match(text)
    name = re.sub(r"(?:° ?|degrees? )([CF])\w*", r"deg\1", unit[1]) if unit else ""
    return {"percent": "%", "°": "degree"}.get(name, name)


def is_measure(unit: str) -> bool:
    return _converted(Fraction(1), unit, unit) is not None


def converted(value: Fraction, unit: str, to: str) -> Fraction | None:
    """None if they do not measure the same thing."""
    singular, other = (re.sub(r"(?<=\w\w)e?s?$", "", name.lower()) for name in (unit, to))
    if unit == to or (singular == other and max(len(unit), len(to)) > 3):  # mW is not MW
        return value
    return _converted(value, unit, to)


@functools.lru_cache(1_000)
def _converted(value: Fraction, unit: str, to: str) -> Fraction | None:
    with _LOCK:
        registry = _registry()
        try:
            unit, to = (name if name in registry else name.lower() for name in (unit, to))
            return Fraction(f"{registry.Quantity(float(value), unit).m_as(to):.12g}")
        except Exception:  # pint reports text that is no unit with errors of every type
            return None


@functools.cache
def _registry() -> Any:
    import pint  # it takes a second, and most runs never need it

    return pint.UnitRegistry()
