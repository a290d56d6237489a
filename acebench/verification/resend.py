"""Asking a model for logged predictions again, since a replay cannot see forged replies."""

import contextlib
import itertools
import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from acebench.contracts import Model, ToolCall
from acebench.errors import UsageError, blame
from acebench.execution.meters import Meters
from acebench.execution.process import Processes
from acebench.keys import keeping_the_endpoint
from acebench.loading.options import build
from acebench.loading.registry import PluginFile
from acebench.loading.sandbox_options import SandboxOptions
from acebench.loading.traits import dataset_traits
from acebench.models.backends.models import ChosenModel, Models, choose_judge, choose_model
from acebench.models.budget import Budget
from acebench.models.request import ModelOptions
from acebench.protocol.grading import Judge
from acebench.protocol.method_tools import ToolResult
from acebench.protocol.pool import Pool
from acebench.protocol.rollout import Harness
from acebench.results.comparable import served_names
from acebench.results.logged import rollouts_of
from acebench.results.stats import ALPHA, MIN_GROUPS, Interval, estimate, over_samples
from acebench.runlog.config import VOTE, Cell, Component
from acebench.runlog.cost import cost_of
from acebench.runlog.journal import Journal
from acebench.runlog.reader import Run
from acebench.runlog.records import JUDGE, Answered, Exchange, Record, Rollout, Saved
from acebench.verification.agent import remote_agent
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
            raise UsageError(f"--resend needs at least {MIN_GROUPS} predictions. Try 100.")


@attrs.frozen(eq=False)
class _Logged:
    run: Run
    cell: Cell
    rollout: Rollout


def resend(
    runs: Mapping[Run, Collection[int]],
    plugins: Sequence[PluginFile],
    options: SandboxOptions,
    asked: Resend,
) -> Resent:
    """Only for runs that have been verified, since the dataset runs here with their options.

    Each run comes with the seeds that would be ranked, if any.
    """
    chosen = _evenly([each for run in runs for each in _predictions(run, runs[run])], asked.count)
    meters, budget, records = Meters(_CONCURRENCY), Budget(), list[Record | Saved]()
    journal, fresh = Journal(records.append, ()), dict[_Logged, Rollout]()
    for run in runs:
        if own := [each for each in chosen if each.run is run]:
            with Processes() as processes:
                installed = InstalledPlugins(run, plugins, options, processes, trust_code=False)
                with _harness(installed, asked, meters, budget) as harness, blame("A plugin"):
                    fresh |= zip(own, _again(harness, journal, own), strict=True)
    # A call that fails only now may be the fault of this server, and not of the log.
    scores = {k: v.score or 0.0 for k, v in fresh.items() if k.rollout.error or not v.error}
    if not scores:
        kinds = ", ".join(sorted({str(each.error) for each in fresh.values()}))
        raise UsageError(
            f"Every prediction failed when it was sent again ({kinds}). Check --model."
        )
    answers = [each for each in records if isinstance(each, Answered)]
    logged_names = filter(None, (served_names(run).get("model") for run in runs))
    below = _clearly_below(scores)
    return Resent(
        predictions=len(scores),
        failures=len(fresh) - len(scores),
        logged_score=fmean(each.rollout.score or 0.0 for each in scores),
        score=fmean(scores.values()),
        difference_interval=_interval(scores, ALPHA),
        clearly_below=bool(below),
        below=below,
        served=tuple(sorted({each.reply.served for each in answers if each.reply.served})),
        logged_served=tuple(sorted(set(logged_names))),
        calls=cost_of(each for each in records if not isinstance(each, Saved)).calls,
    )


def _predictions(run: Run, seeds: Collection[int]) -> Iterator[_Logged]:
    """The methods' scored attempts, or the baseline's where there is no method."""
    finished = [log for log in run.logs.values() if log.finished and log.cell.method != VOTE]
    methods = [log for log in finished if log.cell.feedback]
    for log in [each for each in methods if each.cell.seed in seeds] or methods or finished:
        for each in rollouts_of(log):
            if (each.where.phase, each.where.stage) == ("test", "solve"):
                yield _Logged(run, log.cell, each)


def _evenly(every: list[_Logged], count: int) -> list[_Logged]:
    """At random, and as many of each method, so that a large honest one cannot hide another."""
    by_method = defaultdict(list)
    for each in random.SystemRandom().sample(every, len(every)):
        by_method[each.cell.title].append(each)
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_method.values()))
    return list(itertools.islice(filter(None, in_turn), count))


def _clearly_below(scores: Mapping[_Logged, float]) -> tuple[str, ...]:
    """Each method is judged, and then all together, with Bonferroni's correction."""
    groups: defaultdict[str, dict[_Logged, float]] = defaultdict(dict)
    for each, score in scores.items():
        groups[each.cell.title][each] = score
    if len(groups) > 1:
        groups["the whole"] = dict(scores)
    return tuple(k for k, own in groups.items() if _interval(own, ALPHA / len(groups))[1] < 0)


def _interval(scores: Mapping[_Logged, float], alpha: float) -> Interval:
    """Predictions of one sample in several cells are not independent."""
    differences, samples = {}, {}
    for number, (each, score) in enumerate(scores.items()):
        differences[str(number)] = score - (each.rollout.score or 0.0)
        samples[str(number)] = f"{each.run.folder} {each.rollout.where.task}"
    return over_samples(estimate([differences], samples), alpha)


@attrs.frozen
class _SameResults:
    """In place of a method's tools. Whatever it is asked, each says all that it said in the log."""

    specs: Sequence[dict[str, Any]]
    calls: Sequence[Exchange]

    def run(self, name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult:
        own = (c for c in self.calls if isinstance(c.action, ToolCall) and c.action.name == name)
        return ToolResult("\n".join(call.text for call in own if not call.failure))


def _again(harness: Harness, journal: Journal, chosen: Sequence[_Logged]) -> list[Rollout]:
    run = chosen[0].run
    samples, wanted = samples_by_step(run), {each.rollout.context for each in chosen}
    cells = {each.cell.id: each.cell for each in chosen}.values()
    contexts = {name: shown for cell in cells for name, shown in run.shown(cell, wanted)}

    if harness.judge:
        harness.judge.try_model(journal)

    def attempt(each: _Logged) -> Rollout:
        where, shown = each.rollout.where, contexts[each.rollout.context]
        tools = _SameResults(shown.tools, each.rollout.tool_calls)
        return harness.rollout(
            journal, where, samples["test", where.task], shown.context, tools=tools
        )

    return Pool(_CONCURRENCY).map(attempt, chosen)


@contextlib.contextmanager
def _harness(
    installed: InstalledPlugins, asked: Resend, meters: Meters, budget: Budget
) -> Iterator[Harness]:
    experiment = installed.run.config.experiment
    try:
        plugin = installed.plugin("dataset", experiment.dataset.name, experiment.dataset.options)
        with keeping_the_endpoint():
            dataset, _ = build_as_in_run(plugin, experiment.dataset, ())
        plugin = installed.plugin("agent", experiment.agent.name)
        if plugin.first_party:
            agent, _ = build_as_in_run(plugin, experiment.agent, ())
        else:
            agent, _ = remote_agent(installed, plugin, _CONCURRENCY)
    except Unavailable as reason:
        raise UsageError(f"Nothing was sent again: {reason}.") from None
    options = build(ModelOptions, "model.", experiment.model.options)
    by_via = {"model": choose_model(str(asked.model), options, asked.base_url)}
    if experiment.judge:
        by_via[JUDGE] = _judge(experiment.judge, experiment.model.name, by_via["model"], asked)
    models = Models(by_via=by_via)
    traits = dataset_traits(experiment.dataset.name, dataset)
    meter = meters.connect(models)(budget)
    try:
        judge = Judge(traits.judge, meter, str(installed.run.folder)) if traits.judge else None
        yield Harness(
            agent=agent, dataset=dataset, traits=traits, splits={}, meter=meter, judge=judge
        )
    finally:
        traits.close()


def _judge(judge: Component, model: str, main: ChosenModel, asked: Resend) -> ChosenModel:
    """On the user's server. A folder must not choose what is downloaded to this machine."""
    name = str(asked.model) if judge.name == model else judge.name
    if name.startswith("local:") and name != asked.model:
        raise UsageError("Nothing was sent again: the run's judge is a local model of its own.")
    options = build(ModelOptions, "judge.", judge.options)
    return choose_judge(name, options, None, main, asked.base_url)
