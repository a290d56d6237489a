"""Asking a model for logged predictions again, since a replay cannot see forged replies."""

import contextlib
import json
import os
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import attrs

from acebench.canonical import converter
from acebench.contracts import Context
from acebench.errors import UsageError, blame
from acebench.execution.guard import Guard, Policy
from acebench.execution.meters import Meters
from acebench.execution.process import Processes
from acebench.loading.options import build
from acebench.loading.traits import dataset_traits
from acebench.models.backends.models import Models
from acebench.models.budget import Budget
from acebench.models.request import ModelOptions
from acebench.protocol.pool import Pool
from acebench.protocol.rollout import Harness
from acebench.results.cells import rollouts_of
from acebench.results.comparable import served_terms
from acebench.results.stats import MIN_GROUPS, estimate, over_samples, verdict
from acebench.runlog.config import Cell
from acebench.runlog.cost import cost_of
from acebench.runlog.journal import Journal
from acebench.runlog.reader import Run
from acebench.runlog.records import Answered, Record, Rollout, Saved
from acebench.verification.findings import Resent
from acebench.verification.installed import (
    InstalledPlugins,
    Unavailable,
    build_as_in_run,
    samples_by_step,
)

_CONCURRENCY = 8


@attrs.frozen(kw_only=True)
class Resend:
    """What `--resend` asks for. The server is always the user's, and never the folder's."""

    count: int
    model: str | None
    base_url: str | None

    def __attrs_post_init__(self) -> None:
        if self.model is None:
            raise UsageError("--resend needs --model, and --base-url unless that is OpenAI's.")
        if self.count < MIN_GROUPS:
            raise UsageError(f"--resend needs {MIN_GROUPS} or more to tell anything. Try 100.")


@attrs.frozen
class _Logged:
    run: Run
    cell: Cell
    rollout: Rollout


def resend(runs: Sequence[Run], plugins: Sequence[str | Path], asked: Resend) -> Resent:
    """Only for runs whose agent and dataset have been verified, since they run here unguarded."""
    every = list(_predictions(runs))
    chosen = random.SystemRandom().sample(every, min(asked.count, len(every)))
    meters, budget, records = Meters(_CONCURRENCY), Budget(), list[Record | Saved]()
    journal, scores = Journal(records.append, ()), dict[str, tuple[float, float]]()
    for run in runs:
        if own := [each for each in chosen if each.run is run]:
            with _harness(run, plugins, asked, meters, budget) as harness, blame("A plugin"):
                fresh = _again(harness, journal, own)
            for each, score in zip(own, fresh, strict=True):
                name = f"{run.folder} {each.rollout.where.task} {each.cell.id}"
                scores[name] = each.rollout.score or 0.0, score
    differences = {name: fresh - logged for name, (logged, fresh) in scores.items()}
    # Predictions of one sample in several cells are not independent.
    bounds = over_samples(estimate([differences], {n: n.rpartition(" ")[0] for n in scores}))
    answers = [each for each in records if isinstance(each, Answered)]
    logged_names = (name for run in runs for kind, name in served_terms(run) if "model" in kind)
    return Resent(
        predictions=len(scores),
        logged_score=fmean(logged for logged, _ in scores.values()),
        score=fmean(fresh for _, fresh in scores.values()),
        difference_interval=bounds,
        clearly_below=verdict(bounds) == "worse",
        served=tuple(sorted({each.reply.served for each in answers if each.reply.served})),
        logged_served=tuple(sorted(set(logged_names))),
        calls=cost_of(each for each in records if not isinstance(each, Saved)).calls,
    )


def _predictions(runs: Sequence[Run]) -> Iterator[_Logged]:
    """The methods' scored attempts, or the baseline's where there is no method."""
    logs = [(run, log) for run in runs for log in run.logs.values() if log.finished]
    for run, log in [each for each in logs if each[1].cell.feedback] or logs:
        for each in rollouts_of(log):
            if (each.where.phase, each.where.stage) == ("test", "solve"):
                yield _Logged(run, log.cell, each)


def _again(harness: Harness, journal: Journal, chosen: Sequence[_Logged]) -> list[float]:
    run = chosen[0].run
    samples, wanted = samples_by_step(run), {each.rollout.context for each in chosen}
    cells = {each.cell.id: each.cell for each in chosen}.values()
    bodies = {text.digest: text.body for cell in cells for text in run.texts(cell, wanted)}

    def score(each: _Logged) -> float:
        where = each.rollout.where
        context = converter.structure(json.loads(bodies[each.rollout.context]), Context)
        return harness.rollout(journal, where, samples["test", where.task], context).score or 0.0

    return Pool(_CONCURRENCY).map(score, chosen)


@contextlib.contextmanager
def _harness(
    run: Run, plugins: Sequence[str | Path], asked: Resend, meters: Meters, budget: Budget
) -> Iterator[Harness]:
    experiment, built = run.config.experiment, {}
    installed = InstalledPlugins(run, plugins, Processes(), trust_code=False)
    for kind, part in (("agent", experiment.agent), ("dataset", experiment.dataset)):
        try:
            plugin = installed.plugin(kind, part.name, part.options)  # type: ignore[arg-type]
            built[kind], _ = build_as_in_run(plugin, part, Guard(kind, Policy()))
        except Unavailable as reason:
            raise UsageError(f"Nothing was sent again: {reason}.") from None
    models = Models(
        name=str(asked.model),
        options=build(ModelOptions, "model.", experiment.model.options),
        base_url=asked.base_url or os.environ.get("OPENAI_BASE_URL"),
        embedder=None,
        reflectors=frozenset(),
        need_prices=False,
    )
    traits = dataset_traits(experiment.dataset.name, built["dataset"])
    try:
        yield Harness(**built, traits=traits, splits={}, meter=meters.connect(models)(budget))
    finally:
        traits.close()
