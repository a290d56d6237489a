"""Text that a method has in its first state, and shows only once it has had an update.

A frozen control never shows that text, so it cannot tell what the text is worth.
"""

import re
from collections.abc import Iterable, Iterator

from acebench.results.contamination import parts_of, tool_results
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction, Rollout

_CJK = "\u3040-\u9fff"  # these scripts have no spaces, so each character counts as a word
_WORD = re.compile(rf"[{_CJK}]|[^\W{_CJK}]+")
_PHRASE_WORDS = 6  # a heading has fewer
_LEAST_PHRASES = 10  # one sentence of fifteen words, or a few shorter ones

Phrase = tuple[str, ...]


def holds_back(run: Run, log: CellLog, control: CellLog | None) -> bool:
    """Whether the control lacks most of the first state's text that the cell was scored with."""
    if not log.cell.updates or not log.finished or log.is_of_an_older_format:
        return False
    start = run.texts_once(log.cell, [log.cell.start])
    first = _lines(part for text in start for part in parts_of(text.body))
    if not any(_phrases(first)):
        return False
    in_contexts = _shown(run, log)
    shown = {phrase for phrase in _phrases(first) if phrase in in_contexts}
    unmeasured = shown - _shown(run, control) if control else shown
    return len(unmeasured) >= max(_LEAST_PHRASES, len(shown) / 2)


def _shown(run: Run, log: CellLog) -> set[Phrase]:
    scored = (step.context for step in log.of(Prediction) if step.phase != "train" and step.context)
    lines = _lines(part for _, shown in run.shown(log.cell, scored) for part in shown.parts())
    rollouts = (rollout for rollout in log.of(Rollout) if rollout.where.phase != "train")
    lines |= _lines(result for rollout in rollouts for result in tool_results(rollout))
    return set(_phrases(lines))


def _lines(parts: Iterable[str]) -> set[str]:
    """One context repeats most lines of the last, so each line is kept once."""
    return {line for part in parts for line in part.splitlines()}


def _phrases(lines: Iterable[str]) -> Iterator[Phrase]:
    for line in lines:
        words = _WORD.findall(line)
        for at in range(len(words) - _PHRASE_WORDS + 1):
            yield tuple(words[at : at + _PHRASE_WORDS])
