"""Everything that can be settled, or refused, before a model is loaded or called."""

import functools
import importlib.metadata
import logging
import os
import platform
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import Error, Failure, UsageError, blame
from acebench.execution.cell import Shared
from acebench.execution.hosts import is_confined
from acebench.execution.label_files import run_files
from acebench.execution.open_files import fit_calls
from acebench.execution.process import Processes
from acebench.experiment import components
from acebench.experiment.cells import Job, JobMaker, MethodConfig
from acebench.experiment.grid import Grid
from acebench.experiment.models import models_of
from acebench.experiment.opening import OpenTask
from acebench.experiment.options import DEFAULT_MODEL, Options
from acebench.experiment.resume import new_folder
from acebench.experiment.sources import source_of
from acebench.experiment.splits import Splits, overlaps
from acebench.experiment.warm_start import warm_starts
from acebench.keys import keeping_the_endpoint
from acebench.loading.inputs import OTHER_TASK
from acebench.loading.parts import bare
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits, takes_toolbox
from acebench.models.backends.models import Models
from acebench.protocol.exchanges import interface_of
from acebench.protocol.feedback import default_levels
from acebench.protocol.rollout import NO_TOOLBOX
from acebench.results.constant import constants_of
from acebench.results.given_answers import InputScanner
from acebench.rules import SPEC_VERSION
from acebench.runlog.config import (
    BASELINE,
    CEILING,
    VOTE,
    Component,
    Config,
    ConstantAnswer,
    Experiment,
    PluginSource,
    Probe,
)
from acebench.runlog.records import JUDGE, Interface

_LIBRARIES = {"acebench", "openai", "genai-prices", "json-repair", "mistralrs"}
_LIBRARIES |= {"gepa", "dspy", "mem0ai"}

_GIVES_AWAY = "%s holds scored inputs with their labels, so %s will be marked contaminated."

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Plan:
    """`folder` is where the run goes. It need not exist yet. `how_read` is the dataset's.

    `interface` gives that of the first sample's environment, which it opens once.
    """

    options: Options
    folder: Path
    config: Config
    jobs: tuple[Job, ...]
    agent: components.PlannedAgent
    dataset: Any
    traits: DatasetTraits
    shared: Shared
    processes: Processes
    how_read: tuple[str, ...]
    dataset_plugin: Plugin
    suite_files: tuple[str, ...]
    interface: Callable[[], Interface]

    @property
    def imported_files(self) -> list[str]:
        """The plugin files of all that runs outside a sandbox."""
        plugins = [self.dataset_plugin]
        plugins += (job.method.plugin for job in self.jobs if job.cell.in_process)
        if self.agent.spec is None:
            plugins.append(self.agent.plugin)
        return list(dict.fromkeys(file for plugin in plugins for file in plugin.files))

    def least_rollouts(self, job: Job) -> int:
        """The predictions that the cell must make. A `fit` chooses its own rollouts."""
        if job.cell.not_applicable:
            return 0
        sizes = {use: len(split.samples) for use, split in self.shared.splits.items()}
        train = job.cell.epochs * sizes["train"] if job.cell.trains and not job.traits.fits else 0
        retests = 0 if job.cell.is_vote else 2 * sizes.get("retest", 0)
        return train + sizes["test"] + retests + sizes.get("transfer", 0)


def plan_of(task: OpenTask, suite_files: Collection[str]) -> Plan:
    """It holds while the task is open. `suite_files` have the labels of the suite's tasks."""
    options, data, traits, processes = task.options, task.data, task.traits, task.processes
    folder = options.out or new_folder()
    started = (task.existing and task.existing.config.started) or int(time.time())
    withheld = {**dict.fromkeys(suite_files, OTHER_TASK), **task.label_files, **run_files(folder)}
    interface = functools.cache(functools.partial(_first_interface, task))
    with blame("A plugin"), keeping_the_endpoint():
        agent = components.agent(
            task.registry, options, traits, processes, withheld, started, interface
        )
        with JobMaker(options, traits, processes, withheld, started, data) as maker:
            repeats_itself = task.model.repeats_itself
            grid = Grid(options, maker, task.existing, repeats_itself=repeats_itself)
            varied = list(_varied(task.methods, options, task.probe, data, traits))
            grid.fill(task.methods[BASELINE], varied, data, task.allowed_feedback)
    if any(job.traits.has_tools for job in grid.jobs.values()) and not takes_toolbox(agent.built):
        raise UsageError(NO_TOOLBOX)
    if options.equal_cost or VOTE in task.methods:
        _require_votable(task)
    scored = [data.splits[use] for use in ("test", "retest") if use in data.splits]
    scanner = InputScanner([sample for split in scored for sample in split.samples], task.plugin)
    jobs = tuple(_with_doubts(job, agent, scanner) for job in grid.jobs.values())
    for job in {job.cell.method: job for job in jobs if job.cell.answers_in_files}.values():
        for file in sorted(set(scanner.answers_in(job.method.plugin, job.inputs).values())):
            logger.warning(_GIVES_AWAY, file, job.cell.method)
    reflectors = frozenset(filter(None, (job.method.probe.reflector for job in jobs)))
    models = models_of(options, reflectors, has_judge=traits.judge is not None)
    concurrency = options.concurrency if options.scheduler else fit_calls(options.concurrency)
    shared = Shared(
        experiment=_experiment(options, task.component, agent.component, models),
        splits=data.splits,
        models=models,
        concurrency=concurrency,
        agent=agent.spec,
    )
    config = Config(
        experiment=shared.experiment,
        packages=_packages(jobs),
        splits=data.infos,
        metrics=traits.metrics,
        cells=tuple(job.cell for job in jobs),
        current=tuple(grid.jobs),
        studies=tuple(grid.studies),
        warnings=tuple(overlaps(data.splits)),
        started=started,
        constants=_constants(task),
        sources=_sources(jobs, agent, folder),
        required_feedback=default_levels(task.allowed_feedback),
    )
    if options.model is None:
        logger.warning("No --model was given, so this run uses %s.", DEFAULT_MODEL)
    caveats = dict.fromkeys(text for job in jobs for text in job.cell.caveats)
    for warning in (*caveats, *config.warnings):
        logger.warning("%s", warning)
    return Plan(
        options=options,
        folder=folder,
        config=config,
        jobs=jobs,
        agent=agent,
        dataset=task.dataset,
        traits=traits,
        shared=shared,
        processes=processes,
        how_read=task.how_read,
        dataset_plugin=task.plugin,
        suite_files=tuple(suite_files),
        interface=interface,
    )


def _require_votable(task: OpenTask) -> None:
    scorers = [value for key, value in task.component.options.items() if bare(key) == "scorer"]
    if task.traits.interactive or task.traits.judge or "tests" in scorers:
        raise UsageError(
            f"The answers to {task.options.dataset} cannot be voted on: an environment, a judge or "
            "tests score them, so nothing says when two agree. Leave out --equal-cost."
        )


def _first_interface(task: OpenTask) -> Interface:
    """An environment that does not open is for the run itself to report."""
    if task.traits.interactive:
        with suppress(Error, Failure), task.dataset.open(task.data.splits["test"].samples[0]) as it:
            return interface_of(it)
    return Interface()


def _constants(task: OpenTask) -> dict[str, ConstantAnswer]:
    splits = task.data.splits
    width = min(task.options.concurrency, os.cpu_count() or 1)
    return constants_of(
        lambda use: splits[use].samples if use in splits else (), task.dataset, task.traits, width
    )


def _varied(
    methods: Mapping[str, MethodConfig],
    options: Options,
    probe: Probe,
    data: Splits,
    dataset: DatasetTraits,
) -> Iterator[MethodConfig]:
    """The methods, with the run's variations. The baseline, the ceiling and the vote have none."""
    warm = warm_starts(options, {name: each.plugin for name, each in methods.items()}, data)
    for name, method in methods.items():
        if name == CEILING:
            if dataset.ceiling is None:
                raise UsageError(f"{options.dataset} has no written rules. Leave out --ceiling.")
            yield attrs.evolve(method, values=_ceiling_options(dataset.ceiling(), data))
        elif name == VOTE:
            yield method
        elif name != BASELINE:
            training = attrs.asdict(options.training(name))
            yield attrs.evolve(method, warm=warm.get(name), probe=probe, **training)


def _ceiling_options(rules: str | Mapping[str, str], data: Splits) -> dict[str, Any]:
    """A task of no period is told the last period's rules."""
    if isinstance(rules, str):
        return {"rules": rules}
    last = rules[(data.splits["test"].periods or list(rules))[-1]]
    earlier: dict[str, list[str]] = {}
    for split in data.splits.values():
        for sample in split.samples:
            if sample.period is not None and (text := rules.get(sample.period, last)) != last:
                earlier.setdefault(text, []).append(sample.task.id)
    return {"rules": last, "earlier": earlier}


def _with_doubts(job: Job, agent: components.PlannedAgent, scanner: InputScanner) -> Job:
    """Inputs are not kept in the run folder, so each cell records what was found in them."""
    answers = scanner.answers_in(job.method.plugin, job.inputs)
    if agent.sandbox:
        answers |= scanner.answers_in(agent.plugin, agent.sandbox.inputs)
    is_unconfined = job.cell.unconfined or not is_confined(agent.plugin, agent.placement)
    cell = attrs.evolve(job.cell, answers_in_files=len(answers), unconfined=is_unconfined)
    return attrs.evolve(job, cell=cell)


def _sources(
    jobs: Sequence[Job], agent: components.PlannedAgent, folder: Path
) -> dict[str, PluginSource]:
    sources = {"agent": source_of(agent.plugin, agent.sandbox, folder)} if agent.sandbox else {}
    for job in {(job.cell.method, job.cell.inputs): job for job in jobs}.values():
        plugin = job.method.plugin
        if job.sandbox and not plugin.first_party:
            source = source_of(plugin, job.sandbox, folder)
            sources[plugin.name] = sources.get(plugin.name, source).joined(source)
    return sources


def _experiment(
    options: Options, dataset: Component, agent: Component, models: Models
) -> Experiment:
    return Experiment(
        spec=SPEC_VERSION,
        dataset=dataset,
        agent=agent,
        model=models.main.component,
        host=models.main.host,
        judge=models.by_via[JUDGE].component if JUDGE in models.by_via else None,
        embedder=options.embedder,
        setting=options.setting,
        epochs=options.epochs,
        warmup=options.warmup,
        window=options.window,
        split=options.split,
        transfer=options.transfer,
        limit=options.limit,
        train_limit=options.train_limit,
    )


def _packages(jobs: Sequence[Job]) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in sorted(_LIBRARIES | {job.method.plugin.origin for job in jobs}):
        with suppress(importlib.metadata.PackageNotFoundError, ValueError):
            versions[name] = importlib.metadata.version(name)
    return versions
