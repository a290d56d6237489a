"""Whether a run that an earlier version of a dataset scored would score the same today."""

import contextlib
from collections.abc import Iterator

import attrs

from acebench.execution.guard import Guard
from acebench.loading.options import defaults_of
from acebench.loading.registry import Plugin
from acebench.loading.traits import dataset_traits
from acebench.loading.versions import version_in
from acebench.protocol.rollout import score_answer
from acebench.runlog.reader import Run
from acebench.runlog.records import Rollout
from acebench.text import counted
from acebench.verification.findings import Finding
from acebench.verification.installed import (
    TROUBLE,
    build_as_in_run,
    cut_off_replies,
    samples_by_step,
)


def regraded(run: Run, plugin: Plugin, guard: Guard) -> Iterator[Finding]:
    """A note, if any answer would not. The run broke no rule by that."""
    part, newest = run.config.experiment.dataset, defaults_of(plugin.factory).get("version")
    if (version := version_in(part, plugin).get("version", newest)) == newest:
        return
    changed: list[tuple[str, str]] = []
    with contextlib.suppress(*TROUBLE):  # a damaged run is for the other checks to report
        today = attrs.evolve(part, options=part.options | {"version": newest})
        changed += _changed(run, plugin.name, build_as_in_run(plugin, today, guard)[0])
    if changed:
        answer, label = changed[0]
        message = (
            f"Version {version} of the dataset scored this run. Version {newest} grades "
            f"{counted(len(changed), 'answer')} otherwise, such as {answer[-60:]!r} for the label "
            f"{label[-40:]!r}."
        )
        yield Finding(status="note", rule="SCORE-1", message=message)


def _changed(run: Run, name: str, dataset: object) -> Iterator[tuple[str, str]]:
    samples, traits = samples_by_step(run), dataset_traits(name, dataset)
    for log in run.logs.values():
        cut = cut_off_replies(log)
        for each in log.of(Rollout):
            if each.score is not None and not each.error:
                sample = samples[each.where.phase, each.where.task]
                again = score_answer(dataset, traits, sample, each.answer, cut[each.where])
                if again.value != each.score:
                    yield each.answer, sample.label
