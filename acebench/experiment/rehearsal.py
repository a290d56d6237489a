"""What a task is likely to cost, from a short rehearsal on the mock model."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from acebench.errors import Error
from acebench.experiment.opening import opened
from acebench.experiment.options import Options
from acebench.experiment.plan import Plan, plan_of
from acebench.experiment.schedule import execute, executors_for
from acebench.runlog.config import BASELINE
from acebench.runlog.cost import cost_of
from acebench.runlog.reader import Run
from acebench.runlog.records import Prediction, Usage

_SAMPLES = 3
_CONTEXT_TOKENS, _REPLY_TOKENS = 2000, 300
_TOKENS_A_WORD = 1.5  # the mock counts words
ASSUMPTION = (
    f"The likely figures are scaled up from {_SAMPLES} samples on the mock model, which answers "
    f"wrongly and uses no tool. They assume {_REPLY_TOKENS} tokens in each reply, and "
    f"{_CONTEXT_TOKENS:,} tokens of context in each call of a method that learns. Long playbooks, "
    "reasoning, extra turns of an agent and an optimiser's search all cost more. Measure the cost "
    "with a small --limit first, and cap it with --max-cost."
)

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Likely:
    """Dollars are None without a price."""

    calls: int
    dollars: float | None


@attrs.frozen
class _Rate:
    calls_a_prediction: float = 1.0
    tokens_a_call: float = 0.0


def likely_cost(plan: Plan, predictions: Sequence[int]) -> Likely:
    """`predictions` are those that each of the plan's jobs has still to make."""
    rates = _rehearsal(plan)
    calls = tokens = 0.0
    for job, count in zip(plan.jobs, predictions, strict=True):
        cell = job.cell
        rate = rates.get((cell.title, cell.feedback)) or rates.get((BASELINE, None), _Rate())
        cell_calls = count * rate.calls_a_prediction
        calls += cell_calls
        tokens += cell_calls * (rate.tokens_a_call + (_CONTEXT_TOKENS if cell.learns else 0))
    # A price may rise with the length of one prompt, so an average call is priced.
    average = Usage(input_tokens=round(tokens / (calls or 1)), output_tokens=_REPLY_TOKENS)
    price = plan.shared.models.dollars(average)
    return Likely(calls=round(calls), dollars=None if price is None else round(price * calls, 4))


def _rehearsal(plan: Plan) -> dict[tuple[str, str | None], _Rate]:
    """By label and feedback level. A method that fails on the mock has no rate."""
    with tempfile.TemporaryDirectory() as folder, _quiet():
        try:
            with opened(_small(plan, Path(folder, "run"))) as task:
                small = plan_of(task, plan.suite_files)
                with executors_for({"": small}) as executors:
                    execute({"": small}, {}, executors, lambda *_: None, command="")
                logs = Run(small.folder).logs.values()
        except Error:
            return {}
    rates: dict[tuple[str, str | None], _Rate] = {}
    for log in (each for each in logs if each.finished):
        cost = cost_of(log.records)
        tokens = _TOKENS_A_WORD * cost.input_tokens / max(cost.calls, 1)
        rate = _Rate(cost.calls / len(log.of(Prediction)), tokens)
        rates[log.cell.title, log.cell.feedback] = rate
    return rates


def _small(plan: Plan, out: Path) -> Options:
    """An optimiser's search does not shrink with the samples, so it is left out."""
    options = plan.options
    searching = {job.cell.method for job in plan.jobs if job.traits.fits and job.cell.trains}
    left_out = tuple(f"{scope}." for scope in ("model", *searching))
    return attrs.evolve(
        options,
        method=(BASELINE, *(each for each in options.method if each not in searching)),
        set={key: value for key, value in options.set.items() if not key.startswith(left_out)},
        model="mock",
        embedder=options.embedder and "mock",
        seeds=(0,),
        limit=_SAMPLES,
        train_limit=_SAMPLES,
        max_calls=None,
        max_cost=None,
        scheduler=None,
        out=out,
    )


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The real plan has given the same warnings."""
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
