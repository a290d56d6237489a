"""Whether a journal's steps, rollouts, calls and texts agree with one another."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Context
from acebench.loading.options import build
from acebench.models.backends import is_remote
from acebench.models.backends.prices import given_price
from acebench.models.handle import requests_digest
from acebench.models.health_checks import HEALTH_ROLE
from acebench.models.request import ModelOptions
from acebench.protocol import probes
from acebench.protocol.loop import ANSWER_CHARS
from acebench.runlog.config import BASELINE, VOTE
from acebench.runlog.journal import key_of
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import (
    JUDGE,
    Answered,
    Began,
    Bounced,
    Call,
    Prediction,
    Rollout,
    Sent,
    Settled,
    Step,
    StepKey,
    Update,
)
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.order import Splits


def failed_at(rule: str, message: str, log: CellLog, where: StepKey) -> Finding:
    """A failure at the step that holds this place."""
    task = "" if where.stage == "fit" else where.task
    steps: list[Step] = [*log.of(Prediction), *log.of(Update)]
    for step in steps:
        if (step.phase, step.epoch, step.task) == (where.phase, where.epoch, task):
            return failed(rule, message, step)
    return failed(rule, f"{where}: {message}")


def check_learning(log: CellLog, splits: Splits) -> Iterator[Finding]:
    """An update's own calls and retries wait for the prediction, and a fit keeps off the test."""
    learned = (splits[use].samples for use in ("train", "dev") if use in splits)
    allowed = {"", *(sample.task.id for samples in learned for sample in samples)}
    predicted = set()
    for record in log.records:
        if isinstance(record, Prediction):
            predicted.add(attrs.evolve(key_of(record), stage="update"))
        elif isinstance(record, Sent | Rollout):
            where = record.call.where if isinstance(record, Sent) else record.where
            if where.stage == "update" and attrs.evolve(where, attempt=0) not in predicted:
                yield failed_at("ORDER-1", "the update began before the prediction.", log, where)
            elif where.stage == "fit" and where.task not in allowed:
                message = f"it used task {where.task}, which is in neither train nor dev."
                yield failed_at("FREEZE-1", message, log, where)


def check_predictions(log: CellLog) -> Iterator[Finding]:
    """Each prediction is the one first rollout on its sample."""
    rollouts: dict[StepKey, Rollout] = {}
    for rollout in log.of(Rollout):
        if rollouts.setdefault(rollout.where, rollout) is not rollout:
            yield failed_at("ORDER-1", "the same attempt was made twice.", log, rollout.where)
    empty = digest(dumps(Context()))
    for step in log.of(Prediction):
        first = rollouts.get(key_of(step))
        if not 0 <= step.score <= 1 or (step.error and step.score):
            message = f"it scores {step.score:g}. Scores run from 0 to 1, and a failure scores 0."
            yield failed("SCORE-1", message, step)
        elif first is None:
            if not step.error:  # a recall that fails leaves no rollout
                yield failed("SCORE-1", "it has a score, but no logged attempt.", step)
        elif log.cell.method in (BASELINE, VOTE) and first.context != empty:
            yield failed("BASE-1", "the baseline was given a context.", step)
        else:
            first = attrs.evolve(first, answer=first.answer[:ANSWER_CHARS])
            for name in ("score", "answer", "error", "context"):
                said, made = getattr(step, name), getattr(first, name)
                if said != made:
                    message = f"its {name} is {said!r}, but the agent's attempt has {made!r}."
                    yield failed("SCORE-1", message, step)


def check_calls(log: CellLog) -> Iterator[Finding]:
    """Each reply follows its call, and each step and rollout has the calls that it says it made."""
    unanswered: Counter[Call] = Counter()
    answered: defaultdict[StepKey, list[Call]] = defaultdict(list)
    cut_short: set[StepKey] = set()
    for record in log.records:
        if isinstance(record, Began):
            cut_short = set(answered)
        elif isinstance(record, Sent):
            unanswered[record.call] += 1
        elif isinstance(record, Settled):
            if record.call not in unanswered:
                message = "a call is settled as failed, though it was never sent."
                yield failed_at("SCORE-1", message, log, record.call.where)
            answered[record.call.where].append(record.call)
        elif isinstance(record, Bounced | Answered):
            call = record.call
            unanswered[call] -= 1
            if unanswered[call] < 0:
                yield failed_at("COST-1", "a reply is logged without its call.", log, call.where)
            if isinstance(record, Answered):
                if not _possible(record):
                    message = "a call's tokens, dollars or seconds are negative or not finite."
                    yield failed_at("COST-1", message, log, call.where)
                if record.reply.is_used:
                    answered[call.where].append(call)
        elif isinstance(record, Rollout | Prediction | Update):
            where = record.where if isinstance(record, Rollout) else key_of(record)
            if isinstance(record, Prediction):
                where = attrs.evolve(where, stage="recall")
            if not 0 <= record.seconds < math.inf:
                yield failed_at("COST-1", "its seconds are negative or not finite.", log, where)
            if _match(answered.pop(where, []), record.requests):
                continue
            if where in cut_short:  # its first attempt may have made calls that the second did not
                message = f"Not checked: the calls at {where}, where the run was interrupted."
                yield skipped("COST-1", message)
            else:
                message = f"the logged calls are not those that its {where.stage} made."
                yield failed_at("COST-1", message, log, where)


def _match(calls: list[Call], requests: str) -> bool:
    own = [call for call in calls if call.role != HEALTH_ROLE]
    return any(
        requests_digest([call.request for call in each]) == requests for each in (own, calls)
    )


def _possible(answer: Answered) -> bool:
    usage = attrs.astuple(answer.reply.usage) if answer.reply.usage else ()
    return all(0 <= each < math.inf for each in (*usage, answer.seconds, answer.reply.dollars or 0))


def check_prices(run: Run, log: CellLog) -> Iterator[Finding]:
    """Where the run names its own prices, the dollars follow from the tokens."""
    experiment, prices = run.config.experiment, {}
    for via, model in (("model", experiment.model), (JUDGE, experiment.judge)):
        if model and is_remote(model.name):
            given = {key: value for key, value in model.options.items() if key.endswith("_price")}
            prices[via] = given_price(build(ModelOptions, f"{via}.", given), embedding=False)
    for answer in log.of(Answered):
        if (price := prices.get(answer.call.via)) and (usage := answer.reply.usage):
            due, paid = price(usage, None), answer.reply.dollars
            if paid is None or not math.isclose(due, paid, abs_tol=1e-9):
                message = f"a call's tokens cost ${due:g}, but the journal has ${paid or 0:g}."
                yield failed_at("COST-1", message, log, answer.call.where)


def check_texts(run: Run, log: CellLog) -> Iterator[Finding]:
    """Each logged request and context matches the digest by which the records name it."""
    kept: set[str] = set()
    altered: set[str] = set()
    for text in run.texts(log.cell):
        (kept if digest(text.body) == text.digest else altered).add(text.digest)
    named = [(each.call.request, each.call.where, "request") for each in log.of(Sent)]
    named += [(each.context, each.where, "context") for each in log.of(Rollout)]
    named += [(r.interface, r.where, "declaration") for r in log.of(Rollout) if r.interface]
    for name, where, what in named:
        if name not in kept:
            yield failed_at("REPLAY-1", f"the text of a {what} is altered or gone.", log, where)
    if log.of(Prediction) and log.cell.start not in kept:
        yield failed("REPLAY-1", "the method's first state is not the one that run.json names.")
    if altered:
        yield failed("REPLAY-1", "the text of a file is altered.")


def check_models(run: Run) -> Iterator[Finding]:
    """One model serves all cells. The odd one out is the name that served fewer calls."""
    answers = [
        (log, each) for log in run.logs.values() for each in log.of(Answered) if each.reply.is_used
    ]
    names = Counter((each.call.via, each.reply.served) for _, each in answers if each.reply.served)
    usual = {via: served for (via, served), _ in reversed(names.most_common())}
    if run.config.experiment.model.name == "mock":
        usual["model"] = "mock"
    for log, answer in answers:
        call, served, message = answer.call, answer.reply.served, None
        allowed = ["model", *(["embedder"] if run.config.experiment.embedder else [])]
        if log.cell.probe and call.role in (probes.ROLE, HEALTH_ROLE):
            allowed.append(f"probe:{log.cell.probe.reflector}")
        if call.where.stage == "grade" and run.config.experiment.judge:
            allowed[0] = JUDGE
        if call.via not in allowed:
            message = f"a {call.role} call went to {call.via!r}, which this cell may not use."
        elif served and served != usual[call.via]:
            message = f"a {call.role} call was served by {served!r}, not {usual[call.via]!r}."
        if message:
            yield attrs.evolve(failed_at("MODEL-1", message, log, call.where), cell=log.cell.id)
