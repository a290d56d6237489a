"""Learning curves, context size and score against cost: a plot for each feedback level."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import attrs

from acebench.report.charts import axis
from acebench.report.names import grouped, row_names
from acebench.results.cells import Result, RunScores, predictions_in_order
from acebench.results.methods import MethodResult
from acebench.runlog.config import BASELINE
from acebench.runlog.records import Prediction

# Okabe and Ito's colours, which stay apart for colour-blind readers, with one more.
COLOURS = ("#0f7fc0", "#e0690b", "#009e73", "#cc79a7", "#d9a400", "#56b4e9", "#8f6fdc")
GREY = "#8a8f98"
FLOOR, BAND = "best constant answer", "lowest to highest seed"
MAX_SERIES = 2 * len(COLOURS)
MAX_POINTS = 160
MAX_LINKS = 60

Line = tuple[tuple[float, float], ...]
Band = tuple[tuple[float, float, float], ...]


@attrs.frozen
class Link:
    """A point, and the step that it leads to."""

    x: float
    y: float
    cell: str
    step: int


@attrs.frozen
class _Drawn:
    lines: tuple[Line, ...]
    band: Band = ()
    links: tuple[Link, ...] = ()


@attrs.frozen(kw_only=True)
class Series:
    """A line of one point is a dot. `solid` is False for dashes and hollow dots.

    `band` has each x with the lowest and highest y of any seed.
    """

    name: str
    colour: str
    solid: bool
    lines: tuple[Line, ...]
    band: Band = ()
    links: tuple[Link, ...] = ()


@attrs.frozen(kw_only=True)
class Plot:
    """Plots of one `topic` differ in their feedback level. `floor` is a constant answer's score."""

    topic: str
    name: str
    title: str
    x: axis.Axis
    y: axis.Axis
    series: tuple[Series, ...]
    floor: float | None = None


def plots(run_scores: RunScores) -> list[Plot]:
    """Only finished cells are drawn."""
    plotter = _Plotter(run_scores)
    made = (plotter.learning, plotter.training, plotter.sizes, plotter.costs)
    return [plot for make in made for plot in make()] if plotter.rows else []


def gain_plots(named: Sequence[tuple[str, MethodResult]]) -> list[Plot]:
    """Gain against cost, for each setting and feedback level. Tokens stand in for no price."""
    groups = defaultdict(list)
    for name, row in named:
        if row.feedback and row.gain is not None:
            groups[row.setting, row.feedback].append((name, row))
    names = list(dict.fromkeys(name for name, row in named if row.feedback))[:MAX_SERIES]
    made = []
    for (setting, feedback), rows in groups.items():
        unit = "dollars" if all(row.cost.dollars for _, row in rows) else "tokens"
        dots = {n: (getattr(row.cost, unit), row.gain or 0.0) for n, row in rows if n in names}
        series = [
            Series(
                name=name,
                colour=COLOURS[at % len(COLOURS)],
                solid=at < len(COLOURS),
                lines=((dots[name],),),
            )
            for at, name in enumerate(names)
            if name in dots
        ]
        clipped = f" (the first {len(dots)})" * (len(dots) < len(rows))
        if series:
            plot = Plot(
                topic="gain-cost",
                name=f"gain-cost-{setting}-{feedback}",
                title=f"Gain against cost, {setting}, feedback {feedback}{clipped}",
                x=axis.amounts(f"{unit} a seed", [cost for cost, _ in dots.values()]),
                y=axis.gains("gain, in points", [gain for _, gain in dots.values()]),
                series=tuple(series),
            )
            made.append(plot)
    return made


class _Plotter:
    def __init__(self, run_scores: RunScores) -> None:
        self.run_scores = run_scores
        done = [row for row in run_scores.results.values() if row.score is not None]
        self.rows = grouped([row for row in done if "superseded" not in row.marks])
        self.names = row_names(self.rows)
        self.predictions = {
            row.cell: predictions_in_order(run_scores.run.logs[row.cell]) for row in self.rows
        }
        methods = dict.fromkeys(self.names[r.cell] for r in self.rows if r.method != BASELINE)
        self.styles = {
            name: (COLOURS[at % len(COLOURS)], at < len(COLOURS))
            for at, name in enumerate(list(methods)[:MAX_SERIES])
        } | {BASELINE: (GREY, False)}
        self.clipped = f" (the first {MAX_SERIES} variants)" if len(methods) > MAX_SERIES else ""

    def learning(self) -> Iterator[Plot]:
        """The baseline and controls are put in the order that each seed gave the methods."""
        online = [row for row in self.rows if row.setting == "online" and row.feedback]
        orders = {row.seed: [p.task for p in self.phase(row, "test")] for row in online}
        if not orders:
            return
        width = _smoothing_width(self.rows[0].n)

        def curve(rows: Sequence[Result]) -> _Drawn:
            passes = [
                (row, order)
                for row in rows
                for seed, order in orders.items()
                if row.seed in (seed, None)
            ]
            if not passes:
                return _Drawn(())
            scores = [[self.run_scores.scores(row.cell)[t] for t in order] for row, order in passes]
            first, order = passes[0]
            made = enumerate(self.predictions[first.cell], 1)
            steps = {each.task: number for number, each in made if each.phase == "test"}
            return _curve(scores, width, first.cell, [steps.get(task, 1) for task in order])

        y = axis.scores(f"score over the last {width} samples")
        yield from self.floored(self.facets("learning", "Learning curve", curve, "samples seen", y))

    def training(self) -> Iterator[Plot]:
        steps = max(len(self.phase(row, "train")) for row in self.rows)
        if not steps:
            return
        width = _smoothing_width(self.run_scores.run.config.splits["train"].n)

        def curve(rows: Sequence[Result]) -> _Drawn:
            if rows[0].method == BASELINE:
                level = statistics.fmean(row.score or 0 for row in rows)
                return _Drawn((((0, level), (steps, level)),))
            scores = [[each.score for each in self.phase(row, "train")] for row in rows]
            return _curve(scores, width, rows[0].cell, range(1, steps + 1))

        x = "train samples seen (level lines: on the scored split)"
        y = axis.scores(f"score over the last {width} samples")
        yield from self.floored(self.facets("training", "Learning curve on train", curve, x, y))

    def floored(self, plots: Iterator[Plot]) -> Iterator[Plot]:
        constant = self.run_scores.tests["test"].constant
        return (attrs.evolve(each, floor=constant.score if constant else None) for each in plots)

    def sizes(self) -> Iterator[Plot]:
        def line(row: Result) -> Line:
            steps = [each for each in self.predictions[row.cell] if each.phase != "transfer"]
            fall = (row.shrink.step - 1, row.shrink.step) if row.shrink else ()
            kept = sorted({*_spaced_steps(1, len(steps)), *(n for n in fall if n <= len(steps))})
            return tuple((n, steps[n - 1].context_chars) for n in kept)

        lines = {row.cell: line(row) for row in self.rows if row.method != BASELINE}

        def drawn(rows: Sequence[Result]) -> _Drawn:
            own = {row.cell: lines[row.cell] for row in rows if row.cell in lines}
            links = (Link(x, y, cell, int(x)) for cell in list(own)[:1] for x, y in _few(own[cell]))
            return _Drawn(tuple(own.values()), links=tuple(links))

        sizes = [size for each in lines.values() for _, size in each]
        if any(sizes):
            y = axis.linear("characters", sizes)
            yield from self.facets("context", "Context size", drawn, "step", y)

    def costs(self) -> Iterator[Plot]:
        priced = all(row.cost.dollars for row in self.rows)
        spent = {
            row.cell: sum(
                (each.dollars or 0) if priced else each.input_tokens + each.output_tokens
                for each in row.cost.stages
                if each.phase != "transfer"  # it does nothing for the score
            )
            for row in self.rows
        }
        if any(spent.values()):
            bound = ", at least" if any(row.cost.calls_without_usage for row in self.rows) else ""
            yield from self.facets(
                "score-cost",
                "Score against cost",
                lambda rows: _Drawn(tuple(((spent[row.cell], row.score or 0),) for row in rows)),
                axis.amounts(("dollars" if priced else "tokens") + bound, list(spent.values())),
                axis.scores("score"),
            )

    def facets(
        self,
        topic: str,
        title: str,
        draw: Callable[[Sequence[Result]], _Drawn],
        x: axis.Axis | str,
        y: axis.Axis,
    ) -> Iterator[Plot]:
        """Cells that get no feedback are on every plot, and all plots share their axes."""
        together: defaultdict[tuple[str, str | None], list[Result]] = defaultdict(list)
        for row in self.rows:
            if self.names[row.cell] in self.styles:
                together[self.names[row.cell], row.feedback].append(row)
        drawn = {key: each for key, rows in together.items() if (each := draw(rows)).lines}
        if isinstance(x, str):
            x = axis.linear(x, (line[-1][0] for each in drawn.values() for line in each.lines))
        for level in dict.fromkeys(level for _, level in drawn if level):
            series = tuple(
                Series(name=name, colour=colour, solid=solid, **attrs.asdict(each, recurse=False))
                for (name, feedback), each in drawn.items()
                for colour, solid in [self.styles[name]]
                if feedback in (level, None)
            )
            full = f"{title}, feedback {level}{self.clipped}"
            yield Plot(topic=topic, name=f"{topic}-{level}", title=full, x=x, y=y, series=series)

    def phase(self, row: Result, phase: str) -> list[Prediction]:
        return [each for each in self.predictions[row.cell] if each.phase == phase]


def _smoothing_width(samples: int) -> int:
    return min(max(samples // 5, 10), 250, samples)


def _spaced_steps(first: int, last: int) -> list[int]:
    """About `MAX_POINTS` at most, with both ends."""
    return [*range(first, last, 1 + (last - first) // MAX_POINTS), last]


def _few(line: Line) -> Line:
    """About `MAX_LINKS` points at most, with the last."""
    return line[::-1][:: 1 + len(line) // MAX_LINKS][::-1]


def _curve(passes: list[list[float]], width: int, cell: str, steps: Sequence[int]) -> _Drawn:
    """The mean over seeds. Its points lead to these `steps` of one seed's `cell`."""
    line = _smoothed([statistics.fmean(step) for step in zip(*passes, strict=False)], width)
    if not line:
        return _Drawn(())
    by_seed = [[y for _, y in _smoothed(each, width)] for each in passes] if passes[1:] else []
    spans = zip(line, zip(*by_seed, strict=False), strict=False)
    band = tuple((x, min(ys), max(ys)) for (x, _), ys in spans)
    links = tuple(Link(x, y, cell, steps[int(x) - 1]) for x, y in _few(line))
    return _Drawn((line,), band, links)


def _smoothed(scores: Sequence[float], width: int) -> Line:
    """A moving average. The first few steps alone are mere noise."""
    sums, last = [0.0, *accumulate(scores)], len(scores)
    steps = _spaced_steps(min(max(1, width // 4), last), last) if last else []
    return tuple((n, (sums[n] - sums[max(0, n - width)]) / min(n, width)) for n in steps)
