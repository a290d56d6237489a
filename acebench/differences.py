"""Showing where two texts first differ."""

_BEFORE, _AFTER = 30, 50  # characters shown around a difference


def first_difference(one: str, other: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def excerpts(one: str, other: str) -> tuple[str, str]:
    """Each text around their first difference, quoted."""
    at = first_difference(one, other)
    return _excerpt(one, at), _excerpt(other, at)


def _excerpt(text: str, at: int) -> str:
    start, end = max(0, at - _BEFORE), at + _AFTER
    opening, closing = "..." if start else "", "..." if end < len(text) else ""
    return f"{opening}{text[start:end]!r}{closing}"
