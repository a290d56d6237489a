"""Which columns of a table make the question, its options and its label."""

import contextlib
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files import chat, options
from acebench_datasets.scorers.choices import as_letter
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.rows import check_apart
from acebench_datasets.shared.table import Table

_SETTING = (
    "instruction context contexts ctx passage body story article paragraph document background"
    " scenario narrative premise sentence1 sentence_1 question1 text_a"
)
_ANY_TEXT = "input text sentence"
_QUESTION = (
    "question question.stem question_stem stem prompt problem query goal claim hypothesis"
    " sentence2 sentence_2 question2 text_b"
)
_MESSAGE = "message utterance ticket review content"
_CHAT = "messages conversations conversation"
SETS = "labels intents tags categories topics classes emotions genres"
USUAL_NAMES = {
    "input": (f"{_SETTING} {_ANY_TEXT} {_QUESTION} {_MESSAGE} {_CHAT}",),
    "label": (
        "label target answer gold expected expected_output correct_answer ground_truth",
        *("answers", "answers_spans", "answerkey answer_key", "ideal", "gold_label", "targets"),
        *("final_answer final_ans final_decision", "best_answer", "correct_option correct_choice"),
        *("answer_idx answer_index", "output completion response", "correct cop", "solution"),
        "class category intent sentiment",
        SETS,
    ),
}
_ALIASES = ("aliases", "answer_aliases")
_GIVEAWAY = re.compile(
    r"solution|equation|formula|rationale|explanation|reasoning|derivation|answer|target|support"
    r"|(?:^|_)(?:cot|exp|steps|output|response|reply|completion)(?:_|$)"
)
_MAY_BE_NEEDED = f"{_SETTING} {_QUESTION} title table hint evidence facts code image schema"
_PEEKED = 20  # rows
_PROSE_WORDS = 6


@attrs.frozen(kw_only=True)
class Layout:
    """Each field holds column keys. With no `label`, the options or the messages give it."""

    texts: Sequence[str]
    options: Sequence[str]
    label: str | None
    aliases: Sequence[str]
    group: Sequence[str]
    hidden: Sequence[str]
    left_out: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def used(self) -> list[str]:
        secret = [*filter(None, [self.label]), *self.aliases, *self.hidden]
        return list(dict.fromkeys([*self.texts, *self.options, *secret, *self.group]))

    def __str__(self) -> str:
        roles = {
            "Input": [*self.texts, *self.options],
            "Label": [self.label or ("the best option" if self.options else "the last reply")],
            "Aliases": self.aliases,
            "Group": self.group,
            "For the scorer": self.hidden,
            "Left out": self.left_out,
        }
        return " ".join(f"{role}: {', '.join(names)}." for role, names in roles.items() if names)


def layout_of(table: Table, columns: Columns, hidden: Sequence[str], *, lettered: bool) -> Layout:
    """`lettered` says that the user expects options, so a list in the input is taken for them."""
    keys = [key(name) for name in table.names]
    secret = [each for name in hidden for each in _named(table, name)]
    taken = {*secret, *(key(name) for name in (columns.label, columns.group) if name)}
    free = [each for each in dict.fromkeys(keys) if each not in taken]
    named = columns.pick("input", table.names, table.where) if columns.input else None
    offered = options.option_columns(named or free)
    texts = [each for each in named if each not in offered] if named else _texts(table, free)
    if not texts and not offered:
        attrs.evolve(columns, usual={}).pick("input", table.names, table.where)  # says what to do

    label = _label(table, columns, texts, offered)
    if named and not offered and label:
        offered = _listed_options(table, texts, label, lettered)
        texts = [each for each in texts if each not in offered]
    if not named:
        texts = _without_copies(table, texts, label)
    layout = Layout(
        texts=texts,
        options=offered,
        label=label,
        aliases=[each for each in free if each in _ALIASES and each != label],
        group=columns.pick("group", table.names, table.where),
        hidden=secret,
    )
    for each in filter(None, [label, *secret]):
        check_apart(table, [*texts, *offered], each, "label" if each == label else "hidden data")
    if twice := [each for each in layout.used if keys.count(each) > 1]:
        raise acebench.UsageError(f"{table.where}: two columns are named {twice[0]!r}. Rename one.")
    tops = {each.partition(".")[0] for each in layout.used}
    left_out = [each for each in free if each and "." not in each and each not in tops]
    warnings = list(_warnings(table, layout, left_out, chosen=bool(named)))
    return attrs.evolve(layout, left_out=left_out, warnings=warnings)


def _named(table: Table, name: str) -> list[str]:
    if key(name) not in map(key, table.names):
        raise acebench.UsageError(
            f"{table.where}: dataset.hidden names {name!r}, but there is no such column. "
            f"The columns are {', '.join(map(repr, table.names[:30]))}."
        )
    return [key(name)]


def _texts(table: Table, free: Sequence[str]) -> list[str]:
    """What sets the scene comes first, and the question last."""

    def among(names: str) -> list[str]:
        return [each for each in free if each in names.split()]

    if chats := [each for each in among(_CHAT) if chat.is_chat(_peek(table, each))]:
        return chats[:1]
    asked = [each for each in among(_QUESTION) if f"{each}.stem" not in free]
    setting = sorted(among(_SETTING), key=lambda each: each != "instruction")
    return [*setting, *([*among(_ANY_TEXT), *asked] or among(_MESSAGE))]


def _label(
    table: Table, columns: Columns, texts: Sequence[str], offered: Sequence[str]
) -> str | None:
    if columns.label is None and options.are_scored(offered):
        return None
    names = [name for name in table.names if key(name) not in (*texts, *offered)]
    if columns.label is None and any(chat.is_answered(_peek(table, each)) for each in texts):
        # Beside a whole conversation, a column such as `category` only describes it.
        outright = attrs.evolve(columns, usual={"label": USUAL_NAMES["label"][:6]})
        if not outright.matches("label", names):
            return None
    return columns.pick("label", table.names, table.where)[0]


def _listed_options(table: Table, texts: Sequence[str], label: str, lettered: bool) -> list[str]:
    """The last input column that holds lists, whatever its name."""
    if not lettered and not all(as_letter(str(each)) for each in _peek(table, label)):
        return []
    cells = {name: _peek(table, name) for name in texts}
    lists = [name for name in texts if all(isinstance(each, list) for each in cells[name])]
    return [name for name in lists if not chat.is_chat(cells[name])][-1:]


def _without_copies(table: Table, texts: Sequence[str], label: str | None) -> list[str]:
    """One column may be another set in a template, perhaps with the answer filled in."""
    cells = {name: [str(each or "").strip() for each in _peek(table, name)] for name in texts}
    labels = [str(each) for each in _peek(table, label)] if label else []
    kept = list(texts)
    for whole, part in itertools.permutations(texts, 2):
        pairs = list(zip(cells[whole], cells[part], strict=False))
        if {whole, part} <= {*kept} and any(cells[part]) and all(b in a for a, b in pairs):
            answered = all(map(str.endswith, cells[whole], labels))
            kept.remove(whole if whole == "text" or answered else part)
    for rivals in (_QUESTION, _MESSAGE):
        if len(found := [each for each in kept if each in rivals.split()]) > 1:
            raise acebench.UsageError(
                f"{table.where}: the input could be {' or '.join(map(repr, found))}. Choose with "
                f"--set dataset.input=COLUMN, or join them with --set dataset.input="
                f"{','.join(kept)}."
            )
    return kept


def _warnings(table: Table, layout: Layout, left_out: list[str], *, chosen: bool) -> Iterator[str]:
    inputs = [*layout.texts, *layout.options]
    offered = [] if layout.options else options.option_columns(left_out)
    missed = [
        name
        for name in left_out
        if name in (*offered, *_MAY_BE_NEEDED.split()) or not (chosen or _GIVEAWAY.search(name))
        if _adds_to_question(table, name, layout.texts, by_name=name in offered)
    ]
    if missed:
        yield (
            f"Left out of the prompt, though it may be part of the question: {', '.join(missed)}. "
            f"To send it, use --set dataset.input={','.join([*missed, *inputs])}."
        )
    if shown := [name for name in layout.texts if _GIVEAWAY.search(name)]:
        yield f"The input has {', '.join(shown)}, which may give the answer away."


def _adds_to_question(table: Table, name: str, texts: Sequence[str], *, by_name: bool) -> bool:
    cells = [str(each or "").strip() for each in _peek(table, name)]
    for sent in ([str(each or "").strip() for each in _peek(table, other)] for other in texts):
        pairs = list(zip(cells, sent, strict=False))
        if not by_name and all(a in b or (name == "text" and b in a) for a, b in pairs):
            return False
    words = statistics.median([len(each.split()) for each in cells] or [0])
    return by_name or name in _MAY_BE_NEEDED.split() or words >= _PROSE_WORDS


def _peek(table: Table, name: str) -> list[Any]:
    """The column's first cells. A fault in the table is reported when it is read in full."""
    cells: list[Any] = []
    with contextlib.suppress(acebench.UsageError):
        cells += (row[0] for _, row in itertools.islice(table.rows([name]), _PEEKED))
    return cells
