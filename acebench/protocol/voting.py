"""The cell `vote`: the answer that most of the baseline's samplings agree on."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs

from acebench.contracts import Context, Sample
from acebench.models.handle import requests_digest
from acebench.protocol.grading import would_credit
from acebench.protocol.rollout import Harness
from acebench.runlog.config import Cell
from acebench.runlog.journal import Journal
from acebench.runlog.records import Rollout, StepKey
from acebench.text import folded, last_word

_NO_LABEL = "no such label 0x5eed"


def vote(harness: Harness, journal: Journal, cell: Cell, key: StepKey, sample: Sample) -> Rollout:
    options = cell.defaults | cell.options
    samplings = [
        harness.rollout(
            journal,
            attrs.evolve(key, attempt=attempt),
            sample,
            Context(),
            temperature=options["temperature"],
        )
        for attempt in range(1, options["samples"] + 1)
    ]
    if logged := journal.rollout(key, samplings[0].context, "", options["temperature"]):
        return logged
    winner = majority(harness.dataset, sample, samplings)
    journal.write(winner)
    return winner


def is_a_vote(cell: Cell, rollout: Rollout) -> bool:
    """Whether it is a vote's result, which no agent made."""
    return cell.is_vote and not rollout.where.attempt


def majority(dataset: Any, sample: Sample, samplings: Sequence[Rollout]) -> Rollout:
    """A copy of the largest side's commonest answer. Neither a label nor a score has a say."""
    answered = [sampling for sampling in samplings if not sampling.error] or samplings[:1]
    # A scorer that needs no label to know a right answer would pick it out.
    may_ask = not any(would_credit(dataset, sample, _NO_LABEL, r.answer) for r in answered)

    @functools.cache
    def credits(label: str, answer: str) -> bool:
        return may_ask and would_credit(dataset, sample, label, answer)

    gists = [
        next((text for text in _endings(r.answer) if credits(text, r.answer)), r.answer)
        for r in answered
    ]
    sides: dict[str, list[int]] = {}
    for at in sorted(range(len(answered)), key=lambda at: len(gists[at])):
        agreeing = (
            gist
            for gist in sides
            if folded(gist) == folded(gists[at]) or credits(gist, answered[at].answer)
        )
        sides.setdefault(next(agreeing, gists[at]), []).append(at)
    largest = max(map(sorted, sides.values()), key=lambda side: (len(side), -side[0]))
    counts = Counter(folded(gists[at]) for at in largest)
    winner = answered[max(largest, key=lambda at: counts[folded(gists[at])])]
    return attrs.evolve(
        winner,
        where=attrs.evolve(winner.where, attempt=0),
        requests=requests_digest([]),
        seconds=0.0,
        unusable=0,
        votes=len(largest),
    )


def _endings(answer: str) -> list[str]:
    """The labels that the answer may stand for, the likeliest first."""
    last_line = "".join(answer.strip().splitlines()[-1:])
    stated = re.split(r" is |:", last_line)[-1]
    endings = (ending.strip(" *`$.\"'") for ending in (stated, last_line, last_word(answer)))
    return list(filter(None, endings))
