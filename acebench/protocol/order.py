"""Which samples are used, and in what order (ORDER-2)."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from acebench.contracts import Sample
from acebench.protocol.periods import periods_of
from acebench.runlog.config import SCORED
from acebench.runlog.reader import Run


def rank(*parts: object) -> str:
    """The SHA-256 of the parts joined by colons: a shuffle that no library version can change."""
    return hashlib.sha256(":".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()


@attrs.frozen(kw_only=True)
class Split:
    """The samples of a dataset's split that a run uses, after any limit, and their `periods`."""

    name: str
    samples: tuple[Sample, ...]
    periods: tuple[str, ...] = ()

    def ordered(self, seed: int, epoch: int = 0) -> list[Sample]:
        """Period by period, and shuffled within each."""
        places = {period: place for place, period in enumerate((None, *self.periods))}

        def key(sample: Sample) -> tuple[int, str]:
            return places[sample.period], rank(seed, epoch, sample.task.id)

        return sorted(self.samples, key=key)


def stored_split(run: Run, use: str) -> Split:
    info = run.config.splits[use]
    return Split(name=info.name, samples=tuple(run.samples(use)), periods=info.periods)


def stored_splits(run: Run) -> dict[str, Split]:
    """By use. A folder may name anything, and only these are read."""
    uses = ("train", "dev", *SCORED)
    return {use: stored_split(run, use) for use in uses if use in run.config.splits}


def limited(samples: Sequence[Sample], limit: int | None) -> list[Sample]:
    """The same for every seed. Each period has its share of the limit, and at least one group."""
    by_period: dict[str | None, list[Sample]] = {period: [] for period in periods_of(samples)}
    for sample in samples:
        by_period.setdefault(sample.period, []).append(sample)
    picked: list[Sample] = []
    passed = 0
    for part in by_period.values():
        passed += len(part)
        due = min(limit or len(samples), len(samples)) * passed // len(samples)
        picked += _first_groups(part, due - len(picked))
    return sorted(picked, key=lambda sample: sample.task.id)


def _first_groups(samples: Iterable[Sample], limit: int) -> list[Sample]:
    """As many whole groups as fit the limit, but at least one."""
    groups: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.task.id if sample.group is None else sample.group].append(sample)
    picked: list[Sample] = []
    for name in sorted(groups, key=lambda name: rank("limit", name)):
        if picked and len(picked) + len(groups[name]) > limit:
            break
        picked += groups[name]
    return picked
