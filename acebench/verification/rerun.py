"""Doing again what all cells share: loading the data, scoring, and the base agent's attempts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.contracts import Context, Sample
from acebench.errors import Failure
from acebench.loading.registry import Plugin
from acebench.protocol.order import limited
from acebench.protocol.rollout import Harness, as_score
from acebench.runlog.config import samples_digest
from acebench.runlog.journal import Journal
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Rollout
from acebench.verification.findings import Finding, failed, skipped, to_first_failure
from acebench.verification.installed import TROUBLE, Local, Unavailable, self_contained
from acebench.verification.journal import failed_at

_REMOTE = re.compile(r"hf:|\w+://")


def check_dataset(local: Local, logs: Sequence[CellLog]) -> Iterator[Finding]:
    """The stored samples are the dataset's own, and its scorer gives the logged scores."""
    part = local.run.config.experiment.dataset
    try:
        plugin = local.plugin("dataset", part.name)
        dataset = local.build(plugin, part.options)
    except Unavailable as reason:
        yield skipped("SCORE-1", f"Samples and scores were not checked: {reason}.")
        return
    try:
        doubt = local.doubt(plugin, logs, same_code=plugin.class_digest() == part.code)
        if not doubt and dict(getattr(dataset, "metrics", {})) != local.run.config.metrics:
            yield failed("SCORE-1", "run.json misstates the dataset's metrics.")
        certain = not doubt and self_contained(plugin, part.options)
        try:
            yield from _check_data(local, plugin, dataset, certain)
        except Unavailable as reason:
            yield skipped("SCORE-1", f"The samples were not compared with the data: {reason}.")
            # Another's scorer may rely on what loading left behind.
            doubt = doubt or (None if plugin.first_party else "the data was not loaded")
        if hasattr(dataset, "open"):
            yield skipped("SCORE-1", "Not rescored: an interactive task's score is its world's.")
            return
        for log in logs:
            for found in to_first_failure(_rescore(local.run, dataset, log), log.cell.id):
                doubt = doubt or local.refusal(plugin)
                yield skipped("SCORE-1", f"Not rescored: {doubt}.") if doubt else found
    finally:
        with suppress(*TROUBLE):
            dataset.close()


def _check_data(local: Local, plugin: Plugin, dataset: Any, certain: bool) -> Iterator[Finding]:
    config = local.run.config
    options = config.experiment.dataset.options.values()
    if any(isinstance(each, str) and _REMOTE.match(each) for each in options):
        raise Unavailable("verify downloads nothing")
    for use, info in config.splits.items():
        learned = use in ("train", "dev")
        try:
            whole = list(dataset.load(info.name))
        except TROUBLE:
            # Its message is left out: it may quote whichever file the folder chose to name.
            reason = f"the {info.name} split does not load here, with the options in run.json"
            raise Unavailable(local.refusal(plugin) or reason) from None
        if samples_digest(whole) != info.whole and not certain:
            raise Unavailable(f"the {info.name} split here is not the one that the run used")
        used = limited(whole, config.experiment.train_limit if learned else config.experiment.limit)
        if odd := set(used) ^ set(local.run.samples(use)):
            task = min(each.task.id for each in odd)
            yield failed("SCORE-1", f"The stored {use} samples are not the dataset's: task {task}.")


def _rescore(run: Run, dataset: Any, log: CellLog) -> Iterator[Finding]:
    samples = _samples(run)
    for rollout in log.of(Rollout):
        if rollout.score is None or (rollout.error and not rollout.answer):
            continue
        try:
            score = as_score(
                dataset.score(samples[rollout.where.phase, rollout.where.task], rollout.answer)
            ).value
        except Failure:
            score = 0.0
        except TROUBLE as error:
            yield failed_at("SCORE-1", f"the scorer raises {error!r:.80}.", log, rollout.where)
            continue
        if abs(score - rollout.score) > 1e-9:
            message = f"the answer scores {score:g}, but the journal has {rollout.score:g}."
            yield failed_at("SCORE-1", message, log, rollout.where)


def check_agent(local: Local, logs: Sequence[CellLog]) -> Iterator[Finding]:
    """Given the logged contexts and replies, the base agent asks and answers as it did."""
    part = local.run.config.experiment.agent
    try:
        plugin = local.plugin("agent", part.name)
        if getattr(plugin.factory, "interactive", False):
            raise Unavailable("an interactive agent needs its environment")
        agent = local.build(plugin, part.options)
    except Unavailable as reason:
        yield skipped("AGENT-1", f"The agent was not run again: {reason}.")
        return
    bench = Harness(agent=agent, dataset=None, splits={}, meter=local.meter())
    for log in logs:
        for found in to_first_failure(_rerun(local.run, bench, log), log.cell.id):
            doubt = local.doubt(plugin, [log], same_code=plugin.class_digest() == part.code)
            yield skipped("AGENT-1", f"The agent was not run again: {doubt}.") if doubt else found


def _rerun(run: Run, bench: Harness, log: CellLog) -> Iterator[Finding]:
    samples, journal = _samples(run), Journal(lambda _: None, log.of(Answered))
    shown: dict[str, list[Rollout]] = {}
    for rollout in log.of(Rollout):
        shown.setdefault(rollout.context, []).append(rollout)
    for text in run.texts(log.cell, set(shown)):  # one at a time: all could fill the memory
        for logged in shown.pop(text.digest, ()):
            where = logged.where
            try:
                context = converter.loads(text.body, Context)
                sample = samples[where.phase, where.task]
                again = bench.rollout(journal, where, sample, context, graded=False)
            except TROUBLE:
                again = attrs.evolve(logged, requests="")
            if again.requests != logged.requests:
                message = "the logged requests are not those of the base agent."
                yield failed_at("AGENT-1", message, log, where)
            elif (again.answer, again.trace) != (logged.answer, logged.trace):
                message = "the answer is not what the base agent makes of the logged reply."
                yield failed_at("AGENT-1", message, log, where)


def _samples(run: Run) -> dict[tuple[str, str], Sample]:
    """By phase and task. As in a trainer, a task that is in both train and dev is train's."""
    phases = {"dev": "train", "train": "train", "test": "test", "transfer": "transfer"}
    return {(phases[use], each.task.id): each for use in phases for each in run.samples(use)}
