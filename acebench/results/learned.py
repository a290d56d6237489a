"""What a cell learned: its final state, and the history of one line of its context."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import attrs

from acebench.results.logged import StepId, step_id
from acebench.results.steps import StepLog, contexts
from acebench.results.told import delay_of
from acebench.runlog.reader import CellLog, Run, SavedState, cell_folder, read_json

STATE = "state.json"
_STEPS_READ, _RETURNING_SHARE = 50, 0.2


@attrs.frozen(kw_only=True)
class Stretch:
    """Some steps, with their mean score and the baseline's on the same samples, if it had them."""

    name: str
    steps: int
    score: float
    baseline_score: float | None


@attrs.frozen(kw_only=True)
class Followed:
    """`first` and `last` are the numbers of the first and last steps that were shown the line."""

    line: str
    first: int
    last: int
    stretches: tuple[Stretch, ...]


def final_files(run: Run, log: CellLog) -> dict[str, Path]:
    """By name, the method's own view of its state after the last update, or else the state."""
    if not log.finished or not log.cell.learns:
        return {}
    folder = cell_folder(run.folder, log.cell)
    paths = sorted(folder.glob("files/**/*"), key=lambda p: (p.parent, p.stem, p.suffix))
    files = {path.relative_to(folder / "files").as_posix(): path for path in paths}
    files = files or ({} if log.cell.stateful else {STATE: folder / STATE})
    # A link in a stranger's folder must not put one of the reader's files on a page.
    home = run.folder.resolve()
    return {n: p for n, p in files.items() if p.is_file() and p.resolve().is_relative_to(home)}


def final_text(path: Path) -> str:
    """A state that is a text, or a list of them, reads as it would in a context."""
    if path.name != STATE or path.parent.parent.name != "cells":
        return path.read_text(encoding="utf-8", errors="replace")
    state = read_json(path, SavedState, checksum=False).state
    texts = state if isinstance(state, list) else [state]
    if all(isinstance(each, str) for each in texts):
        return "\n".join(texts)
    return json.dumps(state, indent=1, ensure_ascii=False)


def picks_lines(run: Run, log: CellLog, steps: Sequence[StepLog]) -> bool:
    """Whether the method seems to choose lines for each task, as retrieval does: they come back.

    It may then show a line long after the update that wrote it, as it does if updates are delayed.
    """
    if delay_of(log.cell):
        return True
    names = [step.prediction.context for step in steps[:_STEPS_READ]]
    lines = {name: set(text.split("\n")) for name, text in contexts(run, log.cell, names)}
    met: set[str] = set()
    returns = 0
    for earlier, later in itertools.pairwise(lines.get(name, set()) for name in names):
        met |= earlier
        returns += bool((later - earlier) & met)
    return returns > _RETURNING_SHARE * len(names)


def followed(
    run: Run,
    log: CellLog,
    steps: Sequence[StepLog],
    part: str,
    baseline: Mapping[StepId, float],
) -> Iterator[Followed]:
    """Each line that holds `part`, in any case. `baseline` has scores by step."""
    holders: dict[str, set[str]] = {}
    for name, text in contexts(run, log.cell, (each.prediction.context for each in steps)):
        for line in text.split("\n"):
            if part.casefold() in line.casefold():
                holders.setdefault(line, set()).add(name)
    for line, names in holders.items():
        shown = [each for each in steps if each.prediction.context in names]
        first = shown[0].number
        groups = {
            "before it": steps[: first - 1],
            "with it": shown,
            "later, without it": [e for e in steps[first:] if e.prediction.context not in names],
        }
        stretches = tuple(_stretch(name, own, baseline) for name, own in groups.items() if own)
        yield Followed(line=line, first=first, last=shown[-1].number, stretches=stretches)


def _stretch(name: str, steps: Sequence[StepLog], baseline: Mapping[StepId, float]) -> Stretch:
    made = [each.prediction for each in steps]
    theirs = [
        baseline[step_id(prediction)] for prediction in made if step_id(prediction) in baseline
    ]
    return Stretch(
        name=name,
        steps=len(made),
        score=fmean(each.score for each in made),
        baseline_score=fmean(theirs) if len(theirs) == len(made) else None,
    )
