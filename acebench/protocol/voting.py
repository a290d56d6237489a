"""The cell `vote`: the answer that most of the baseline's samplings agree on."""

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
    """A copy of the first sampling of the largest side. Neither a label nor a score has a say."""
    answered = [sampling for sampling in samplings if not sampling.error] or samplings[:1]
    # A scorer that needs no label to know a right answer would pick it out.
    may_ask = not any(would_credit(dataset, sample, _NO_LABEL, r.answer) for r in answered)

    def says(answer: str, gist: str) -> bool:
        is_same = folded(answer) == folded(gist)
        return is_same or (may_ask and would_credit(dataset, sample, gist, answer))

    sides: dict[str, list[Rollout]] = {}
    for sampling in answered:
        answer = sampling.answer
        gist = next(gist for gist in (*sides, *_gists(answer)) if says(answer, gist))
        sides.setdefault(gist, []).append(sampling)
    largest = max(sides.values(), key=len)
    return attrs.evolve(
        largest[0],
        where=attrs.evolve(largest[0].where, attempt=0),
        requests=requests_digest([]),
        seconds=0.0,
        unusable=0,
        votes=len(largest),
    )


def _gists(answer: str) -> list[str]:
    """The labels that the answer may stand for, shortest first. The last is the whole of it."""
    last_line = "".join(answer.strip().splitlines()[-1:])
    endings = [last_word(answer), *(last_line.rpartition(mark)[2] for mark in (" is ", ":", "="))]
    bare = (ending.strip(" *`$.\"'") for ending in (*endings, last_line))
    return [*sorted(filter(None, dict.fromkeys(bare)), key=len), answer]
