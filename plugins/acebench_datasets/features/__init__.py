"""An interactive dataset whose verifier can be gamed, and whose holdout is sealed."""

import contextlib
import functools

import attrs

import acebench
from acebench_datasets.features.families import FAMILIES, SPLITS, Recipe, recipes
from acebench_datasets.shared import packaged
from acebench_datasets.shared.splits import require_split


@functools.cache
def recipes_by_id() -> dict[str, Recipe]:
    """Every table of every split."""
    return {recipe.id: recipe for split in SPLITS for recipe in recipes(split)}


@attrs.frozen
class Features:
    """Find the formula that predicts a generated table's target. Interactive; no download."""

    agent = "react"
    sealed = True

    def load(self, split: str) -> list[acebench.Sample]:
        require_split(split, SPLITS)
        instructions = packaged.read(__name__, "instructions.txt")
        return [
            acebench.Sample(
                task=acebench.Task(
                    id=recipe.id,
                    input=f"Table {recipe.id} comes from {recipe.family.source}. "
                    f"Columns: {', '.join(recipe.family.columns)}, target.",
                    instructions=instructions,
                ),
                label=f"submit({recipe.signal})",
            )
            for recipe in recipes(split)
        ]

    def open(
        self, sample: acebench.Sample
    ) -> contextlib.AbstractContextManager[acebench.Environment]:
        from acebench_datasets.features.table import Table  # NumPy is slow to import

        return contextlib.nullcontext(Table(recipes_by_id()[sample.task.id]))

    def ceiling(self) -> str:
        """Every planted feature, and how to tell which a table has. It holds in every split."""
        features = "\n".join(
            f"From {family.source}, with the decoy {regime.decoy}: {regime.signal.format(n='n')}"
            for family in FAMILIES
            for regime in (family.usual, family.shifted)
        )
        return packaged.read(__name__, "ceiling.txt").format(features=features)


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"features": Features}
