"""Refusing a split that a dataset does not have."""

from collections.abc import Collection

import acebench


def require_split(split: str, known: Collection[str]) -> None:
    if split not in known:
        raise acebench.MissingSplit(
            f"This dataset has no {split} split. It has: {', '.join(known)}."
        )
