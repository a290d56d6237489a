"""Admission: whether a verified run is also complete and clean."""

from collections.abc import Iterator

import attrs

from acebench.results.marks import TAINTS
from acebench.results.summary import Results
from acebench.verification.findings import Verification

_WORDS = {"failed": "broken", "partial": "met only in part", "skipped": "not checked in full"}


def with_admission(found: Verification, results: Results | None) -> Verification:
    """There are no `results` if a rule is broken, since the journals may then be damaged."""
    obstacles = (*_from_rules(found), *(_from_results(results) if results else ()))
    return attrs.evolve(found, admitted=not obstacles, obstacles=obstacles)


def _from_rules(found: Verification) -> Iterator[str]:
    for status, words in _WORDS.items():
        if rules := [rule for rule, own in found.rules.items() if own == status]:
            reasons = (each.message for each in found.findings if each.status == status)
            why = next(reasons, "No check covers it.").removesuffix(".")
            yield f"{', '.join(rules)} {words} ({why})"


def _from_results(results: Results) -> Iterator[str]:
    if not results.finished:
        yield "the run is unfinished"
    for mark, reason in TAINTS.items():
        if names := dict.fromkeys(row.name for row in results.cells if mark in row.marks):
            yield f"{', '.join(names)} marked {mark} ({reason})"
