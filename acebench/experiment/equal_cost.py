"""`--equal-cost`: sizing the cell `vote` by what a task's methods have spent."""

import statistics
from collections import defaultdict

import attrs

from acebench.errors import UsageError
from acebench.experiment.options import Options
from acebench.loading.vote import MAX_SAMPLES
from acebench.runlog.config import BASELINE, VOTE
from acebench.runlog.cost import cost_of, earning_tokens
from acebench.runlog.reader import Run


def with_vote(options: Options, run: Run) -> Options:
    """The options that add the vote to a `run` that has finished under these."""
    if not options.equal_cost:
        return options
    spent = defaultdict(list)
    for log in map(run.logs.__getitem__, run.config.current):
        if log.finished and log.cell.method != VOTE:
            tokens = earning_tokens(cost_of(log.records, grading=False))
            spent[log.cell.title, log.cell.feedback].append(tokens)
    means = {name: statistics.fmean(tokens) for name, tokens in spent.items()}
    if not means[BASELINE, None]:
        raise UsageError(
            "The server counts no tokens, so --equal-cost has none to match. In its place, add "
            "--method vote --set vote.samples=N."
        )
    samples = samplings_to_match(max(means.values()), means[BASELINE, None])
    return attrs.evolve(
        options,
        equal_cost=False,
        method=(*options.method, VOTE),
        set=options.set | {"vote.samples": samples},
    )


def samplings_to_match(tokens: float, baselines: float) -> int:
    return min(MAX_SAMPLES, max(1, round(tokens / (baselines or 1))))
