"""Whether a judge's grades follow from its logged replies, and each score from a grade."""

from collections import defaultdict
from collections.abc import Iterator

from acebench.errors import Failure, Halt
from acebench.protocol.grading import JudgeFunction, is_unfinished, judge_answer
from acebench.runlog.config import BASELINE
from acebench.runlog.journal import Journal
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Began, Graded, Rollout
from acebench.text import commonest
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.installed import TROUBLE, cut_off_replies, samples_by_step, stopped_meter
from acebench.verification.journal import failed_at


def check_grades(run: Run) -> Iterator[Finding]:
    """From the journals alone. A cell may hold a grade that another paid for."""
    logs = run.logs.values()
    paid = {(answer.call, answer.reply.text) for log in logs for answer in log.of(Answered)}
    has_lost_records = any(began.after_loss for log in logs for began in log.of(Began))
    samples = samples_by_step(run)
    scores: defaultdict[object, set[float | None]] = defaultdict(set)
    for log in logs:
        for graded in log.of(Graded):
            if any((asked.call, asked.reply.text) not in paid for asked in graded.calls):
                message = "a grade rests on a reply that no cell has logged."
                if has_lost_records:
                    yield skipped("SCORE-1", f"Records were lost, and {message}")
                else:
                    yield failed_at("SCORE-1", message, log, graded.where)
            given = scores[samples.get((graded.where.phase, graded.where.task)), graded.answer]
            given.update({graded.score} - {None})
            if len(given) > 1:
                yield failed_at("SCORE-1", "one answer has two grades.", log, graded.where)
        if log.finished:
            yield from _check_scores(run, log)


def _check_scores(run: Run, log: CellLog) -> Iterator[Finding]:
    samples, cut_off = samples_by_step(run), cut_off_replies(log)
    grades = {
        (samples.get((graded.where.phase, graded.where.task)), graded.answer): graded.score
        for graded in log.of(Graded)
    }
    for rollout in log.of(Rollout):
        where, answer = rollout.where, rollout.answer
        if rollout.score is None or (rollout.error and not answer):
            continue
        key = samples.get((where.phase, where.task)), answer
        if is_unfinished(answer, cut_off[where]):
            continue  # it is scored again with the dataset
        if key not in grades or (grades[key] or 0) != rollout.score:
            yield failed_at("SCORE-1", "its score is not the judge's grade.", log, where)
        elif grades[key] is None and not rollout.error:
            yield failed_at("SCORE-1", "the judge's failure is hidden.", log, where)
    for use in ("test", "transfer"):
        scored = (
            run.samples(use) if use in run.config.splits and log.cell.method == BASELINE else ()
        )
        for answer in commonest(sample.label for sample in scored):
            if any((sample, answer) not in grades for sample in scored):
                yield failed("SCORE-1", "the constant answer lacks a grade.", cell=log.cell.id)


def judge_again(run: Run, judge: JudgeFunction, log: CellLog) -> Iterator[Finding]:
    """The judge's code, on the replies that each grade holds."""
    samples, meter = samples_by_step(run), stopped_meter(run)
    for graded in log.of(Graded):
        if graded.score is None:
            continue
        where = graded.where
        past = [Answered(call=asked.call, reply=asked.reply, seconds=0) for asked in graded.calls]
        journal = Journal(lambda _: None, past)
        place = past[0].call.where if past else where
        try:
            sample = samples[where.phase, where.task]
            score = judge_answer(judge, sample, graded.answer, meter, journal, place).value
        except (Failure, Halt, *TROUBLE):
            yield failed_at("SCORE-1", "the logged replies do not make a grade.", log, where)
            continue
        if abs(score - graded.score) > 1e-9:
            message = f"the judge's replies give {score:g}, but the journal has {graded.score:g}."
            yield failed_at("SCORE-1", message, log, where)
