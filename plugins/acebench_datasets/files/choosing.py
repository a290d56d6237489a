"""Which scorer suits a file's labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs

import acebench
from acebench_datasets.files import decimals
from acebench_datasets.files.affixes import cores
from acebench_datasets.files.records import Contents
from acebench_datasets.files.solutions import final_answers
from acebench_datasets.scorers.choices import as_letter, options_in
from acebench_datasets.scorers.latex.notation import tidy
from acebench_datasets.scorers.maths import is_formula
from acebench_datasets.scorers.numbers import as_quantity
from acebench_datasets.scorers.numerals import as_number
from acebench_datasets.scorers.programs import HIDDEN
from acebench_datasets.scorers.structured import parsed
from acebench_datasets.scorers.units import is_measure

T = TypeVar("T")

_ANSWER_LISTS = re.compile(r"answer|alias|ideal|target|gold|truth|reference")
_LATEX = re.compile(r"\\[a-zA-Z]|\^|\$.+\$|\d[a-z] ?[-+] ?\w|\b[a-z] ?\+ ?\d")
_PADDED = re.compile(r"0\d+")
_QUOTED = re.compile(r"'.*'|[(\[{]+'.*[)\]}]", re.S)
_TRUTHS = ("yes", "no", "true", "false")
_FEW_CLASSES = 100
_ENOUGH = 2_000  # labels to judge by


@attrs.frozen
class Choice:
    """`because` completes "chosen because"."""

    scorer: str
    because: str
    warning: str = ""


def choose_scorer(contents: Contents, decimal: decimals.Mark | None, *, classes: bool) -> Choice:
    choice = _by_labels(contents, decimal, classes=classes)
    listed = next((each for each in contents.records if each.labels[1:]), None)
    column = contents.layout.label
    is_sure = column is None or column.endswith(("answers", "aliases", "ideal"))
    if listed is None or is_sure or choice.scorer == "set":
        return choice
    warning = (
        f"Where a row has several labels, such as {list(listed.labels[:2])!r:.80}, any one of them "
        "is right. If a reply must name them all, use --set dataset.scorer=set."
    )
    return attrs.evolve(choice, warning=f"{choice.warning} {warning}".strip())


def look_like_classes(contents: Contents) -> bool:
    """Each label is used twice on average, and the rows do not offer options of their own."""
    labels = [each.labels[0] for each in contents.records if each.labels]
    return not contents.has_options and 1 < len(set(labels)) <= min(len(labels) / 2, _FEW_CLASSES)


def _by_labels(contents: Contents, decimal: decimals.Mark | None, *, classes: bool) -> Choice:
    records = contents.records
    if any(HIDDEN in record.hidden for record in records):
        return Choice("tests", "each row has tests for Python code")
    if _are_sets(contents):
        return Choice("set", "each row has a list of labels")
    if contents.has_options:
        if all(each.options and each.options.fit for each in records) and not classes:
            return Choice("choice", "the labels name options")
        return Choice("exact", "the options are answered by their text")
    if classes:
        return Choice("exact", "the labels are classes")
    # Sorted, so that the order of the rows makes no difference.
    labels = sorted(each.labels[0] for each in records if each.labels)
    labels = labels[:: len(labels) // _ENOUGH + 1]
    if sum(bool(_QUOTED.fullmatch(label)) for label in labels) >= len(labels) / 5 > 0:
        return Choice("verbatim", "the labels are values in code, with their quotes")
    if _most(labels, lambda label: isinstance(parsed(label), dict | list)):
        return Choice("json", "the labels are JSON")
    finals = final_answers(labels)
    answers = finals or cores(labels)
    labels = [answers.get(label, label) for label in labels]
    what = "the labels are worked solutions that end in" if finals else "the labels are"
    if _most(labels, as_letter) and _show_options(contents):
        return Choice("choice", f"{what} option letters")
    if decimal == "comma":
        labels = list(map(decimals.with_decimal_point, labels))
    if warning := None if decimal else _decimal_warning(contents):
        return Choice("exact", "the labels' decimal mark is ambiguous", warning)
    if code := _code(contents, labels):
        remedy = "If they are numbers, use --set dataset.scorer=number."
        warning = f"Labels such as {code!r} are compared as text, zeros included. {remedy}"
        return Choice("exact", "the labels are codes with leading zeros", warning)
    others = [label for label in labels if not _is_number(label)]
    latex = [label for label in others if _is_latex(label)]
    if len(others) - len(latex) >= len(labels) / 2:
        return Choice("math", f"{what} text") if finals else _for_text(labels)
    if latex or len(others) > len(labels) / 20 or not all(map(_is_prose, others)):
        return Choice("math", f"{what} {'LaTeX' if latex else 'mostly numbers'}")
    return Choice("number", f"{what} numbers")


def _is_number(label: str) -> bool:
    """With no unit, or with one that can be converted."""
    if as_number(label) is not None:
        return True
    quantity = None if _LATEX.search(label) or " " not in label else as_quantity(label)
    return quantity is not None and (not quantity.unit or is_measure(quantity.unit))


def _for_text(labels: Sequence[str]) -> Choice:
    """Among classes, which repeat, `Billing` beside `billing` is only untidy."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings[label.casefold()].append(label)
    twins = [x for name, x in spellings.items() if len(x) > 1 and name not in _TRUTHS]
    if not twins or len(set(labels)) <= 0.75 * len(labels):
        return Choice("exact", "the labels are text")
    if sum(map(len, twins)) >= len(labels) / 10:
        return Choice("verbatim", "some labels differ only in case")
    warning = (
        f"Labels such as {twins[0][0][:60]!r} and {twins[0][1][:60]!r} count as the same. If case "
        "matters, use --set dataset.scorer=verbatim."
    )
    return Choice("exact", "the labels are text", warning)


def _are_sets(contents: Contents) -> bool:
    """A list is either the answers that are allowed, or the labels that are all needed."""
    column = contents.layout.label or ""
    listed = next((each for each in contents.records if len(each.labels) > 1), None)
    if listed is None or not column:
        return False
    if contents.are_sets or contents.has_options:
        return True
    if _ANSWER_LISTS.search(column):
        return False
    raise acebench.UsageError(
        f"{listed.where}: the label holds several values. Use --set dataset.scorer=set if a reply "
        "must name them all, or --set dataset.scorer=exact if any one of them is right."
    )


def _show_options(contents: Contents) -> bool:
    return _most(
        contents.records[:_ENOUGH],
        lambda each: each.options or options_in("\n".join(each.parts.values())),
    )


def _decimal_warning(contents: Contents) -> str:
    """Among numbers, `3,5` is a decimal, unless it is as rare as a list of solutions is."""
    labelled = [(each.where, each.labels[0]) for each in contents.records if each.labels]
    semicolons = contents.table.semicolons
    ambiguous = [x for x in labelled if decimals.is_ambiguous(x[1], semicolons=semicolons)]
    if ambiguous and (semicolons or len(ambiguous) >= len(labelled) / 2):
        numeric = (bool(as_quantity(decimals.with_decimal_point(x))) for _, x in labelled)
        return decimals.ambiguity(*ambiguous[0]) if sum(numeric) > len(labelled) / 2 else ""
    return ""


def _code(contents: Contents, labels: Sequence[str]) -> str | None:
    """A label whose zeros matter. Competition answers are padded too, as in 073."""
    padded = list(filter(_PADDED.fullmatch, labels))
    if not padded or min(map(len, labels)) < len(padded[0]):
        return None
    inputs = (text for each in contents.records for text in each.parts.values())
    return None if len(padded[0]) == 3 and any(map(_LATEX.search, inputs)) else padded[0]


def _is_prose(label: str) -> bool:
    """Among numbers, a stray one of these is compared as text."""
    return any(map(str.isalpha, label))


def _is_latex(label: str) -> bool:
    return bool(_LATEX.search(label)) and ("\\text" in label or is_formula(tidy(label[:2_000])))


def _most(items: Sequence[T], holds: Callable[[T], object]) -> bool:
    return sum(bool(holds(each)) for each in items) > len(items) / 2
