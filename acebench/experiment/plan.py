"""Everything that can be settled, or refused, before a model is loaded or called."""

import importlib.metadata
import itertools
import logging
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

import attrs

from acebench.canonical import dumps
from acebench.errors import UsageError, blame
from acebench.experiment import components
from acebench.experiment.cells import Job, Variant, make_job
from acebench.experiment.models import Models
from acebench.experiment.options import Options
from acebench.experiment.splits import Data, overlaps
from acebench.experiment.studies import designs
from acebench.experiment.warm_start import warm_starts
from acebench.loading.options import build
from acebench.loading.registry import Plugin, Registry
from acebench.models.backends import DEFAULT_MODEL
from acebench.models.request import ModelOptions
from acebench.protocol.rollout import Split
from acebench.rules import SPEC_VERSION
from acebench.runlog.config import BASELINE, Component, Config, Experiment, Probe, Study

MAX_CELLS = 2000

Precheck = Callable[[Plugin, Mapping[str, Any]], Literal["passed", "inconclusive"]]

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Plan:
    options: Options
    config: Config
    jobs: tuple[Job, ...]
    agent: Any
    dataset: Any
    splits: Mapping[str, Split]
    models: Models

    def least_rollouts(self, job: Job) -> int:
        """The predictions that the cell must make. A `fit` chooses its own rollouts."""
        if job.cell.not_applicable:
            return 0
        sizes = {use: len(split.samples) for use, split in self.splits.items()}
        steps = job.cell.trains and not hasattr(job.method, "fit")
        train = job.cell.epochs * sizes["train"] if steps else 0
        return train + sizes["test"] + sizes.get("transfer", 0)


@contextmanager
def planned(options: Options, precheck: Precheck | None = None) -> Iterator[Plan]:
    """The plan, for as long as its dataset is open. `precheck` raises on a leaky method."""
    registry = Registry(options.plugin)
    methods = components.methods(registry, options)
    options.check_scopes(methods)
    model_options = build(ModelOptions, "model.", options.scope("model"))
    probe = build(Probe, "probe.", options.scope("probe"))
    with blame("A plugin"):
        dataset, dataset_part = components.dataset(registry, options)
        agent, agent_part = components.agent(registry, options, dataset)
    try:
        with blame("A plugin"):
            data = Data(options.dataset, dataset, options)
            warm = warm_starts(options, methods, data)
            bases = [
                attrs.evolve(
                    each,
                    epochs=options.epochs,
                    warmup=options.warmup,
                    probe=probe,
                    warm=warm.get(n),
                )
                for n, each in methods.items()
                if n != BASELINE
            ]
            grid = _Grid(options, dataset, model_options.temperature)
            grid.fill(methods[BASELINE], bases, data)
        jobs = tuple(_checked(grid.jobs.values(), precheck if options.check else None))
        models = Models(
            name=options.model or DEFAULT_MODEL,
            options=model_options,
            base_url=options.base_url or os.environ.get("OPENAI_BASE_URL"),
            embedder=options.embedder,
            reflectors=frozenset(filter(None, (job.variant.probe.reflector for job in jobs))),
            need_prices=options.max_cost is not None,
        )
        config = Config(
            experiment=_experiment(options, dataset_part, agent_part, models),
            packages=_packages(jobs),
            splits=data.infos,
            metrics=dict(getattr(dataset, "metrics", {})),
            cells=tuple(job.cell for job in jobs),
            current=tuple(grid.jobs),
            studies=tuple(grid.studies),
            warnings=tuple(overlaps(data.splits)),
        )
        plan = Plan(
            options=options,
            config=config,
            jobs=jobs,
            agent=agent,
            dataset=dataset,
            splits=data.splits,
            models=models,
        )
        if options.model is None:
            logger.warning("No --model was given, so this run uses %s.", DEFAULT_MODEL)
        for warning in config.warnings:
            logger.warning("%s", warning)
        yield plan
    finally:
        getattr(dataset, "close", lambda: None)()


class _Grid:
    """Crosses variants with feedback levels and seeds. A cell that recurs is run once."""

    def __init__(self, options: Options, dataset: Any, temperature: float) -> None:
        self.options, self.dataset, self.temperature = options, dataset, temperature
        self.jobs: dict[str, Job] = {}
        self.studies: list[Study] = []

    def fill(self, baseline: Variant, bases: Sequence[Variant], data: Data) -> None:
        for seed in self.options.seeds:
            self.add(baseline, None, seed)
        crossed = list(itertools.product(self.options.feedback, self.options.seeds))
        for base in bases:
            found = designs(base, self.options, data)
            if not found or any(design.kind != "sweep" for design in found):
                for feedback, seed in crossed:
                    self.add(base, feedback, seed)
            for design, (feedback, seed) in itertools.product(found, crossed):
                arms = {arm: self.add(each, feedback, seed) for arm, each in design.arms.items()}
                if design.kind == "sweep" or arms["with"] != arms["without"]:
                    self.studies.append(Study(kind=design.kind, name=design.name, arms=arms))
        runnable = [job for job in self.jobs.values() if not job.cell.not_applicable]
        if bases and all(job.cell.method == BASELINE for job in runnable):
            cell = list(self.jobs.values())[-1].cell
            raise UsageError(
                f"Only the baseline would run: {cell.method} {cell.not_applicable}. "
                "Change --setting or --feedback."
            )
        for job in runnable:
            if job.cell.trains:
                data.require("train")
                if hasattr(job.method, "fit"):
                    data.has("dev")

    def add(self, variant: Variant, feedback: Any, seed: int | None) -> str:
        if variant.control or variant.plugin.name == BASELINE:
            feedback, seed = None, seed if self.temperature else None
        job = make_job(variant, self.options, feedback, seed, self.dataset)
        self.jobs.setdefault(job.cell.id, job)
        if len(self.jobs) > MAX_CELLS:
            raise UsageError(f"A run may have {MAX_CELLS} cells. Use fewer seeds or values.")
        return job.cell.id


def _checked(jobs: Iterable[Job], precheck: Precheck | None) -> Iterator[Job]:
    outcomes = {}
    for job in jobs:
        cell, plugin = job.cell, job.variant.plugin
        if precheck is None or plugin.first_party or cell.not_applicable:
            yield job
            continue
        if (key := dumps([cell.method, cell.options])) not in outcomes:
            outcomes[key] = precheck(plugin, job.variant.values)
        yield attrs.evolve(job, cell=attrs.evolve(cell, check=outcomes[key]))


def _experiment(
    options: Options, dataset: Component, agent: Component, models: Models
) -> Experiment:
    return Experiment(
        spec=SPEC_VERSION,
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
    names = {"acebench", "openai", "genai-prices", "json-repair", "mistralrs", "gepa", "dspy"}
    versions = {"python": platform.python_version()}
    for name in sorted(names | {job.variant.plugin.origin for job in jobs}):
        with suppress(importlib.metadata.PackageNotFoundError, ValueError):
            versions[name] = importlib.metadata.version(name)
    return versions
