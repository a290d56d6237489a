"""What a cell learned: its final state, and the history of one line of its context."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import attrs

from acebench.contracts import Context, Example, Sample
from acebench.results.logged import StepId, predictions_in_order, step_id
from acebench.results.steps import StepLog, contexts, sample_of, samples_by_task, shown_at
from acebench.results.told import delay_of
from acebench.runlog.reader import CellLog, Run, SavedState, cell_folder, read_json
from acebench.runlog.shown import Shown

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


def final_texts(run: Run, log: CellLog, *, with_state: bool = True) -> dict[str, str]:
    """By name, what the method saved at the end, or else its last context, by its digest."""
    files = final_files(run, log)
    if files and (with_state or list(files) != [STATE]):
        return {name: final_text(path) for name, path in files.items()}
    last = [prediction.context for prediction in predictions_in_order(run, log)[-1:]]
    return dict(contexts(run, log.cell, last))


def picks_lines(run: Run, log: CellLog, steps: Sequence[StepLog]) -> bool:
    """Whether the method seems to choose lines for each task, as retrieval does.

    Then lines come back, or an example leaves the context and stays in the state.
    """
    names = [step.prediction.context for step in steps[:_STEPS_READ]]
    shown = dict(shown_at(run, log.cell, names))
    met: set[str] = set()
    dropped: set[str] = set()
    returns = 0
    for earlier, later in itertools.pairwise(shown[name] for name in names if name in shown):
        before, after = (set(str(context).split("\n")) for context in (earlier, later))
        met |= before
        returns += bool((after - before) & met)
        dropped |= _by_input(earlier).keys() - _by_input(later).keys()
    if returns > _RETURNING_SHARE * len(names):
        return True
    return bool(dropped) and not dropped.isdisjoint(_saved_beside(run, log))


def stored_examples(run: Run, log: CellLog, steps: Sequence[StepLog]) -> dict[int, str]:
    """By step, the example that its update stored. The journal has only digests of states.

    So it is read from the next context that shows it, or failing that from the final state.
    """
    names = (step.prediction.context for step in steps)
    examples = {name: _by_input(shown) for name, shown in shown_at(run, log.cell, names)}
    samples = {use: samples_by_task(run, use) for use in ("train", "test")}
    is_immediate = log.cell.window == 1 and not delay_of(log.cell)
    waiting: dict[str, tuple[StepLog, Sample]] = {}
    stored = {}
    for step in steps:
        for text, example in examples.get(step.prediction.context, {}).items():
            if is_immediate and text in waiting:
                stored[waiting.pop(text)[0].number] = example
        if step.outcome == "changed":
            sample = sample_of(run, step, samples[step.prediction.phase])
            waiting[sample.task.input] = step, sample
    beside = _saved_beside(run, log) if any(examples.values()) else {}
    for text, (step, sample) in waiting.items():
        if answers := [a for a in (sample.label, step.answer) if a in beside.get(text, ())]:
            stored[step.number] = Example(input=text, answer=answers[0])
    return {number: str(Context(examples=[example])) for number, example in stored.items()}


def _by_input(shown: Shown) -> dict[str, Example]:
    return {example.input: example for example in shown.context.examples}


def _saved_beside(run: Run, log: CellLog) -> dict[str, set[str]]:
    """Each text of the final state, with those of the same list or record."""
    path = cell_folder(run.folder, log.cell) / STATE
    if path not in final_files(run, log).values():
        return {}
    unread = [read_json(path, SavedState, checksum=False).state]
    beside = {}
    while unread:
        value = unread.pop()
        if isinstance(value, dict | list):
            parts = list(value.values()) if isinstance(value, dict) else value
            texts = {part for part in parts if isinstance(part, str)}
            beside.update(dict.fromkeys(texts, texts))
            unread += parts
    return beside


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
