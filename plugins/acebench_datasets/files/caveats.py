"""What keeps a perfect score out of reach, or makes one mean less."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from acebench_datasets.files.decimals import is_ambiguous
from acebench_datasets.files.periods import order_warning
from acebench_datasets.scorers.choices import as_letter, options_in
from acebench_datasets.scorers.numbers import as_quantity
from acebench_datasets.scorers.structured import NOT_JSON, parsed
from acebench_datasets.scorers.text import items_of
from acebench_datasets.shared.rows import Row

_ASSERTION = re.compile(
    r"(?:not-)?(?:i?contains(?:-\w+)?|equals|regex|starts-with|similar|levenshtein|llm-rubric"
    r"|factuality|grade|javascript|python|fn)(?:\([\d.]*\))?:|is-json\b"
)
_QUANTITY = re.compile(r"[\d,.]+ (?:[a-z]{4,}|cm|km|kg)")
_SPREADSHEET_VALUE = re.compile(r"\(\$?[\d.]+\)|[\d,.]+-|#[A-Z/0]+[!?]?|(?i:n/a|nan)")
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)
_LONGEST_NAME = 6  # words


def caveats(rows: Sequence[Row], scorer: str, same: Callable[[str, str], bool]) -> Iterator[str]:
    """`same` says whether two labels agree. An input may well come again in another period."""
    given = defaultdict(list)
    for row in rows:
        given[row.input, row.period].append(row.label)
    repeated = {asked: labels for asked, labels in given.items() if labels[1:]}
    has_periods = any(row.period for row in rows)
    recur = "Inputs that appear more than once" + (" in one period" if has_periods else "")
    if repeated:
        example = min(text for text, _ in repeated)[:60]
        yield f"{recur}: {len(repeated):,}, such as {example!r}."
    if mixed := sum(not all(same(x, first) for x in rest) for first, *rest in repeated.values()):
        remedy = "" if has_periods else " If the rules changed, use --set dataset.period=COLUMN."
        yield f"{recur} with different labels: {mixed:,}.{remedy}"
    yield from order_warning(rows)
    labels = sorted(row.label for row in rows)
    if scorer == "number":
        yield from _odd("are not numbers", [x for x in labels if as_quantity(x) is None])
    elif scorer == "json":
        yield from _odd("are not JSON", [x for x in labels if parsed(x) is NOT_JSON])
    elif scorer == "choice":
        yield from _odd("are not option letters", [x for x in labels if as_letter(x) is None])
    elif scorer == "exact":
        yield from _not_answers(rows, labels)
    elif scorer == "math":
        yield from _strays_among_numbers(labels)
    if totals := [row.input for row in rows if _TOTAL.fullmatch(row.input)]:
        yield f"The input {totals[0]!r} looks like a spreadsheet's sum. If so, delete its row."
    counts = Counter(labels)
    if counts["-1"] and len(counts) <= 10 and 0 < counts["-1"] <= len(labels) / 20:
        yield f"Rows labelled -1, which may mean unlabelled: {counts['-1']:,}. If so, delete them."


def _odd(how: str, labels: Sequence[str]) -> Iterator[str]:
    if labels:
        yield (
            f"Labels that {how}, and are compared as text: {len(labels):,}, "
            f"such as {labels[0][:60]!r}."
        )


def _strays_among_numbers(labels: Sequence[str]) -> Iterator[str]:
    """Beside LaTeX, a label such as `3,5` is surely a list, and `(7)` is surely 7."""
    if any("\\" in label for label in labels):
        return
    if lists := [label for label in labels if is_ambiguous(label, semicolons=False)]:
        yield (
            f"Labels such as {lists[0]!r} are read as lists. If that comma is a decimal mark, "
            "use --set dataset.decimal=comma."
        )
    if strays := list(filter(_SPREADSHEET_VALUE.fullmatch, labels)):
        yield (
            f"Labels that a spreadsheet may mean as negative or missing: {len(strays):,}, such as "
            f"{strays[0][:60]!r}. Write a negative number with a leading minus, and delete a row "
            "that has no answer."
        )


def _possible_set(labels: Sequence[str]) -> str | None:
    """A label of several words with commas, each of which other labels have too."""
    items = {label: set(items_of(label)) for label in labels}
    uses = Counter(item for own in items.values() for item in own)
    lists = [label for label, own in items.items() if len(own) > 1 and re.search(r"[^\W\d]", label)]
    shared = [label for label in lists if all(uses[item] > 1 for item in items[label])]
    return shared[0] if len(shared) * 2 >= len(lists) > 0 else None


def _not_answers(rows: Sequence[Row], labels: Sequence[str]) -> Iterator[str]:
    """Labels that no right reply would repeat."""
    remedy = "Name a column of plain answers with --set dataset.label=COLUMN, or write a scorer."
    counts = Counter(labels)
    sentences = [x for x in labels if len(x.split()) > _LONGEST_NAME or re.match(r"\w+\. \w+ ", x)]
    sentences = [x for x in sentences if counts[x] <= 2]  # a class may have a long name
    if assertions := list(filter(_ASSERTION.match, labels)):
        yield (
            f"Labels such as {assertions[0][:60]!r} look like assertions, but are compared as "
            f"text, so a right reply scores 0. {remedy}"
        )
    elif listed := _possible_set(labels):
        yield (
            f"Labels such as {listed[:60]!r} may be sets, but another order is scored as wrong. "
            "If order does not matter, use --set dataset.scorer=set."
        )
    elif len(sentences) >= len(labels) / 2:
        yield (
            f"Most labels are sentences, such as {sentences[0][:60]!r}, and only a reply in the "
            "same words scores. To have a model judge the meaning, use --set dataset.scorer=judge."
        )
    elif all(_QUANTITY.fullmatch(label) for label in labels) and len(counts) > len(labels) / 2:
        yield (
            f"Labels such as {labels[0][:60]!r} are compared as text. If the number alone is "
            "right, use --set dataset.scorer=number."
        )
    elif set(counts) <= set("ABCDE") and not any(options_in(row.input) for row in rows):
        yield (
            "The labels look like option letters, but the prompt shows no options. If a column "
            "has them, use --set dataset.input=QUESTION,OPTIONS."
        )
