"""Everything that can be settled, or refused, before a model is loaded or called."""

import importlib.metadata
import logging
import os
import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import plain
from acebench.errors import UsageError, blame
from acebench.execution.cell import Shared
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
from acebench.loading.registry import Registry
from acebench.loading.traits import DatasetTraits, dataset_traits
from acebench.models.backends import DEFAULT_MODEL
from acebench.models.backends.models import Models
from acebench.models.request import ModelOptions
from acebench.results.constant import Scorer, constants_of
from acebench.rules import SAME_SCORES, SPEC_VERSION
from acebench.runlog.config import (
    BASELINE,
    CEILING,
    Component,
    Config,
    ConstantAnswer,
    Experiment,
    MethodSource,
    Probe,
)
from acebench.runlog.reader import Run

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
def planned(options: Options) -> Iterator[Plan]:
    """The plan, for as long as its dataset is open."""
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
                varied = list(_varied(methods, options, probe, data, traits))
                grid.fill(methods[BASELINE], varied, data)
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
            sources=_sources(jobs, folder),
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
    methods: Mapping[str, MethodConfig],
    options: Options,
    probe: Probe,
    data: Splits,
    dataset: DatasetTraits,
) -> Iterator[MethodConfig]:
    """The methods, with the run's variations. The baseline and the ceiling have none."""
    warm = warm_starts(options, {name: each.plugin for name, each in methods.items()}, data)
    for name, method in methods.items():
        if name == CEILING:
            if dataset.ceiling is None:
                raise UsageError(f"{options.dataset} has no written rules. Leave out --ceiling.")
            yield attrs.evolve(method, values={"rules": dataset.ceiling()})
        elif name != BASELINE:
            training = attrs.asdict(options.training(name))
            yield attrs.evolve(method, warm=warm.get(name), probe=probe, **training)


def _sources(jobs: Sequence[Job], folder: Path) -> dict[str, MethodSource]:
    found = {}
    for plugin in (job.method.plugin for job in jobs):
        if plugin.source and os.path.isabs(plugin.source):
            with suppress(ValueError):  # on Windows, another drive
                entry = Path(os.path.relpath(plugin.source, folder.resolve())).as_posix()
                found[plugin.name] = MethodSource(entry=entry)
        elif plugin.source and not plugin.first_party:
            found[plugin.name] = MethodSource(entry=plugin.source, package=plugin.origin)
    return found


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
