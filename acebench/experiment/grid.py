"""Crossing methods and their studies with feedback levels and seeds."""

import itertools
import logging
from collections.abc import Sequence

import attrs

from acebench.contracts import Feedback
from acebench.errors import OnlyBaseline, OutsideRules, UsageError, no_embedder
from acebench.experiment.cells import Job, JobMaker, MethodConfig, with_id
from acebench.experiment.options import Options
from acebench.experiment.splits import Splits
from acebench.experiment.studies import CONTROL, study_plans
from acebench.protocol.feedback import allows, default_levels
from acebench.runlog.config import BASELINE, REFERENCES, Cell, Study
from acebench.runlog.reader import Run

MAX_CELLS = 2000

logger = logging.getLogger("acebench")


class Grid:
    """A cell that recurs is run once. `existing` is what the run folder holds already."""

    def __init__(
        self, options: Options, maker: JobMaker, existing: Run | None, *, repeats_itself: bool
    ) -> None:
        self._options, self._maker = options, maker
        # A folder that began with one baseline for all seeds does not pay for more.
        has_one_baseline = existing is not None and any(
            log.cell.method == BASELINE and log.cell.seed is None and log.steps
            for log in existing.logs.values()
        )
        self._shares_references = repeats_itself or has_one_baseline
        self._logs = existing.logs if existing else {}
        self._abandoned = _abandoned(existing) if existing else set()
        # A migrated cell's id need not follow from its fields.
        self._ids = {cell.identity: cell.id for cell in existing.config.cells} if existing else {}
        self.jobs: dict[str, Job] = {}
        self.studies: list[Study] = []

    def fill(
        self,
        baseline: MethodConfig,
        methods: Sequence[MethodConfig],
        data: Splits,
        allowed: tuple[Feedback, ...],
    ) -> None:
        for seed in self._options.seeds:
            self._add(baseline, None, seed)
        for method in methods:
            self._add_with_studies(method, data)
        runnable = [job for job in self.jobs.values() if not job.cell.not_applicable]
        unfit = [job.cell for job in self.jobs.values() if job.cell.not_applicable]
        barred = self._barred(allowed)
        if unfit and all(job.cell.method in REFERENCES for job in runnable):
            if barred:
                raise OutsideRules(" ".join(barred))
            cell = unfit[-1]
            raise OnlyBaseline(
                f"Only the baseline would run: {cell.method} {cell.not_applicable}. "
                "Change --setting or --feedback."
            )
        for reason in barred:
            logger.warning("%s", reason)
        for job in runnable:
            if job.traits.needs_embedder and not self._options.embedder:
                raise no_embedder(f"Method {job.cell.method!r}")
            if job.cell.trains:
                data.require("train")
                if job.traits.fits:
                    data.has("dev")
        for job in runnable:
            self._add_control_if_needed(job)

    def _barred(self, allowed: tuple[Feedback, ...]) -> list[str]:
        """Words for each method that cannot run, and needs more than the dataset allows."""
        options = self._options
        needs = {
            job.cell.method: job.traits.needs
            for job in self.jobs.values()
            if options.setting in job.traits.settings
        }
        return [
            f"{method} needs {needed} feedback, but the rules of {options.dataset} allow only "
            f"{' or '.join(f'`{level}`' for level in allowed)} in an {options.setting} run on its "
            f"{options.split} split. To run it outside those rules, add "
            f"--feedback {','.join([needed, *default_levels(allowed)])}."
            for method, needed in needs.items()
            if not any(allows(level, needed) for level in (*allowed, *options.feedback))
        ]

    def _add_control_if_needed(self, job: Job) -> None:
        """What a method offers before it has learned anything may be all of its gain."""
        cell = job.cell
        if not cell.updates or any(
            s.kind == "control" and s.arms["with"] == cell.id for s in self.studies
        ):
            return
        log = self._logs.get(cell.id)
        if (log is not None and log.began_with_context) or self._maker.offers_context(job):
            arms = {
                "without": self._add(job.method.frozen(), cell.feedback, cell.seed),
                "with": cell.id,
            }
            self.studies.append(Study(kind="control", name=CONTROL, arms=arms))

    def _add_with_studies(self, method: MethodConfig, data: Splits) -> None:
        crossed = list(itertools.product(self._options.feedback, self._options.seeds))
        is_reference = method.plugin.name in REFERENCES
        plans = [] if is_reference else study_plans(method, self._maker, self._options, data)
        bases = {}
        if not plans or any(plan.kind != "sweep" for plan in plans):
            for feedback, seed in crossed:
                bases[feedback, seed] = self._add(method, feedback, seed)
        for plan, (feedback, seed) in itertools.product(plans, crossed):
            arms = {arm: self._add(each, feedback, seed) for arm, each in plan.arms.items()}
            if plan.kind == "sweep" or arms["with"] != arms["without"]:
                base = bases[feedback, seed] if plan.kind == "ablation" else ""
                self.studies.append(Study(kind=plan.kind, name=plan.name, arms=arms, base=base))

    def _add(self, method: MethodConfig, feedback: Feedback | None, seed: int | None) -> str:
        if method.control or method.plugin.name in REFERENCES:
            warm = method.warm.alone(feedback, seed) if method.warm else None
            method = attrs.evolve(method, warm=warm)
            feedback, seed = None, None if self._shares_references else seed
        job = self._maker.job(method, feedback, seed)
        while job.cell.id in self._abandoned:
            job = attrs.evolve(job, cell=_restarted(job.cell))
        if earlier_id := self._ids.get(job.cell.identity):
            job = attrs.evolve(job, cell=attrs.evolve(job.cell, id=earlier_id))
        self.jobs.setdefault(job.cell.id, job)
        if len(self.jobs) > MAX_CELLS:
            raise UsageError(
                f"A run may have at most {MAX_CELLS} cells. Use fewer seeds or --sweep values."
            )
        return job.cell.id


def _abandoned(run: Run) -> set[str]:
    """The cells that were begun and not finished, and that no replay can take up again."""
    logs = (run.logs[cell.id] for cell in run.config.cells if not cell.repeatable)
    return {log.cell.id for log in logs if log.records and not log.finished}


def _restarted(cell: Cell) -> Cell:
    return with_id(attrs.evolve(cell, restarts=cell.restarts + 1))
