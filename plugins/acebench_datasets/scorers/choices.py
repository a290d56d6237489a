"""Which option a reply picks."""

import re
import string

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.prose import MAYBE, TO_ASCII
from acebench_datasets.scorers.replies import Kind, Statement, final_statement
from acebench_datasets.scorers.text import bare, exact, readings, same_text

_LETTER = re.compile(r"(?:option |choice )?[(\[]?([a-z])[)\]]?[.:!]?", re.I)
_OPTION_MARK = re.compile(r"(?:^|(?<=\s))(?:\(([A-Za-z])\)|([A-Za-z]) ?\)|([A-Z])[.:](?= ))")
_MARKUP = re.compile(r"\\(?:text|math)(?:bf|rm)?|\\[()\[\]]|[*${}`\"]")
# A and I are also words, so they need more than a space after them.
_LEADING = re.compile(
    r"""(?:[Oo]ption\ |[Cc]hoice\ |letter\ )?
    (?: [(\[]([A-Za-z])[)\]] | ([A-Za-z])\)
      | ([A-Z])(?: [.:,!](?!\w) | \ [-—(] | (?=/[A-Z]\b)
               | \ (?:because|since|as|is|or|and|which)\b ) )
    """,
    re.X,
)
_CITED = re.compile(
    r"""(?<!\w)[(\[]([A-Z])[)\]] | \b(?:[Oo]ption|[Cc]hoice|letter)\ ([A-Z])\b
      | (?:\b(?:is|be|it's|It's|pick|choose|select|with|leaves)|:)
        \ ([A-Z])(?=[.,!)]|\ or\b|\ because|$)
      | \b([A-Z])\ is\ (?:the\ )?(?:correct|right|best|answer|one)""",
    re.X,
)
_DENIED_BEFORE = re.compile(r"(?:\bnot|n't|\bthan|\bunlike|\beliminat\w+|\bout)(?: be)? \Z", re.I)
_DENIED_AFTER = re.compile(r"(?: \w+)? (?:is|are) (?:not|wrong|incorrect|false)\b| isn't")
_ANOTHER = r"(?:[Oo]ption )?\(?(?!I [a-z])([A-Z])\b(?!')"
_NEXT_LETTER = re.compile(rf"\)? ?(?:,|and|/|&) ?{_ANOTHER}")
_RIVAL = re.compile(rf"\b(?:or|{MAYBE}|(?:could|might|may)(?: also)? be) {_ANOTHER}")
_REASON = re.compile(r"\b(?:because|since)\b")
_LISTED = re.compile(r"\W{0,4}[A-Z][).:]")


def choice(reply: str, label: str, question: str = "") -> bool:
    """Whether the reply picks the label's option. Another label is compared as text."""
    wanted = as_letter(label)
    if wanted is None:
        return exact(reply, label)
    options = options_in(question)
    statement = final_statement(reply, an_option(options))
    picked = _picked(statement.sentence, options)
    if statement.how == "sentence":
        picked = _named(reply, options) or _opening_pick(reply, options) or picked
    return picked == {wanted}


def as_letter(label: str) -> str | None:
    """The letter of a label such as `B`, `(B)` or `b.`."""
    match = _LETTER.fullmatch(label.strip())
    return match[1].upper() if match else None


def options_in(question: str) -> dict[str, str]:
    """The text of each option, by letter: the question's last run of A, B, C and so on."""
    runs: list[list[re.Match[str]]] = []
    for mark in _OPTION_MARK.finditer(question):
        place = string.ascii_uppercase.index(_letter(mark))
        if place == 0:
            runs.append([mark])
        elif runs and place == len(runs[-1]):
            runs[-1].append(mark)
    run = next((each for each in reversed(runs) if len(each) > 1), [])
    ends = [mark.start() for mark in run[1:]] + [len(question)]
    texts = (question[mark.end() : end] for mark, end in zip(run, ends, strict=False))
    lines = (text.strip().partition("\n")[0].rstrip(" ,") for text in texts)
    return dict(zip(string.ascii_uppercase, lines, strict=False))


def an_option(options: dict[str, str]) -> Kind:
    return Kind(
        opens=lambda text: _leading(_unmarked(text)) or _named(text, options),
        holds=lambda text: _picked(text, options),
        trusts_verdicts=True,
    )


def _picked(text: str, options: dict[str, str]) -> set[str]:
    """More than one letter is a hedge."""
    stated = _unmarked(text)
    if alone := _LETTER.fullmatch(stated):
        return {alone[1].upper()}
    if named := _named(text, options):
        return named
    if first := _leading(stated):
        letter, rest = _letter(first), stated[first.end(first.lastindex or 0) :]
        if not _DENIED_AFTER.match(rest.lstrip(")")):
            rest = _REASON.split(rest.replace(options.get(letter) or "\0", ""))[0]
            return {letter, *_NEXT_LETTER.findall(rest[:12])[:1], *_RIVAL.findall(rest)}
    stated = _REASON.split(stated)[0] if _CITED.search(_REASON.split(stated)[0]) else stated
    cited = {
        _letter(each)
        for each in _CITED.finditer(stated)
        if not _DENIED_BEFORE.search(stated[max(0, each.start() - 20) : each.start()])
        and not _DENIED_AFTER.match(stated, each.end())
    }
    if cited:
        return cited | {*_RIVAL.findall(stated)}
    texts = readings(Statement(stated, "sentence"))
    return {letter for each in texts for letter in _named(each, options)}


def _opening_pick(reply: str, options: dict[str, str]) -> set[str]:
    """A reply may give its option first and then its reasons, unless it goes through them all."""
    first, rest = prose.opening(reply)
    head, *more = prose.sentences(first.replace("**", ""))
    later = [*more, *rest.splitlines()]
    listed = [each for each in later if _LISTED.match(each)]
    stands_out = first.startswith("**") and not any("**" in each for each in listed)
    if (listed and not stands_out) or any(map(prose.CONCLUSIVE.search, later)):
        return set()
    if _LISTED.match(head) and not re.match(r"\S+ (?:is|would|has|does)\b", head):
        return _picked(head, options)
    is_hedged = re.search(rf"\b(?:or|{MAYBE})\b", first, re.I)
    return set() if is_hedged else _named(head.partition(", ")[0], options)


def _named(text: str, options: dict[str, str]) -> set[str]:
    """The options whose text this is. A lone letter is always a letter."""
    stated = bare(text[: prose.REACH].replace("**", ""))
    if _LETTER.fullmatch(stated):
        return set()
    own = re.match(r"\(?([A-Za-z])[).:]? (.+)", stated)
    if own and same_text(own[2], options.get(own[1].upper(), "")):  # such as "b. plum"
        return {own[1].upper()}
    alike = {letter for letter, option in options.items() if option and same_text(stated, option)}
    return {letter for letter in alike if bare(options[letter]) == stated} or alike


def _leading(text: str) -> re.Match[str] | None:
    return _LETTER.fullmatch(text) or _LEADING.match(text)


def _letter(match: re.Match[str]) -> str:
    return match[match.lastindex or 0].upper()


def _unmarked(text: str) -> str:
    return bare(_MARKUP.sub("", text.translate(TO_ASCII)))
