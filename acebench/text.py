"""Small pieces of text for people: counts and tags, and foreign text made safe to print."""

import re
from collections import Counter
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Spell out control characters, other than tabs and line feeds."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """With control characters spelt out, and each run of white space as one space."""
    return " ".join(escape_controls(text).split())


def folded(text: str) -> str:
    """Texts that differ only in case and spacing come out the same."""
    return " ".join(text.casefold().split())


def last_word(text: str) -> str:
    """Where a worked solution has its result. A closing full stop is left out."""
    return "".join(text.split()[-1:]).removesuffix(".")


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as `1 sample` or `1,200 samples`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def tagged(name: str, *tags: str | None) -> str:
    """Such as `ace (runs/a; partial)`. Empty tags are left out."""
    return f"{name} ({'; '.join(filter(None, tags))})" if any(tags) else name


def commonest(texts: Iterable[str]) -> list[str]:
    """One text, or none if none repeats. A tie goes to the first in sorted order."""
    given = sorted(text for text in texts if text.strip())
    counts = Counter(map(folded, given))
    best = max(given, key=lambda text: counts[folded(text)], default="")
    return [best] if counts[folded(best)] > 1 else []
