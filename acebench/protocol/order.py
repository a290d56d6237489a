"""Which samples are used, and in what order (ORDER-2)."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from acebench.contracts import Sample


def rank(*parts: object) -> str:
    """The SHA-256 of the parts joined by colons: a shuffle that no library version can change."""
    return hashlib.sha256(":".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()


def ordered(samples: Iterable[Sample], seed: int, epoch: int = 0) -> list[Sample]:
    return sorted(samples, key=lambda sample: rank(seed, epoch, sample.task.id))


def limited(samples: Iterable[Sample], limit: int | None) -> list[Sample]:
    """As many whole groups as fit the limit, but at least one; the same for every seed."""
    groups: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.task.id if sample.group is None else sample.group].append(sample)
    picked: list[Sample] = []
    for name in sorted(groups, key=lambda name: rank("limit", name)):
        if picked and limit is not None and len(picked) + len(groups[name]) > limit:
            break
        picked += groups[name]
    return sorted(picked, key=lambda sample: sample.task.id)
