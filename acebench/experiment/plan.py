"""Everything that can be settled, or refused, before a model is loaded or called."""

import importlib.metadata
import logging
import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import dumps, plain
from acebench.errors import blame
from acebench.execution.cell import Shared
from acebench.execution.conditions import Conditions, Prechecked
from acebench.execution.label_files import LabelFiles
from acebench.execution.open_files import fit_calls
from acebench.execution.process import Processes
from acebench.experiment import components
from acebench.experiment.cells import Job, JobMaker, MethodConfig
from acebench.experiment.grid import Grid
from acebench.experiment.options import Options
from acebench.experiment.resume import existing_run, has_calls, new_folder
from acebench.experiment.splits import Splits, overlaps
from acebench.experiment.start_files import scanned
from acebench.experiment.warm_start import warm_starts
from acebench.loading.options import build
from acebench.loading.registry import Plugin, Registry
from acebench.loading.traits import DatasetTraits, dataset_traits
from acebench.models.backends import DEFAULT_MODEL
from acebench.models.backends.models import Models
from acebench.models.request import ModelOptions
from acebench.results.constant import Scorer, constants_of
from acebench.rules import SAME_SCORES, SPEC_VERSION
from acebench.runlog.config import BASELINE, Component, Config, ConstantAnswer, Experiment, Probe
from acebench.runlog.reader import Run

Precheck = Callable[[Plugin, Mapping[str, Any], Conditions], Prechecked]

_LIBRARIES = {"acebench", "openai", "genai-prices", "json-repair", "mistralrs"}
_LIBRARIES |= {"gepa", "dspy", "mem0ai"}

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Plan:
    """`folder` is where the run goes. It need not exist yet. `how_read` is the dataset's."""

    options: Options
    folder: Path
    config: Config
    jobs: tuple[Job, ...]
    agent: Any
    dataset: Any
    traits: DatasetTraits
    shared: Shared
    processes: Processes
    how_read: tuple[str, ...]

    def least_rollouts(self, job: Job) -> int:
        """The predictions that the cell must make. A `fit` chooses its own rollouts."""
        if job.cell.not_applicable:
            return 0
        sizes = {use: len(split.samples) for use, split in self.shared.splits.items()}
        train = job.cell.epochs * sizes["train"] if job.cell.trains and not job.traits.fits else 0
        return train + sizes["test"] + sizes.get("transfer", 0)


@contextmanager
def planned(options: Options, precheck: Precheck | None = None) -> Iterator[Plan]:
    """The plan, for as long as its dataset is open. `precheck` raises on a leaky method."""
    registry = Registry(options.plugin)
    methods = components.methods(registry, options)
    options.check_scopes(methods)
    model_options = build(ModelOptions, "model.", options.scope("model"))
    probe = build(Probe, "probe.", options.scope("probe"))
    folder, existing = options.out or new_folder(), existing_run(options.out)
    started = (existing and existing.config.started) or int(time.time())
    begun = existing.config.experiment if existing and has_calls(existing) else None
    with ExitStack() as stack:
        processes = stack.enter_context(Processes())
        with blame("A plugin"):
            with LabelFiles() as label_files:
                dataset, dataset_part = components.dataset(registry, options, begun)
                traits = dataset_traits(dataset_part.name, dataset)
                stack.callback(traits.close)
                data = Splits(options.dataset, dataset, options)
            chosen = dataset_part.options | plain(traits.chosen_options())
            dataset_part = attrs.evolve(dataset_part, options=chosen)
            how_read = tuple(traits.how_read(options.split))
            agent, agent_part = components.agent(registry, options, traits, begun)
            scored = [split.name for split in data.splits.values()]
            policy = label_files.policy(traits, dataset_part.options, scored, folder)
            with JobMaker(options, traits, processes, policy, started) as maker:
                grid = Grid(options, maker, model_options.temperature, existing)
                grid.fill(methods[BASELINE], _varied(methods, options, probe, data), data)
        jobs = scanned(list(grid.jobs.values()), data.splits["test"].samples)
        models = Models(
            name=options.model or DEFAULT_MODEL,
            options=model_options,
            base_url=options.base_url or os.environ.get("OPENAI_BASE_URL"),
            embedder=options.embedder,
            reflectors=frozenset(filter(None, (job.method.probe.reflector for job in jobs))),
            need_prices=options.max_cost is not None,
        )
        concurrency = options.concurrency if options.scheduler else fit_calls(options.concurrency)
        shared = Shared(
            experiment=_experiment(options, dataset_part, agent_part, models, existing),
            splits=data.splits,
            models=models,
            concurrency=concurrency,
            policy=policy,
        )
        if precheck is not None and options.check:
            jobs = _checked(jobs, precheck, shared)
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
            constants=_constants(data, None if traits.interactive else dataset.score),
        )
        if options.model is None:
            logger.warning("No --model was given, so this run uses %s.", DEFAULT_MODEL)
        caveats = dict.fromkeys(text for job in jobs for text in job.cell.caveats)
        for warning in (*caveats, *config.warnings):
            logger.warning("%s", warning)
        yield Plan(
            options=options,
            folder=folder,
            config=config,
            jobs=jobs,
            agent=agent,
            dataset=dataset,
            traits=traits,
            shared=shared,
            processes=processes,
            how_read=how_read,
        )


def _constants(data: Splits, scorer: Scorer | None) -> dict[str, ConstantAnswer]:
    return constants_of(lambda use: data.splits[use].samples if use in data.splits else (), scorer)


def _varied(
    methods: Mapping[str, MethodConfig], options: Options, probe: Probe, data: Splits
) -> list[MethodConfig]:
    """The methods, with the run's variations. The baseline has none."""
    warm = warm_starts(options, {name: each.plugin for name, each in methods.items()}, data)
    variations: dict[str, Any] = {
        "epochs": options.epochs,
        "warmup": options.warmup,
        "probe": probe,
    }
    return [
        attrs.evolve(method, warm=warm.get(name), **variations)
        for name, method in methods.items()
        if name != BASELINE
    ]


def _checked(jobs: Sequence[Job], precheck: Precheck, shared: Shared) -> tuple[Job, ...]:
    """Each third party's method is checked once for each choice of its options."""
    alike: dict[str, list[Job]] = {}
    for job in jobs:
        if not job.method.plugin.first_party and not job.cell.not_applicable:
            alike.setdefault(dumps([job.cell.method, job.cell.options]), []).append(job)
    checked = {job.cell.id: job for job in jobs}
    for group in alike.values():
        method = group[0].method
        conditions = Conditions.of_run([job.cell for job in group], method.placement, shared)
        outcome = precheck(method.plugin, method.values, conditions)
        for job in group:
            cell = attrs.evolve(job.cell, check=outcome.status, repeatable=outcome.repeatable)
            checked[cell.id] = attrs.evolve(job, cell=cell)
    return tuple(checked.values())


def _experiment(
    options: Options, dataset: Component, agent: Component, models: Models, existing: Run | None
) -> Experiment:
    """A folder keeps the protocol version that it began with, if its scores cannot differ."""
    earlier = existing.config.experiment.spec if existing else SPEC_VERSION
    return Experiment(
        spec=earlier if earlier in SAME_SCORES else SPEC_VERSION,
        dataset=dataset,
        agent=agent,
        model=models.component,
        host=models.host,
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
