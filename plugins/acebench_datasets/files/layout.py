"""Which columns of a table make the question, its options and its label."""

import itertools
import re
from collections.abc import Sequence

import attrs

import acebench
from acebench_datasets.files import chat, names, options
from acebench_datasets.files.nesting import PARENT
from acebench_datasets.scorers.choices import as_letter, options_in
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.rows import check_apart
from acebench_datasets.shared.table import Table


@attrs.frozen(kw_only=True)
class Layout:
    """Each field holds column keys. With no `label`, the options or the messages give it.

    `filled_in` are left out because they repeat the question with its answer. If the label
    `judges_reply`, a conversation's last reply is part of the question.
    """

    texts: Sequence[str]
    options: Sequence[str]
    label: str | None
    system: Sequence[str]
    aliases: Sequence[str]
    group: Sequence[str]
    hidden: Sequence[str]
    filled_in: Sequence[str]
    judges_reply: bool
    period: Sequence[str] = ()
    was: Sequence[str] = ()
    left_out: Sequence[str] = ()

    @property
    def sent(self) -> list[str]:
        return [*self.system, *self.texts, *self.options]

    @property
    def used(self) -> list[str]:
        secret = [*filter(None, [self.label]), *self.aliases, *self.hidden, *self.was]
        return list(dict.fromkeys([*self.sent, *secret, *self.group, *self.period]))

    def __str__(self) -> str:
        roles = {
            "Input": self.sent,
            "Label": [self.label or ("the best option" if self.options else "the last reply")],
            "Aliases": self.aliases,
            "Former label": self.was,
            "Group": self.group,
            "Period": self.period,
            "For the scorer": self.hidden,
            "Left out": self.left_out,
        }
        return " ".join(f"{role}: {', '.join(keys)}." for role, keys in roles.items() if keys)


def layout_of(table: Table, columns: Columns, hidden: Sequence[str], *, lettered: bool) -> Layout:
    """`lettered` says that the user expects options, so a list in the input is taken for them."""
    keys = [key(name) for name in table.names]
    secret = [_hidden_column(table, name) for name in hidden]
    taken = {PARENT, *secret, *(key(name) for name in (columns.label, columns.group) if name)}
    taken.update(columns.of_stream)
    free = [each for each in dict.fromkeys(keys) if each not in taken]
    named = columns.pick("input", table.names, table.where) if columns.input else []
    offered = options.option_columns(named or free)
    texts = named or _usual_texts(table, free)
    if not texts and len(offered) != 1:
        attrs.evolve(columns, usual={}).pick("input", table.names, table.where)  # says what to do

    if "b" in offered and any(
        _speaks_of(table, each, "b") for each in texts if each not in offered
    ):
        texts, offered = list(dict.fromkeys([*texts, *offered])), []  # as in "a minus b"
    label = _label(table, columns, texts, offered)
    if label and not offered:
        offered = _called_answers(table, [each for each in named or free if each != label], label)
        offered = offered or _named_list(table, named, label, lettered)
    filled_in = [] if named or not label else _filled_in(table, texts, label)
    layout = Layout(
        texts=[each for each in texts if each not in (*offered, *filled_in)],
        options=offered,
        label=label,
        system=[] if named else _among(free, names.SYSTEM),
        aliases=_among(free, names.ALIASES),
        group=columns.pick("group", table.names, table.where) or _among(keys, PARENT),
        hidden=secret,
        filled_in=filled_in,
        judges_reply=any(_judges_reply(table, each, label) for each in texts),
    )
    layout = with_stream(layout, table, columns)
    _check(table, layout, chosen=bool(named))
    tops = {each.partition(".")[0] for each in layout.used}
    return attrs.evolve(layout, left_out=[x for x in free if x and "." not in x and x not in tops])


def with_stream(layout: Layout, table: Table, columns: Columns) -> Layout:
    """With the columns of the period and the former label. Neither may reach a method."""
    period = columns.pick("period", table.names, table.where)
    was = columns.pick("was", table.names, table.where)
    for option, picked in (("period", period), ("was", was)):
        for column in picked:
            if any(f"{column}.".startswith(f"{name}.") for name in layout.sent):
                raise acebench.UsageError(
                    f"{table.where}: dataset.{option} names {column!r}, which is part of the "
                    "input, but a method must never be told it. Name the input's other columns "
                    "with --set dataset.input=COLUMN."
                )
            if column == layout.label or period == was:
                other = "period and the former label" if period == was else "label"
                raise acebench.UsageError(
                    f"{table.where}: dataset.{option} names {column!r}, which is read as the "
                    f"{other}. Name a column of its own with --set dataset.{option}=COLUMN."
                )
    if was and "was" in layout.hidden:
        raise acebench.UsageError(
            "dataset.was gives the scorer its `was` already. Leave that out of dataset.hidden."
        )
    return attrs.evolve(layout, period=period, was=was)


def holds(text: str, label: str) -> bool:
    """As a whole word."""
    return bool(label) and bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text))


def _among(keys: Sequence[str], listed: str) -> list[str]:
    return [each for each in keys if each in listed.split()]


def _speaks_of(table: Table, column: str, word: str) -> bool:
    return all(holds(text, word) for text in table.peek_texts(column))


def _hidden_column(table: Table, name: str) -> str:
    if key(name) not in map(key, table.names):
        raise acebench.UsageError(
            f"{table.where}: dataset.hidden names {name!r}, but there is no such column. "
            f"The columns are {', '.join(map(repr, table.names[:30]))}."
        )
    return key(name)


def _usual_texts(table: Table, free: Sequence[str]) -> list[str]:
    """What sets the scene comes first, and the question last."""
    if chats := [each for each in _among(free, names.CHAT) if chat.is_chat(table.peek(each))]:
        return chats[:1]
    setting = sorted(_among(free, names.SETTING), key=lambda each: each != "instruction")
    # A conversation that is not a chat is what the question is about, as is the code for an input.
    setting += _among(free, names.CHAT) if _among(free, names.QUESTION) else []
    if {"code", "input"} <= set(free) and all("(" in code for code in table.peek_texts("code")):
        setting.append("code")
    asked = [each for each in _among(free, names.QUESTION) if f"{each}.stem" not in free]
    return [*setting, *([*_among(free, names.ANY_TEXT), *asked] or _among(free, names.MESSAGE))]


def _label(
    table: Table, columns: Columns, texts: Sequence[str], offered: Sequence[str]
) -> str | None:
    if columns.label is None and options.are_scored(offered):
        return None
    if columns.label is None and any(chat.is_answered(table.peek(each)) for each in texts):
        # Beside a whole conversation, a column such as `category` only describes it.
        sure = attrs.evolve(columns, usual={"label": names.SURE_LABELS})
        if not sure.matches("label", table.names):
            return None
    if offered:  # then `correct` names one of them
        tiers = (*names.SURE_LABELS, "correct", *names.LIKELY_LABELS)
        columns = attrs.evolve(columns, usual={"label": tiers})
    return columns.pick("label", table.names, table.where)[0]


def _called_answers(table: Table, keys: Sequence[str], label: str) -> list[str]:
    """Columns such as `answer0` and `answer1` are options only if the labels are places."""
    are_places = all(re.fullmatch(r"\d|[A-J]|-1", each) for each in table.peek_texts(label))
    found = options.answer_columns(keys) if are_places else []
    if found == ["answers"] and not all(
        isinstance(x, list) and x[1:] for x in table.peek("answers")
    ):
        return []
    return found


def _named_list(table: Table, named: Sequence[str], label: str, lettered: bool) -> list[str]:
    """The last input column that holds lists, whatever its name, unless options are shown."""
    if not lettered and not all(map(as_letter, table.peek_texts(label))):
        return []
    cells = {name: table.peek(name) for name in named}
    if any(isinstance(cell, str) and options_in(cell) for each in cells.values() for cell in each):
        return []
    lists = [name for name in named if all(isinstance(each, list) for each in cells[name])]
    return [name for name in lists if not chat.is_chat(cells[name])][-1:]


def _filled_in(table: Table, texts: Sequence[str], label: str) -> list[str]:
    """Training text: another column set in a template, with the answer after it."""
    cells = {name: table.peek_texts(name) for name in (*texts, label)}
    found = []
    for whole, part in itertools.permutations(texts, 2):
        rows = list(zip(cells[whole], cells[part], cells[label], strict=False))
        if rows and all(b and holds(a.partition(b)[2], answer) for a, b, answer in rows):
            found.append(whole)
    return [each for each in dict.fromkeys(found) if each not in names.SETTING.split()]


def _judges_reply(table: Table, column: str, label: str | None) -> bool:
    """As `unsafe` does. An `answer` repeats the reply, perhaps in other words."""
    if label is None or names.GIVEAWAY.search(label) or label in names.SURE_LABELS[1].split():
        return False
    chats = table.peek(column)
    if not chat.is_answered(chats):
        return False
    replies = (str(each[-1]).casefold() for each in chats)
    return not any(map(holds, replies, map(str.casefold, table.peek_texts(label))))


def _check(table: Table, layout: Layout, *, chosen: bool) -> None:
    for each in filter(None, [layout.label, *layout.hidden]):
        check_apart(table, layout.sent, each, "label" if each == layout.label else "hidden data")
    keys = [key(name) for name in table.names]
    if twice := [each for each in layout.used if keys.count(each) > 1]:
        raise acebench.UsageError(f"{table.where}: two columns are named {twice[0]!r}. Rename one.")
    for kind in (names.QUESTION, names.MESSAGE):
        if not chosen and len(rivals := _among(layout.texts, kind)) > 1:
            raise acebench.UsageError(
                f"{table.where}: the input could be {' or '.join(map(repr, rivals))}. Choose with "
                "--set dataset.input=COLUMN, or join them with "
                f"--set dataset.input={','.join(layout.sent)}."
            )
