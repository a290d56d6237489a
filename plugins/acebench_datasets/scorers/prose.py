"""A reply as sentences: which of them conclude, and which are only asides."""

import re

# Full-width forms, the minus sign and the en dash.
TO_ASCII = {0xFEE0 + code: code for code in range(0x21, 0x7F)} | str.maketrans("−–", "--")
MAYBE = r"(?:maybe|perhaps|possibly|probably)"
REACH = 2_000  # characters: the longest statement, and how far from either end one is sought

GIVING_UP = re.compile(
    r"\bI(?: am|'m)? (?:can't|cannot|don't know|do not know|unable)"
    r"|\b(?:cannot|can't) be determined|^\W*(?:none|unknown|undefined|unclear|impossible)\b",
    re.I,
)
CONCLUSIVE = re.compile(
    r"^\W{0,9}(?:therefore|thus|so|hence|in total|altogether|finally)\b"
    r"|\bis (?:correct|right|the answer)\b|\bmatches\b",
    re.I,
)
_DISPLAY = re.compile(r"\\\[(?:(?!\\\[).){0,2000}?\\\]|\$\$[^$]{1,2000}\$\$", re.S)
_RETRACTION = re.compile(
    r"""(?:^|(?<=[.!?]\ ))
    (?: (?:wait|actually|no|oops|sorry),?\ (?:no\b|wait\b|that(?:'s|\ is|\ was)
            \ (?:wrong|incorrect|not\ (?:right|correct)))
      | scratch\ that | correction: | I\ made\ (?:a\ mistake|an\ error) )[.,:!]?""",
    re.I | re.M | re.X,
)
_SECOND_GUESS = re.compile(
    r"[.?!]?\s{1,9}(?:Or\b,?|(?:But |Alternatively, )[Ii]t (?:could|might|may)(?: also)? be"
    r"|It (?:could|might|may) also be)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![A-Z]\.[A-Z]\.) {1,9}(?=[*\"'(]{0,2}[A-Z])|(?<=。)")
_REVISION = re.compile(
    r"\b(?:wait|actually|however|but|instead|reflection|second thought|recomput|reconsider)",
    re.I,
)
_ASIDE = re.compile(
    r"""\b(?: hope\ (?:this|that|it) | let\ me\ know | feel\ free | (?:happy|glad)\ to
        | anything\ else | any\ others? | good\ luck | thanks?(?:\ you)?\ for
        | (?:would|do)\ you\ (?:like|want) | common\ (?:mistake|error)
        | if\ you(?:'d|\ would|\ have|\ need)\ (?:like|any|more|other|further)
        | I(?:\ have|'ve)?\ (?:double-)?(?:checked|verified) )
      | ^\W{0,9}(?: (?:note|confidence|check|verification)\W{0,2}: | as\ a\ check | to\ verify )""",
    re.I | re.X,
)
_EXPLANATION = re.compile(
    r"\W{0,9}(?:explanation|reason|rationale|breakdown|working)\w*\W{0,2}:", re.I
)


def prepared(reply: str) -> str:
    """What follows any retraction, with formulas on one line and second guesses joined on."""
    reply = _RETRACTION.split(reply.translate(TO_ASCII).replace("’", "'"))[-1]
    reply = _DISPLAY.sub(lambda formula: " ".join(formula[0].split()), reply)
    return _SECOND_GUESS.sub(" or", reply)


def sentences(text: str) -> list[str]:
    """Those of the first line that says anything."""
    line = next((each for each in text.splitlines() if any(map(str.isalnum, each))), "")
    return [each.strip() for each in _SENTENCE_END.split(line)]


def closing_lines(reply: str) -> list[list[str]]:
    """The sentences of the last lines, less pleasantries and checks, unless that is all it has."""
    lines = [sentences(line) for line in reply[-REACH:].splitlines()]
    lines = [line for line in lines if any(line)] or [[""]]
    said = ([each for each in line if not _ASIDE.search(each)] for line in lines)
    return [line for line in said if line] or lines


def opening(reply: str) -> tuple[str, str]:
    """The first line and the rest, where the rest only explains. Otherwise, two empty texts."""
    first, _, rest = reply.strip()[:REACH].partition("\n")
    later = (each for line in closing_lines(rest) for each in line)
    if len(reply) > REACH or _REVISION.search(rest) or any(map(CONCLUSIVE.search, later)):
        return "", ""
    return first.strip(), rest.strip()


def is_explanation(text: str) -> bool:
    return bool(_EXPLANATION.match(text))
