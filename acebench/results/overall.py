"""A method over several tasks, which weigh the same."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean

import attrs

from acebench.results.cells import Result, RunScores
from acebench.results.marks import TUNED, ablated, variant
from acebench.results.methods import marks_of_any, mean_score
from acebench.results.stats import ALPHA, MIN_SEEDS, Interval, Verdict
from acebench.results.verdicts import Cause, Judgement, Matched, Scores, judge_together
from acebench.runlog.config import BASELINE, CEILING, Cell
from acebench.text import tagged

MIXED_CODE = "mixed code"


@attrs.frozen(kw_only=True)
class Overall:
    """One method at one setting and feedback level, over all the `tasks` of that setting.

    - `score`, `gain`: means over the tasks, which weigh the same. None until all have finished.
    - `gain_interval`, `verdict`, `verdict_cause`: as in a `Result`, but over samples and `seeds`.
      They need three seeds or more, and the same number in each task.
    - `scores`, `gains`, `metrics`: by task.
    - `calls`, `calls_without_usage`, `tokens`, `dollars`: the mean cost of one seed.
    - `method`, `label`, `model`, `setting`, `feedback`, `marks`: what ran.
    """

    method: str
    label: str
    model: str
    setting: str
    feedback: str | None
    score: float | None = None
    gain: float | None = None
    gain_interval: Interval | None = None
    verdict: Verdict | None = None
    verdict_cause: Cause | None = None
    seeds: int
    tasks: tuple[str, ...]
    scores: dict[str, float]
    gains: dict[str, float]
    metrics: dict[str, dict[str, float]]
    calls: float
    calls_without_usage: float
    tokens: float
    dollars: float | None
    marks: tuple[str, ...]


@attrs.frozen(kw_only=True)
class TaskRun:
    """A run as one task of a table. A suite's `own` settings for it do not tell methods apart.

    With `seeds`, cells of other seeds are left out.
    """

    task: str
    model: str
    scores: RunScores
    own: Mapping[str, str] = attrs.Factory(dict)
    seeds: Collection[int] | None = None

    @property
    def setting(self) -> str:
        return self.scores.run.config.experiment.setting


@attrs.frozen
class Part:
    """A method's cells on one task, in the order of their seeds."""

    run_scores: RunScores
    rows: Sequence[Result]

    @property
    def cells(self) -> list[Cell]:
        return [self.run_scores.run.logs[row.cell].cell for row in self.rows]

    @property
    def is_finished(self) -> bool:
        return all(row.score is not None for row in self.rows)

    @property
    def gain(self) -> float | None:
        gains = [row.gain for row in self.rows if row.gain is not None]
        return fmean(gains) if len(gains) == len(self.rows) else None

    @property
    def metrics(self) -> dict[str, float]:
        return {name: fmean(r.metrics[name] for r in self.rows) for name in self.rows[0].metrics}

    def against(self, theirs: Sequence[Scores]) -> Matched:
        return Matched(self.run_scores.judges["test"], self.scores(), theirs)

    def scores(self) -> list[Scores]:
        return [self.run_scores.to_judge(row.cell) for row in self.rows]

    def baselines(self) -> list[Scores]:
        found = (self.run_scores.baseline(row.cell) for row in self.rows)
        return [self.run_scores.to_judge(str(each)) for each in found]


@attrs.frozen(kw_only=True, eq=False)
class Line:
    """A method at one feedback level, with its `parts` by task. `tasks` are all that it needs."""

    label: str
    model: str
    tasks: tuple[str, ...]
    parts: dict[str, Part]

    @property
    def first(self) -> Result:
        return next(iter(self.parts.values())).rows[0]

    @property
    def missing(self) -> list[str]:
        return [t for t in self.tasks if t not in self.parts or not self.parts[t].is_finished]

    @property
    def has_seeds_for_a_verdict(self) -> bool:
        counts = {len(part.rows) for part in self.parts.values()}
        return len(counts) == 1 and min(counts) >= MIN_SEEDS

    def minus(self, other: "Line", alpha: float = ALPHA) -> Judgement:
        """Both have finished the same seeds of the same samples."""
        matched = [part.against(other.parts[task].scores()) for task, part in self.parts.items()]
        return judge_together(matched, alpha)

    def overall(self) -> Overall:
        done = {t: self.parts[t] for t in self.tasks if t not in self.missing}
        gains = {task: part.gain for task, part in done.items() if part.gain is not None}
        costs = [(row.cost, len(part.rows)) for part in self.parts.values() for row in part.rows]
        is_priced = all(cost.dollars is not None for cost, _ in costs)
        marks = marks_of_any([row for part in self.parts.values() for row in part.rows])
        is_mixed = len({part.cells[0].code for part in self.parts.values()}) > 1
        found = Overall(
            method=self.first.method,
            label=self.label,
            model=self.model,
            setting=self.first.setting,
            feedback=self.first.feedback,
            seeds=min(len(part.rows) for part in self.parts.values()),
            scores={task: mean_score(part.rows) for task, part in done.items()},
            tasks=self.tasks,
            gains=gains,
            metrics={task: part.metrics for task, part in done.items() if part.metrics},
            calls=sum(cost.calls / n for cost, n in costs),
            calls_without_usage=sum(cost.calls_without_usage / n for cost, n in costs),
            tokens=sum((cost.input_tokens + cost.output_tokens) / n for cost, n in costs),
            dollars=sum((cost.dollars or 0) / n for cost, n in costs) if is_priced else None,
            marks=(*marks, *[MIXED_CODE] * is_mixed),
        )
        if self.missing:
            return found
        found = attrs.evolve(found, score=fmean(found.scores.values()))
        if len(gains) < len(done):
            return found
        found = attrs.evolve(found, gain=fmean(gains.values()))
        if not self.has_seeds_for_a_verdict:
            return found
        judged = judge_together([part.against(part.baselines()) for part in done.values()])
        return attrs.evolve(
            found, gain_interval=judged.interval, verdict=judged.verdict, verdict_cause=judged.cause
        )


def lines_of(runs: Sequence[TaskRun]) -> tuple[list[Line], list[str]]:
    """The lines, and a remark for each result that an earlier run's has kept out of them."""
    parts: defaultdict[tuple[str, str, str | None, str], dict[str, Part]] = defaultdict(dict)
    remarks = []
    for run in runs:
        for part in _parts(run):
            label, key = _label(part, run.own), (run.model, run.setting, part.rows[0].feedback)
            kept = parts[*key, label].setdefault(run.task, part)
            if (code := part.cells[0].code) != kept.cells[0].code:
                label = tagged(label, f"code {code[:6]}")
                kept = parts[*key, label].setdefault(run.task, part)
            is_alike = label == BASELINE and mean_score(kept.rows) == mean_score(part.rows)
            if kept is not part and not is_alike:
                remarks.append(_left_out(label, part, kept))
    lines = []
    for (model, setting, _, label), own in parts.items():
        tasks = tuple(dict.fromkeys(run.task for run in runs if run.setting == setting))
        lines.append(Line(label=label, model=model, tasks=tasks, parts=own))
    return lines, list(dict.fromkeys(remarks))


def _parts(run: TaskRun) -> Iterator[Part]:
    """A seed that was begun counts, so that an unlucky one cannot be left unfinished."""
    config, together = run.scores.run.config, defaultdict(list)
    studied = ablated(config)
    for row in run.scores.results.values():
        log = run.scores.run.logs[row.cell]
        is_wanted = (log.records or row.cell in config.current) and not log.cell.not_applicable
        is_excluded = row.method == CEILING or row.cell in studied or "superseded" in row.marks
        has_seed = run.seeds is None or row.seed is None or row.seed in run.seeds
        if is_wanted and has_seed and not is_excluded:
            together[variant(log.cell), row.feedback].append(row)
    for rows in together.values():
        yield Part(run.scores, sorted(rows, key=lambda row: row.seed or 0))


def _left_out(label: str, part: Part, kept: Part) -> str:
    here, there = (each.run_scores.run.folder for each in (part, kept))
    score = mean_score(part.rows)
    why = f"{label} in {here} scored {score:.1%}, but the table shows the one in {there}."
    return f"{why} Each gain is over the baseline of its own run." if label == BASELINE else why


def _label(part: Part, own: Mapping[str, str]) -> str:
    """Without what the suite sets for this task, but with whatever departs from that."""
    cell = part.cells[0]
    if TUNED in part.rows[0].marks:
        return cell.title

    def is_own(key: str, value: object) -> bool:
        return key in own and own[key].lower() == str(value).lower()

    overridden = {k: v for k, v in cell.defaults.items() if f"{cell.method}.{k}" in own}
    options = sorted((overridden | cell.options).items())
    return attrs.evolve(
        cell,
        options={k: v for k, v in options if not is_own(f"{cell.method}.{k}", v)},
        epochs=1 if is_own("epochs", cell.epochs) else cell.epochs,
        warmup=cell.warmup and not is_own("warmup", True),
        window=1 if is_own("window", cell.window) else cell.window,
    ).title
