"""Axes with round ticks, worked out once for the page and the figure files alike."""

import math
from collections.abc import Callable, Iterable

import attrs

LOG_RATIO = 30


@attrs.frozen(kw_only=True)
class Axis:
    """It runs from its first tick to its last."""

    title: str
    ticks: dict[float, str]
    log: bool = False

    @property
    def ends(self) -> tuple[float, float]:
        return min(self.ticks), max(self.ticks)

    def scale(self) -> Callable[[float], float]:
        """From a value to its share of the way along."""
        warp: Callable[[float], float] = math.log if self.log else float
        low, high = map(warp, self.ends)
        return lambda value: (warp(value) - low) / (high - low)


def short(value: float) -> str:
    value = float(f"{value:.3g}")  # or 999,700 would be 1e+03k
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def linear(
    title: str, values: Iterable[float], text: Callable[[float], str] = short, least: float = 1
) -> Axis:
    """From zero to past the values, in steps of `least` or more."""
    spanned = [0, *values]
    low, high = min(spanned), max(spanned)
    rough = max((high - low) / 6, least)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough * (1 - 1e-9))
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    ticks = (round(at * step, 12) for at in range(first, max(last, first + 1) + 1))
    return Axis(title=title, ticks={tick: text(tick) for tick in ticks})


def amounts(title: str, values: list[float]) -> Axis:
    """Logarithmic if the values are far apart, as the costs of methods often are."""
    if min(values) <= 0 or max(values) < LOG_RATIO * min(values):
        return linear(title, values, least=max(values) / 6 or 1)
    powers = range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)
    ticks = {10.0**power: short(10.0**power) for power in powers}
    return Axis(title=f"{title} (log scale)", ticks=ticks, log=True)


def scores(title: str) -> Axis:
    return linear(title, [1], "{:.0%}".format, least=0.01)


def gains(title: str, values: Iterable[float]) -> Axis:
    return linear(title, values, lambda gain: f"{100 * gain:+.0f}" if gain else "0", least=0.01)
