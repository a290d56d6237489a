"""Learning curves, context size and score against cost: a plot for each feedback level."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Literal

import attrs

from acebench.report.charts import axis
from acebench.report.charts.noise import Style, noise_plots
from acebench.report.charts.plot import COLOURS, GREY, Band, Line, Link, Plot, Series
from acebench.report.names import grouped, row_names
from acebench.results.cells import Result
from acebench.results.logged import predictions_in_order
from acebench.results.methods import MethodResult
from acebench.results.run_scores import RunScores
from acebench.runlog.config import BASELINE, VOTE
from acebench.runlog.cost import earning
from acebench.runlog.records import Prediction
from acebench.text import one_line

MAX_SERIES = 2 * len(COLOURS)
MAX_POINTS = 160
MAX_LINKS = 60
MAX_PERIODS = 24
_CHARS_ACROSS = 48  # of a plot's width


@attrs.frozen
class _Drawn:
    lines: tuple[Line, ...]
    band: Band = ()
    links: tuple[Link, ...] = ()


def plots(run_scores: RunScores) -> list[Plot]:
    """Only finished cells are drawn."""
    plotter = _Plotter(run_scores)
    made = (
        plotter.learning,
        plotter.training,
        plotter.retests,
        plotter.noise,
        plotter.sizes,
        plotter.costs,
    )
    return [plot for make in made for plot in make()] if plotter.rows else []


def cost_plots(names: Mapping[MethodResult, str], figure: Literal["gain", "score"]) -> list[Plot]:
    """For each setting and feedback level. Tokens stand in for no price."""
    styles = _styles(name for method, name in names.items() if method.feedback)
    measured = [method for method in names if getattr(method, figure) is not None]
    made = []
    for setting, feedback in dict.fromkeys((m.setting, m.feedback) for m in measured if m.feedback):
        rows = [m for m in measured if m.setting == setting and m.feedback in (feedback, None)]
        unit = "dollars" if all(row.cost.dollars for row in rows) else "tokens"
        dots = {names[row]: (getattr(row.cost, unit), getattr(row, figure)) for row in rows}
        series = tuple(
            Series(name=name, colour=colour, solid=solid, lines=((dots[name],),))
            for name, (colour, solid) in styles.items()
            if name in dots
        )
        clipped = f" (the first {len(series)})" if len(series) < len(dots) else ""
        costs, figures = zip(*dots.values(), strict=True)
        plot = Plot(
            topic=f"{figure}-cost",
            name=f"{figure}-cost-{setting}-{feedback}",
            title=f"{figure.capitalize()} against cost, {setting}, feedback {feedback}{clipped}",
            x=axis.amounts(f"{unit} a seed", list(costs)),
            y=axis.gains("gain, in points", figures) if figure == "gain" else axis.scores("score"),
            series=series,
        )
        made.append(plot)
    return [plot for plot in made if plot.series]


def _styles(names: Iterable[str]) -> dict[str, Style]:
    """For the baseline, and as many others as can be told apart."""
    others = [name for name in dict.fromkeys(names) if name != BASELINE][:MAX_SERIES]
    return {BASELINE: (GREY, False)} | {
        name: (COLOURS[at % len(COLOURS)], at < len(COLOURS)) for at, name in enumerate(others)
    }


class _Plotter:
    def __init__(self, run_scores: RunScores) -> None:
        self.run_scores = run_scores
        done = [row for row in run_scores.results.values() if row.score is not None]
        self.rows = grouped([row for row in done if "superseded" not in row.marks])
        self.names = row_names(self.rows)
        self.predictions = {
            row.cell: predictions_in_order(run_scores.run, run_scores.run.logs[row.cell])
            for row in self.rows
        }
        methods = dict.fromkeys(self.names[r.cell] for r in self.rows if r.method != BASELINE)
        self.styles = _styles(methods)
        self.clipped = f" (the first {MAX_SERIES} variants)" if len(methods) > MAX_SERIES else ""

    def learning(self) -> Iterator[Plot]:
        """A seed sets the order of the samples, so methods with other seeds get other plots."""
        variants = defaultdict(list)
        for row in self.rows:
            if row.setting == "online" and row.feedback:
                variants[self.names[row.cell], row.feedback].append(row)
        by_seeds: defaultdict[tuple[int, ...], list[Result]] = defaultdict(list)
        for rows in variants.values():
            by_seeds[tuple(sorted(row.seed or 0 for row in rows))] += rows
        taken = set()
        for seeds, rows in by_seeds.items():
            words = ["seeds" if len(seeds) > 1 else "seed", *map(str, seeds)]
            about = f", {words[0]} {', '.join(words[1:])}" if len(by_seeds) > 1 else ""
            for plot in self.learning_of(rows):
                name = "-".join([plot.name, *words]) if plot.name in taken else plot.name
                taken.add(name)
                yield attrs.evolve(plot, name=name, title=plot.title + about)

    def learning_of(self, online: Sequence[Result]) -> Iterator[Plot]:
        """The baseline and controls are put in the order that each seed gave these cells."""
        orders = {row.seed: [p.task for p in self.phase(row, "test")] for row in online}
        width = _smoothing_width(self.rows[0].n)
        sizes = {name: len(own) for name, own in self.run_scores.splits.periods.items()}
        if len(sizes) > 1:  # a longer average would hide what a change does
            width = min(width, max(10, statistics.median_low(sizes.values()) // 2))

        def curve(rows: Sequence[Result]) -> _Drawn:
            passes = [
                (row, order)
                for row in rows
                for seed, order in orders.items()
                if row.seed in (seed, None) and (row in online or not row.feedback)
            ]
            if not passes:
                return _Drawn(())
            scores = [[self.run_scores.scores(row.cell)[t] for t in order] for row, order in passes]
            first, order = passes[0]
            made = enumerate(self.predictions[first.cell], 1)
            steps = {each.task: number for number, each in made if each.phase == "test"}
            return _curve(scores, width, first.cell, [steps.get(task, 1) for task in order])

        y = axis.scores(f"score over the last {width} samples")
        for plot in self.floored(
            self.facets("learning", "Learning curve", curve, "samples seen", y)
        ):
            yield attrs.evolve(plot, periods=_marked_periods(sizes))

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

    def retests(self) -> Iterator[Plot]:
        def slope(rows: Sequence[Result]) -> _Drawn:
            kept = self.run_scores.retention([row.cell for row in rows])
            if kept.retest_first_score is None or kept.retest_last_score is None:
                return _Drawn(())
            return _Drawn((((1, kept.retest_first_score), (4, kept.retest_last_score)),))

        ticks = {0.0: "", 1.0: "just after their period", 4.0: "at the end", 5.0: ""}
        x = axis.Axis(title="", ticks=ticks)
        yield from self.facets(
            "retests", "Retests of earlier periods", slope, x, axis.scores("score")
        )

    def noise(self) -> Iterator[Plot]:
        styled = (row for row in self.rows if self.names[row.cell] in self.styles)
        return noise_plots(
            self.run_scores.run, [(r, self.styles[self.names[r.cell]]) for r in styled]
        )

    def floored(self, plots: Iterator[Plot]) -> Iterator[Plot]:
        constant = self.run_scores.tests["test"].constant
        return (attrs.evolve(each, floor=constant.score if constant else None) for each in plots)

    def sizes(self) -> Iterator[Plot]:
        def line(row: Result) -> Line:
            numbered = enumerate(self.predictions[row.cell], 1)
            points = [(n, p.context_chars) for n, p in numbered if p.phase in ("train", "test")]
            fall = (row.shrink.step - 1, row.shrink.step) if row.shrink else ()
            kept = set(_spaced_steps(1, len(points)))
            return tuple(p for at, p in enumerate(points, 1) if at in kept or p[0] in fall)

        lines = {row.cell: line(row) for row in self.rows if row.method not in (BASELINE, VOTE)}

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
                for each in earning(row.cost)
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


def _marked_periods(sizes: Mapping[str, int]) -> tuple[tuple[str, float, float], ...]:
    """Too many would hide the curve. A name is cut to the room that its period has."""
    if not 1 < len(sizes) <= MAX_PERIODS:
        return ()
    marked = []
    for (name, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True):
        room = _CHARS_ACROSS * size // sum(sizes.values())
        text = one_line(name)
        marked.append((text if len(text) <= room else text[:room][:-1] + "…", end - size, end))
    return tuple(marked)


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
