"""A question's options, however they are stored, and which of them its label names."""

import hashlib
import itertools
import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files.lists import as_list
from acebench_datasets.files.names import LISTS_OF_OPTIONS
from acebench_datasets.scorers.choices import as_letter
from acebench_datasets.shared.rows import cell_text

LETTERS = string.ascii_uppercase

_SCORED = ("target_scores", "mc1_targets")
_COLUMN = re.compile(r"(?:option|choice|ending)_?(?:[a-j]|\d\d?)|(?:answer_?|op)?[a-p]|sol[12]")
_ANSWER = re.compile(r"(?:mc_)?ans(?:wer)?_?\d")
_WRONG = re.compile(r"(?:(?:incorrect|wrong)_?(?:answer|option|choice)|distractor)s?_?\d*")
_OWN_MARK = re.compile(r"\(([A-Za-z])\)\s*|([A-Za-z])(?: ?\)\s*|[.:]\s+)")


@attrs.frozen(kw_only=True)
class Options:
    """`names` are the file's own for them, if any. `right` are the places that the label names.

    `former` are those that the former label names.
    """

    texts: Sequence[str]
    names: Sequence[str] = ()
    right: Sequence[int] = ()
    former: Sequence[int] = ()

    def __str__(self) -> str:
        marks = [f"({letter})" for letter in LETTERS] if self.fit else ["-"] * len(self.texts)
        return "\n".join(f"{mark} {text}" for mark, text in zip(marks, self.texts, strict=False))

    @property
    def fit(self) -> bool:
        """Whether there is a letter for each."""
        return len(self.texts) <= len(LETTERS)


Asked = tuple[Options, Sequence[str]]  # with the row's labels
Way = Callable[[Options, str], int | None]  # from a label to the place that it names


def option_columns(keys: Sequence[str]) -> list[str]:
    """One column that holds all the options, a column for each, or the wrong answers' columns."""
    whole = [name for name in (*_SCORED, *LISTS_OF_OPTIONS) if name in keys]
    return whole[:1] or _run(_COLUMN, keys) or list(filter(_WRONG.fullmatch, keys))


def answer_columns(keys: Sequence[str]) -> list[str]:
    """Those that may hold either the options or several right answers."""
    return _run(_ANSWER, keys) or [name for name in keys if name == "answers"]


def heading(columns: Sequence[str]) -> str:
    """What the options are shown under. It must not call them wrong, or speak of scores."""
    name, *others = columns
    return "options" if others or name in (*_SCORED, "answers") or _WRONG.fullmatch(name) else name


def are_scored(columns: Sequence[str]) -> bool:
    """Whether the options say themselves which of them is right."""
    return any(name in _SCORED for name in columns)


def read_options(
    cells: Mapping[str, Any], question: str, labels: Sequence[str], where: str
) -> Options:
    """From the option columns' cells in one row."""
    name, cell = next(iter(cells.items()))
    if name in _SCORED:
        return _shuffled(question, _scored(cell, where))
    if _WRONG.fullmatch(name):
        wrong = [cell_text(x, where) for name, cell in cells.items() for x in _items(name, cell)]
        return _shuffled(question, dict.fromkeys(wrong, False) | dict.fromkeys(labels[:1], True))
    names, items = _named_items(dict(cells) if len(cells) > 1 else cell)
    texts = [cell_text(item, where) for item in items]
    while texts and not texts[-1]:  # this question has fewer than others
        texts.pop()
    return Options(texts=_unlettered(texts), names=[str(each) for each in names[: len(texts)]])


def locate(
    asked: Sequence[Asked], formers: Sequence[Sequence[str]], first_index: int | None, where: str
) -> tuple[list[Options], str]:
    """The options with `right` filled in, and any warning. All labels are read in one way.

    The way that fits most rows is chosen. If none fits half of them, `right` is left empty.
    Each row's former labels are read in that way too.
    """
    if all(options.right for options, _ in asked):
        return _with_former([options for options, _ in asked], formers, _by_text), ""
    ways: dict[str, Way] = {}
    if first_index is None:
        ways = {"name": _by_name, "letter": _by_letter, "text": _by_text}
    ways |= {f"from {n}": _by_index(n) for n in (0, 1) if first_index in (None, n)}
    found = {way: [_places(find, *each) for each in asked] for way, find in ways.items()}
    counts = {way: sum(map(bool, places)) for way, places in found.items()}
    best, *rivals = [way for way in counts if counts[way] == max(counts.values())]
    if counts[best] < len(asked) / 2:
        return [options for options, _ in asked], ""
    located = [attrs.evolve(o, right=x) for (o, _), x in zip(asked, found[best], strict=True)]
    located = _with_former(located, formers, ways[best])
    other = next((way for way in rivals if found[way] != found[best] and "from" in way), None)
    if other is None or best in ("name", "letter"):
        return located, ""
    read_as = "the options' text" if best == "text" else "places, counted from 0"
    return located, (
        f"{where}: the labels are read as {read_as}. If they count the options {other}, use "
        f"--set dataset.first_index={other[-1]}."
    )


def _with_former(
    located: Sequence[Options], formers: Sequence[Sequence[str]], find: Way
) -> list[Options]:
    return [
        attrs.evolve(options, former=_places(find, options, labels))
        for options, labels in zip(located, formers, strict=True)
    ]


def _run(pattern: re.Pattern[str], keys: Sequence[str]) -> list[str]:
    """Columns that are numbered or lettered from the start."""
    found = sorted(filter(pattern.fullmatch, keys), key=lambda name: (len(name), name))
    for stem in dict.fromkeys(name[:-1] for name in found):
        for marks in (LETTERS.lower(), range(100), range(1, 100)):
            run = list(itertools.takewhile(found.__contains__, (f"{stem}{x}" for x in marks)))
            if run[1:]:
                return run
    return []


def _places(find: Way, options: Options, labels: Sequence[str]) -> list[int]:
    places = [find(options, label) for label in labels]
    return [at for at in places if at is not None and 0 <= at < len(options.texts)]


def _by_name(options: Options, label: str) -> int | None:
    wanted, *names = (re.sub("[ _]", "", each.casefold()) for each in (label, *options.names))
    return names.index(wanted) if wanted in names else None


def _by_letter(options: Options, label: str) -> int | None:
    """Such as `B`, `(B)` or `B) plum`."""
    own = _OWN_MARK.match(label)
    if own and label[own.end() :] in options.texts:
        return options.texts.index(label[own.end() :])
    letter = as_letter(label)
    return LETTERS.index(letter) if letter else None


def _by_text(options: Options, label: str) -> int | None:
    for fold in (str, str.casefold):
        if fold(label) in (texts := list(map(fold, options.texts))):
            return texts.index(fold(label))
    return None


def _by_index(first: int) -> Way:
    def find(options: Options, label: str) -> int | None:
        whole = re.fullmatch(r"(\d{1,4})(?:\.0)?", label)
        return int(whole[1]) - first if whole else None

    return find


def _named_items(cell: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        return cell.get("label") or [], cell["text"]
    if isinstance(cell, dict):
        return list(cell), list(cell.values())
    items = as_list(cell)
    if items and all(isinstance(each, dict) and each.keys() & {"text", "value"} for each in items):
        names = [each.get("label", each.get("key", "")) for each in items]
        return names, [each.get("text", each.get("value")) for each in items]
    return [], items


def _items(name: str, cell: Any) -> Iterator[Any]:
    yield from cell.split("; ") if name.endswith("s") and _is_prose(cell) else as_list(cell)


def _is_prose(cell: Any) -> bool:
    return isinstance(cell, str) and as_list(cell) == [cell]


def _scored(cell: Any, where: str) -> dict[str, bool]:
    try:
        pairs = cell.items()
        if cell.keys() == {"choices", "labels"}:
            pairs = zip(cell["choices"], cell["labels"], strict=True)
        scores = {cell_text(text, where): float(x) for text, x in pairs if x is not None}
        return {text: score == max(scores.values()) for text, score in scores.items()}
    except (AttributeError, TypeError, ValueError):
        raise acebench.UsageError(
            f'{where}: the options need a score each, such as {{"Yes": 1, "No": 0}}. Fix the row.'
        ) from None


def _shuffled(question: str, is_right: Mapping[str, bool]) -> Options:
    """The right one tends to be stored first. This order depends on the texts alone."""
    texts = sorted(
        filter(None, is_right),
        key=lambda text: hashlib.sha256(f"{question}\n{text}".encode()).digest(),
    )
    return Options(texts=texts, right=[at for at, text in enumerate(texts) if is_right[text]])


def _unlettered(texts: list[str]) -> list[str]:
    """Without the file's own A), B), C), which are sometimes doubled."""
    marks = [_OWN_MARK.match(text) for text in texts]
    letters = "".join((mark[1] or mark[2]).upper() if mark else "?" for mark in marks)
    if len(texts) < 2 or not LETTERS.startswith(letters):
        return texts
    return _unlettered([_OWN_MARK.sub("", text, count=1) for text in texts])
