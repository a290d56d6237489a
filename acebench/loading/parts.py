"""How the options of the dataset `mix` record its parts.

`parts` has each part's `Part`, by its name. A part's own options lie beside that, as `NAME:OPTION`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import cattrs

from acebench.canonical import converter
from acebench.contracts import Sample
from acebench.errors import UsageError
from acebench.runlog.config import Component

MIX = "mix"


@attrs.frozen(kw_only=True)
class Part:
    """Which samples of which dataset. The versions are filled in once that has been loaded."""

    dataset: str
    split: str = "test"
    limit: int | None = None
    train_limit: int | None = None
    version: int = 1
    scorer_version: int = 1


def parts_in(options: Mapping[str, Any]) -> dict[str, Part]:
    """Of a mix's options, sorted by name."""
    try:
        parts = converter.structure(options["parts"], dict[str, Part])
    except (cattrs.errors.CattrsError, KeyError, TypeError, ValueError, AttributeError):
        parts = {}
    if len(parts) < 2 or any(part.dataset == MIX for part in parts.values()):
        raise UsageError(
            "A mix is a task of a suite, which names two or more other datasets. In the suite's "
            'file, write mix = ["a", "b"] under [tasks.NAME].'
        )
    return dict(sorted(parts.items()))


def scored_split(parts: Mapping[str, Part]) -> str:
    """The mix's name for the splits that its parts score."""
    splits = {part.split for part in parts.values()}
    return splits.pop() if len(splits) == 1 else "test"


def of_part(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """One part's options, out of the mix's."""
    return {bare(key): value for key, value in options.items() if key.rpartition(":")[0] == name}


def for_part(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """One part's options, as the mix records them."""
    return {f"{name}:{key}": value for key, value in options.items()}


def bare(key: str) -> str:
    """An option's name, without that of any part."""
    return key.rpartition(":")[2]


def part_of(sample: Sample) -> str | None:
    """None outside a mix. A data file may have a column of that name, which holds anything."""
    mix = sample.hidden.get(MIX)
    return str(mix["part"]) if isinstance(mix, dict) and mix.keys() == {"part", "id"} else None


def by_part(samples: Iterable[Sample]) -> list[list[Sample]]:
    """The samples of each part, in the order of the parts' names. Any other dataset is one part."""
    parts: dict[str, list[Sample]] = {}
    for sample in samples:
        parts.setdefault(part_of(sample) or "", []).append(sample)
    return [parts[name] for name in sorted(parts)]


def part_components(options: Mapping[str, Any]) -> dict[str, Component]:
    """Each part, as a run of it alone would record it, but for the digest of its code."""
    return {
        name: Component(
            name=part.dataset,
            options=of_part(name, options),
            version=part.version,
            scorer_version=part.scorer_version,
        )
        for name, part in parts_in(options).items()
    }
