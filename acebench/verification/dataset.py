"""Whether the stored samples are the dataset's own, and its scorer gives the logged scores."""

import contextlib
import itertools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from acebench.contracts import Sample
from acebench.errors import Failure, Stopped, UsageError
from acebench.execution.label_files import LabelFiles
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits, dataset_traits
from acebench.protocol.code_runs import replayed_runs
from acebench.protocol.exchanges import Recorded
from acebench.protocol.feedback import allowed_levels, default_levels
from acebench.protocol.grading import as_score, is_stale, is_unfinished, score_answer
from acebench.protocol.order import limited
from acebench.protocol.periods import periods_of
from acebench.protocol.pool import Pool
from acebench.protocol.voting import is_a_vote, majority
from acebench.results.constant import constants_of, recorded_constants
from acebench.runlog.config import SCORED, USUAL_FEEDBACK, samples_digest
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Rollout, StepKey
from acebench.verification.findings import Finding, failed, skipped, to_first_failure
from acebench.verification.grades import judge_again
from acebench.verification.installed import (
    TROUBLE,
    Unavailable,
    build_as_in_run,
    changed_since,
    cut_off_replies,
    reason_may_differ,
    refusal,
    require_exchanges,
    samples_by_step,
    self_contained,
)
from acebench.verification.journal import failed_at

_LACKS = "the dataset lacks a file or a working program here"
_REMOTE = re.compile(r"hf:|\w+://")


def check_dataset(
    run: Run, plugin: Plugin, label_files: LabelFiles, refused: Sequence[str]
) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and the files to withhold from methods. `refused` grows as it goes."""
    part, splits = run.config.experiment.dataset, run.config.splits
    with label_files:
        label_files.now_loading()
        dataset, code = build_as_in_run(plugin, part, refused)
        traits = dataset_traits(plugin.name, dataset)
        try:
            found = list(_check(run, plugin, dataset, traits, refused, same_code=code == part.code))
        finally:
            with contextlib.suppress(*TROUBLE):
                traits.close()
    scored = [splits[use].name for use in SCORED if use in splits]
    with contextlib.suppress(*TROUBLE):
        return found, label_files.withheld(plugin, traits, part.options, scored)
    return found, {}


def _check(
    run: Run,
    plugin: Plugin,
    dataset: Any,
    traits: DatasetTraits,
    refused: Sequence[str],
    *,
    same_code: bool,
) -> Iterator[Finding]:
    logs = [log for log in run.logs.values() if log.finished]
    changed = changed_since(run, plugin, run.config.experiment.dataset)
    excuse = changed or reason_may_differ(plugin, logs, same_code=same_code, modules=sys.modules)
    excuse = excuse or refusal(plugin, refused)
    if not excuse and traits.metrics != run.config.metrics:
        yield failed("SCORE-1", "run.json misstates the dataset's metrics.")
    if not excuse and bool(traits.judge) != bool(run.config.experiment.judge):
        yield failed("SCORE-1", "run.json misstates whether the dataset has a judge.")
    yield from _check_feedback(run, traits, excuse)
    certain = not excuse and self_contained(plugin, run.config.experiment.dataset.options)
    try:
        yield from _check_data(run, dataset, certain=certain)
    except Unavailable as reason:
        cause = refusal(plugin, refused) or changed or reason
        yield skipped("SCORE-1", f"The samples were not compared with the data: {cause}.")
        # A third party's scorer may rely on what loading left behind.
        excuse = excuse or (None if plugin.is_all_first_party else "the data was not loaded")
    try:
        checks: list[Iterable[Finding]] = [
            to_first_failure(_rescore(run, dataset, traits, log, certain), log.cell.id)
            for log in logs
        ]
        if traits.interactive:
            require_exchanges(run)
            cores = os.cpu_count() or 1  # an environment's work is done in other processes
            checks = Pool(cores).map(lambda check: list(check), checks)
        if judge := traits.judge:
            checks += [to_first_failure(judge_again(run, judge, log), log.cell.id) for log in logs]
        else:
            checks.append(_check_constants(run, dataset, traits))
        for found in itertools.chain(*checks):
            excuse = excuse or refusal(plugin, refused)
            yield skipped("SCORE-1", f"Not rescored: {excuse}.") if excuse else found
    except Unavailable as reason:
        yield skipped("SCORE-1", f"Not rescored: {refusal(plugin, refused) or reason}.")


def unconfirmed_feedback(run: Run, reason: object) -> Iterator[Finding]:
    """Only the dataset can excuse a run from one of the usual levels."""
    if set(USUAL_FEEDBACK) - set(run.config.required_feedback):
        yield skipped("BASE-1", f"The dataset's rules on feedback were not checked: {reason}.")


def _check_feedback(run: Run, traits: DatasetTraits, excuse: str | None) -> Iterator[Finding]:
    """A run may ask more of itself than the dataset does, as older folders do."""
    if set(USUAL_FEEDBACK) <= set(run.config.required_feedback):
        return
    experiment = run.config.experiment
    required = default_levels(allowed_levels(traits, experiment.split, experiment.setting))
    if excuse:
        yield from unconfirmed_feedback(run, excuse)
    elif required != run.config.required_feedback:
        yield failed("BASE-1", "run.json misstates the feedback levels that the dataset allows.")


def _check_data(run: Run, dataset: Any, *, certain: bool) -> Iterator[Finding]:
    experiment = run.config.experiment
    if any(isinstance(v, str) and _REMOTE.match(v) for v in experiment.dataset.options.values()):
        raise Unavailable("the data is online, and verify downloads nothing")
    for use, info in run.config.splits.items():
        try:
            whole = list(dataset.load(info.name))
        except TROUBLE:
            # Its message is left out: it may quote whichever file the folder chose to name.
            reason = f"the {info.name} split does not load here, with the options in run.json"
            raise Unavailable(reason) from None
        if samples_digest(whole) != info.whole and not certain:
            raise Unavailable(f"the {info.name} split here is not the one that the run used")
        used = limited(
            whole, experiment.train_limit if use in ("train", "dev") else experiment.limit
        )
        if odd := set(used) ^ set(run.samples(use)):
            task = min(each.task.id for each in odd)
            yield failed("SCORE-1", f"The stored {use} samples are not the dataset's: task {task}.")
        if use != "retest" and periods_of(whole) != info.periods:
            yield failed("ORDER-2", f"run.json misstates the order of the {use} split's periods.")
    test = run.config.splits["test"]
    if test.periods and "retest" not in run.config.splits and test.name == "test":
        with contextlib.suppress(*TROUBLE):
            if dataset.load("retest"):
                yield failed("SCORE-1", "The dataset has retests, which the run leaves out.")


def _check_constants(run: Run, dataset: Any, traits: DatasetTraits) -> Iterator[Finding]:
    try:
        constants = constants_of(run.samples, dataset, traits, os.cpu_count() or 1)
    except (UsageError, Stopped):
        raise Unavailable(_LACKS) from None
    if constants == recorded_constants(run):
        return
    if run.config.constants is None and any(cell.outdated for cell in run.config.cells):
        message = f"{run.made_by} recorded no constant answer, and the commonest label is not it."
        yield skipped("SCORE-1", message)
    else:
        yield failed("SCORE-1", "run.json misstates the best constant answer.")


def _rescore(
    run: Run, dataset: Any, traits: DatasetTraits, log: CellLog, certain: bool
) -> Iterator[Finding]:
    """An environment may honestly answer in another way each time, unless it is `certain`."""
    samples, cut = samples_by_step(run), cut_off_replies(log)
    samplings = defaultdict[StepKey, list[Rollout]](list)
    for rollout in log.of(Rollout):
        if is_a_vote(log.cell, rollout):
            sample = samples[rollout.where.phase, rollout.where.task]
            voters = samplings.pop(rollout.where, [])
            if not voters or rollout != majority(dataset, sample, voters):
                yield failed_at("SCORE-1", "its answer is not the majority's.", log, rollout.where)
            continue
        samplings[attrs.evolve(rollout.where, attempt=0)].append(rollout)
        if rollout.score is None or (rollout.error and not rollout.answer):
            continue
        if traits.judge and not is_unfinished(rollout.answer, cut[rollout.where]):
            continue
        try:
            sample = samples[rollout.where.phase, rollout.where.task]
            with replayed_runs(rollout.code_runs):
                if traits.interactive:
                    score = _act_again(dataset, sample, rollout)
                else:
                    score = score_answer(
                        dataset, traits, sample, rollout.answer, cut[rollout.where]
                    ).value
        except Failure:
            score = 0.0
        except (UsageError, Stopped):
            raise Unavailable(_LACKS) from None
        except TROUBLE as error:
            yield failed_at("SCORE-1", f"the scorer raises {error!r:.80}.", log, rollout.where)
            continue
        if score is None:
            message = "a fresh environment does not give the logged observations"
            if not certain:
                raise Unavailable(message)
            yield failed_at("SCORE-1", f"{message}.", log, rollout.where)
        elif abs(score - rollout.score) > 1e-9:
            message = f"the answer scores {score:g}, but the journal has {rollout.score:g}."
            yield failed_at("SCORE-1", message, log, rollout.where)
        elif not log.is_of_an_older_format and not rollout.error:
            stale = score < 1 and is_stale(dataset, traits, sample, rollout.answer)
            if rollout.stale != stale:
                message = "the journal misstates whether the answer is the former label."
                yield failed_at("SCORE-1", message, log, rollout.where)


def _act_again(dataset: Any, sample: Sample, rollout: Rollout) -> float | None:
    """The score of the logged actions in a fresh environment, or None if it answers otherwise."""
    with dataset.open(sample) as opened:
        environment = Recorded(opened)
        for each in rollout.exchanges or ():
            with contextlib.suppress(Failure):
                environment.step(each.action)
        if environment.exchanges != rollout.exchanges:
            return None
        return as_score(opened.score(rollout.answer)).value
