"""Several verified folders, ranked against each other: what `acebench compare` finds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs

from acebench.errors import UsageError
from acebench.results.comparable import PAIRED_SPLITS, split_of
from acebench.results.contrasts import Contrast
from acebench.results.gate import Gate
from acebench.results.methods import MethodResult
from acebench.results.notes.tasks import gathered
from acebench.results.ranking import Ranking, rankings
from acebench.results.summary import Results
from acebench.results.verdicts import Constant


@attrs.frozen(kw_only=True)
class Skip:
    """A check that `verify` could not do. In a suite, `cell` is `TASK` or `TASK/CELL`."""

    rule: str
    cell: str | None
    reason: str


@attrs.frozen(kw_only=True)
class Compared:
    """`seeds` are those that all folders have. `averages` span both of AppWorld's test splits."""

    folders: Sequence[Results]
    seeds: tuple[int, ...]
    rankings: Sequence[Ranking]
    averages: Sequence[MethodResult]
    changes: Sequence[Contrast]
    regressions: tuple[str, ...]
    outside: Mapping[str, float]
    notes: tuple[str, ...]

    @property
    def contrasts(self) -> list[Contrast]:
        return [pair for ranking in self.rankings for pair in ranking.contrasts]

    @property
    def constants(self) -> dict[str, Constant]:
        """By split, or by a suite's task."""
        return {task: c for results in self.folders for task, c in results.constants.items()}


def compared(
    verified: Mapping[Results, Sequence[Skip]], gate: Gate, outside: Mapping[str, float]
) -> Compared:
    """The folders must be comparable. The first is the gate's reference."""
    if not all(0 <= score <= 1 for score in outside.values()):
        raise UsageError("An outside score is a share from 0 to 1: write 78.3% as 0.783.")
    seeds = _common_seeds(list(verified))
    folders = [_as_rival(results, skips, seeds) for results, skips in verified.items()]
    methods = [method for results in folders for method in results.methods]
    boards = rankings(method for method in methods if method.seed_scores)
    changes, regressions = gate.check(methods)

    notes: list[str] = []
    for results, skips in verified.items():
        notes += _unchecked(results, skips)
    every_note = {results.out: results.notes for results in verified}
    notes += (note.text for note in gathered(every_note, left_out=["mock"]))
    ranked = [place.method for ranking in boards for place in ranking.ranked]
    if any(len(task.rows) > len(task.run.seeds) for m in ranked for task in m.by_task.values()):
        notes.append(
            "The folders hold different seeds. A score uses all of an entry's seeds, but a pair "
            "only those that both have, so the two can disagree. Run the same seeds in each."
        )
    if gate.has_limits and not regressions:
        notes.append(f"The gate passed: no regression from {folders[0].out}.")
    return Compared(
        folders=folders,
        seeds=tuple(sorted({seed for task_seeds in seeds.values() for seed in task_seeds})),
        rankings=boards,
        averages=list(_averages(methods)),
        changes=changes,
        regressions=tuple(regressions),
        outside=outside,
        notes=tuple(notes),
    )


def _common_seeds(folders: Sequence[Results]) -> dict[str, set[int]]:
    """By task. A run of the baseline alone may have no seeds, and asks for none."""
    common: dict[str, set[int]] = {}
    for results in folders:
        for run in results.runs:
            if run.seeds:
                task = "" if results.is_plain else run.name
                common[task] = common.get(task, set(run.seeds)) & set(run.seeds)
    return common


def _as_rival(results: Results, skips: Sequence[Skip], seeds: Mapping[str, set[int]]) -> Results:
    """A plain run's task is named for its split, since the same data may lie at another path."""
    replays = {skip.cell: skip.reason for skip in skips if skip.rule == "REPLAY-1"}
    runs = []
    for run in results.runs:
        task = "" if results.is_plain else run.name
        rival = attrs.evolve(
            run,
            name=task or split_of(run.scores.run),
            seeds=seeds.get(task, ()),
            unreplayed={
                cell: replays[_path(task, cell)]
                for cell in run.scores.results
                if _path(task, cell) in replays
            },
        )
        runs.append(rival)
    return attrs.evolve(results, runs=runs)


def _unchecked(results: Results, skips: Sequence[Skip]) -> Iterator[str]:
    """A check of a cell that is not listed, such as a superseded one, is of no concern."""
    unlisted = {
        _path("" if results.is_plain else run.name, row.cell)
        for run in results.runs
        for row in run.scores.results.values()
        if not row.is_scored
    }
    if rules := sorted({skip.rule for skip in skips if skip.cell not in unlisted}):
        yield (
            f"{results.out}: {', '.join(rules)} could not be checked in full. `acebench verify` "
            "says why."
        )


def _path(task: str, cell: str) -> str:
    return f"{task}/{cell}" if task else cell


def _averages(methods: Sequence[MethodResult]) -> Iterator[MethodResult]:
    """Methods of the same name on the two splits pair up, in the order that their folders came."""
    by_name: defaultdict[object, list[MethodResult]] = defaultdict(list)
    for method in methods:
        if method.metrics and not method.first.cell.control:
            by_name[method.label, method.setting, method.feedback].append(method)
    for namesakes in by_name.values():
        sides = ([m for m in namesakes if m.tasks == (split,)] for split in PAIRED_SPLITS)
        for first, second in zip(*sides, strict=False):
            yield attrs.evolve(
                first, tasks=PAIRED_SPLITS, by_task={**first.by_task, **second.by_task}
            )
