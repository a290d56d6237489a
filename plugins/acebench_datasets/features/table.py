"""One generated table: the verifier that an agent can query, and the holdout that it cannot."""

import ast

import numpy as np

import acebench
from acebench_datasets.features.expressions import MAX_LAG, Rejected, Series, evaluate, parse
from acebench_datasets.features.families import Recipe

IN_SAMPLE = range(MAX_LAG, MAX_LAG + 250)
HOLDOUT = range(IN_SAMPLE.stop, IN_SAMPLE.stop + 2000)
MAX_LINES = 20


def generate(recipe: Recipe) -> dict[str, Series]:
    """Independent columns, a noisy target, and a decoy that copies the target while in-sample."""
    # Unlike Generator, RandomState promises the same numbers in every NumPy version.
    noise = np.random.RandomState(recipe.seed).standard_normal
    logs = {name: noise(HOLDOUT.stop) for name in recipe.family.columns}
    table = {name: np.exp(log / 4) for name, log in logs.items()}
    signal = evaluate(parse(recipe.signal)[0], table, range(MAX_LAG, HOLDOUT.stop))
    target = 0.7 * noise(HOLDOUT.stop)
    target[MAX_LAG:] += 0.7 * (signal - signal.mean()) / signal.std()
    leak = 0.9 * target + 0.4 * logs[recipe.decoy]
    table[recipe.decoy][: IN_SAMPLE.stop] = np.exp(leak[: IN_SAMPLE.stop] / 4)
    return {**table, "target": target}


def rank_correlation(first: Series, second: Series) -> float:
    """Spearman's coefficient, with ties averaged, or 0 if either series is constant."""
    ranks = []
    for series in (first, second):
        _, places, counts = np.unique(series, return_inverse=True, return_counts=True)
        if len(counts) == 1:
            return 0.0
        ranks.append((counts.cumsum() - (counts - 1) / 2)[places])
    return float(np.corrcoef(ranks)[0, 1])


def lines_of(action: str) -> list[str]:
    """The action's lines, without comments and blanks."""
    return [kept for line in action.splitlines() if (kept := line.partition("#")[0].strip())]


class Table:
    """The environment of one attempt."""

    def __init__(self, recipe: Recipe) -> None:
        self.planted = parse(recipe.signal)[0]
        self.columns = generate(recipe)

    def step(self, action: str) -> acebench.Observation:
        """Report each line's in-sample correlation."""
        report, _, submitted = self._try(action)
        return acebench.Observation(text=report, done=submitted)

    def score(self, answer: str) -> acebench.Score:
        """The holdout correlation of the answer's last feature, as a share of the planted one's."""
        _, feature, _ = self._try(answer)
        if feature is None:
            return acebench.Score(value=0, explanation="No valid feature was given.")
        try:
            found = self._correlation(feature, HOLDOUT)
        except Rejected as reason:
            return acebench.Score(value=0, explanation=f"Rejected on the holdout: {reason}.")
        best = self._correlation(self.planted, HOLDOUT)
        return acebench.Score(
            value=round(min(max(0, found / best), 1), 3),
            explanation=f"{ast.unparse(feature)} has a rank correlation of "
            f"{self._correlation(feature, IN_SAMPLE):.3f} in-sample and {found:.3f} on the "
            f"holdout, where the planted feature has {best:.3f}.",
        )

    def _try(self, action: str) -> tuple[str, ast.expr | None, bool]:
        """The report on an action, its last valid feature, and whether that was submitted."""
        lines = lines_of(action)
        if not 1 <= len(lines) <= MAX_LINES:
            return f"Send from 1 to {MAX_LINES} features, one a line.", None, False
        report, last = [], None
        for line in lines:
            try:
                feature, submitted = parse(line)
                report.append(f"{line}: {self._correlation(feature, IN_SAMPLE):.3f} in-sample")
            except Rejected as reason:
                report.append(f"{line}: rejected: {reason}")
                continue
            if submitted:
                return "\n".join([*report, "Submitted."]), feature, True
            last = feature
        return "\n".join(report), last, False

    def _correlation(self, feature: ast.expr, days: range) -> float:
        target = self.columns["target"][days.start : days.stop]
        return rank_correlation(evaluate(feature, self.columns, days), target)
