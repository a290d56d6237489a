"""Context collapse: a context that loses most of its text at one step."""

import statistics
from collections.abc import Sequence
from itertools import pairwise

import attrs

from acebench.runlog.records import Prediction

MIN_CHARS = 400


@attrs.frozen(kw_only=True)
class Shrink:
    """A sudden fall in the context's characters. `step` counts the cell's predictions from 1."""

    step: int
    before: int
    after: int


def first_shrink(predictions: Sequence[Prediction]) -> Shrink | None:
    """The first halving that is far beyond how much this context usually varies between tasks.

    Retests are passed over: no update comes between them, and they ask about other things.
    """
    numbered = ((n, p) for n, p in enumerate(predictions, 1) if p.phase != "retest")
    steps = [(number, p.context_chars) for number, p in numbered if p.context]
    sizes = [size for _, size in steps]
    falls = sorted(max(0, before - after) for before, after in pairwise(sizes))
    usual = falls[(len(falls) - 1) * 4 // 5] if falls else 0
    for at, (before, after) in enumerate(pairwise(sizes), 1):
        if before >= MIN_CHARS and after < before / 2:
            # A long example that is recalled now and then does not raise the level.
            level = statistics.median_high(sizes[max(0, at - 9) : at])
            if level - after > max(level / 2, 3 * usual):
                return Shrink(step=steps[at][0], before=before, after=after)
    return None
