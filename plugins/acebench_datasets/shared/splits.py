"""Naming and splitting a dataset's samples."""

import hashlib
from collections.abc import Collection

import acebench


def require_split(split: str, known: Collection[str]) -> None:
    if split not in known:
        raise acebench.MissingSplit(
            f"This dataset has no {split} split. It has: {', '.join(known)}."
        )


def opaque(name: str) -> str:
    """The first 16 hex digits of its SHA-256: an id that tells nothing, or a place in a shuffle."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]
