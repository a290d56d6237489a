"""Which of some known candidates a reply picks: an option, or a class."""

import functools
import re
import string
from collections.abc import Mapping

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.prose import BECAUSE, CLAUSE, NOT, OR, REACH, SO, TO_ASCII
from acebench_datasets.scorers.replies import Kind, Statement, final_statement
from acebench_datasets.scorers.text import bare, exact, readings, same_text

_LETTER = re.compile(r"(?:option |choice )?[(\[]?([a-z])[)\]]?[.:!。]?", re.I)
_OPTION_MARK = re.compile(
    r"(?<![A-Za-z\d(.])(?:\(([A-Za-z])\)|([A-Za-z]) ?\)|([A-Z])(?:[.:、](?![A-Za-z]\.)))"
)
_MARKUP = re.compile(r"\\(?:text|math)(?:bf|rm)?|\\[()\[\]]|[*${}`\"]")
# A capital by itself, in any script. It is no unit after a number, and A and I are also words.
_CITED = re.compile(
    r"""(?<![A-Za-z\d_^'°-]) (?<![A-Za-z]\()
    (?: \(([a-z])\) | ^([a-z])\)
      | (?<!\d\ ) (?!I\ [a-z] | ^A\ (?!is\b|because\b|\w+\ \(?[B-Z]\b)[a-z])
        ([A-Z]) (?![A-Za-z\d_^'(-]|\ ?=) )""",
    re.X,
)
_EXCLUSION = re.compile(
    rf"{NOT}|\b(?:than|instead of|opposite|but|except|eliminat\w+|rules? out)\b|排除", re.I
)


def choice(reply: str, label: str, question: str = "") -> bool:
    """Whether the reply picks the label's option. Another label is compared as text."""
    wanted = as_letter(label)
    if wanted is None:
        return exact(reply, label, question)
    options = options_in(question)
    statement = final_statement(reply, an_option(question), question)
    return (_named(reply, options) or _picked(statement.sentence, options, question)) == {wanted}


@functools.lru_cache(8)
def an_option(question: str) -> Kind:
    options = options_in(question)

    def offers(text: str) -> set[str]:
        """In a calculation, a capital is a symbol or a unit."""
        is_working = "=" in text and not re.search(r"(?<!\w)\([A-Z]\)|[Oo]ption [A-Z]", text)
        return _named(text, options) if is_working else _picked(text, options, question)

    def hints(text: str) -> set[str]:
        mentioned = _mentioned(" ".join(_affirmed(text)), options)
        return mentioned if len(mentioned) == 1 and not re.search(r"\d", text) else set()

    def opens(text: str) -> object:
        stated = re.sub(r"^(?:option |choice |letter )?[(\[]?", "", _plain(text), flags=re.I)
        return _LETTER.fullmatch(stated) or _CITED.match(stated) or _named(text, options)

    return Kind(
        opens=opens, offers=offers, hints=hints, is_whole=lambda text: _named(text, options)
    )


@functools.cache
def a_class(classes: tuple[str, ...]) -> Kind:
    """It offers those of the classes that a text names and does not deny."""

    def offers(text: str) -> set[str]:
        clauses = _affirmed(text)
        return {name for name in classes if any(map(_mention(name).search, clauses))}

    return Kind(opens=lambda text: offers(" ".join(prose.words(text)[:2])), offers=offers)


def as_letter(label: str) -> str | None:
    """The letter of a label such as `B`, `(B)` or `b.`."""
    match = _LETTER.fullmatch(label.strip())
    return match[1].upper() if match else None


def options_in(question: str) -> dict[str, str]:
    """The text of each option, by letter: the question's last run of A, B, C and so on."""
    question = question.translate(TO_ASCII | {ord("、"): "、"})
    runs: list[list[re.Match[str]]] = []
    for mark in _OPTION_MARK.finditer(question):
        place = string.ascii_uppercase.index(_letter(mark))
        if place == 0:
            runs.append([mark])
        elif runs and place == len(runs[-1]):
            runs[-1].append(mark)
    run = next((run for run in reversed(runs) if len(run) > 1), [])
    ends = [mark.start() for mark in run[1:]] + [len(question)]
    texts = (question[mark.end() : end] for mark, end in zip(run, ends, strict=False))
    lines = (text.strip().partition("\n")[0].rstrip(" ,;。") for text in texts)
    return dict(zip(string.ascii_uppercase, lines, strict=False))


def without_texts(reply: str, options: Mapping[str, str]) -> str:
    """With only the letter of each option that is given as both, as in `(B) plum`."""
    for letter, text in options.items():
        both = rf"(?<![A-Za-z])\(?{letter}(?:[).:]\**| -)? ?(?i:{re.escape(bare(text))})(?!\w)"
        reply = re.sub(both, f"({letter})", reply) if text else reply
    return reply


def _picked(text: str, options: Mapping[str, str], question: str) -> set[str]:
    """More than one letter is a hedge."""
    stated = _plain(text)
    if alone := _LETTER.fullmatch(stated):
        return {alone[1].upper()}
    if named := _named(text, options):
        return named
    stated = without_texts(stated, options)
    if lead := re.match(r"\(?([A-Z])[).:] (?!is\b)(.+)", stated):  # with words of its own
        stated = f"({lead[1]}), {lead[2]}"
        if other := _named(lead[2], options):
            return {lead[1], *other}
    for part in (re.split(BECAUSE, stated)[0], stated):
        cited = [x for clause in _affirmed(part) for x in _CITED.finditer(clause.strip())]
        if letters := {_letter(x) for x in cited if _is_an_option(x, options, question)}:
            conclusion = re.split(SO, part)[-1]
            return letters | _mentioned(" ".join(_affirmed(conclusion)), options)
    texts = readings(Statement(stated, "sentence"))
    if not re.search(OR, stated) and len(_mentioned(stated, options)) == 1:
        texts.append(stated.partition(", ")[0])  # as in "No, it is too heavy"
    return {letter for text in texts for letter in _named(text, options)}


def _affirmed(text: str) -> list[str]:
    return [clause for clause in CLAUSE.split(text) if not _EXCLUSION.search(clause)]


def _is_an_option(letter: re.Match[str], options: Mapping[str, str], question: str) -> bool:
    """The C of "vitamin C" is none, where the question speaks of that."""
    lead = letter.string[: letter.end()][-30:]
    if re.search(r"(?:\(|ption |hoice )[A-Z]\Z", lead):
        return True
    name = re.search(r"\b[A-Za-z]{4,} [A-Z]\Z", lead)
    is_a_name = name and _mention(name[0]).search(question)
    return not is_a_name and (not options or _letter(letter) in options)


def _mentioned(text: str, options: Mapping[str, str]) -> set[str]:
    return {letter for letter, option in options.items() if _mention(option).search(text)}


def _mention(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z\d]){re.escape(name or chr(0))}(?![a-z\d])", re.I)


def _named(text: str, options: Mapping[str, str]) -> set[str]:
    """The options whose text this is. A lone letter is always a letter."""
    stated = bare(text[:REACH].replace("**", ""))
    if _LETTER.fullmatch(stated):
        return set()
    own = re.match(r"\(?([A-Za-z])[).:]? (.+)", stated)
    if own and same_text(own[2], options.get(own[1].upper(), "")):  # such as "b. plum"
        return {own[1].upper()}
    alike = {letter for letter, option in options.items() if option and same_text(stated, option)}
    return {letter for letter in alike if bare(options[letter]) == stated} or alike


def _letter(match: re.Match[str]) -> str:
    return match[match.lastindex or 0].upper()


def _plain(text: str) -> str:
    return bare(_MARKUP.sub("", text[:REACH]))
