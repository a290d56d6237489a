"""A reply as plain sentences, and the few words that deny, doubt, qualify or conclude."""

import functools
import re

# Full-width forms, dashes, and Chinese punctuation.
TO_ASCII = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
TO_ASCII |= str.maketrans("−–‐‑、【】「」’", '----,[]""\'')
REACH = 2_000  # characters: the longest statement, and how far from either end one is sought

MAYBE = r"(?:maybe|perhaps|possibly|probably)"
OR = rf"(?:\b(?:or|{MAYBE}|oder|ou|oppure|или)\b| o |[或]|または)"
NOT = (
    r"(?:\b(?:not|no|never|neither|nor|cannot|nicht|kein\w*|pas|non|não|niet|nie|inte|ikke|değil"
    r"|không|tidak|bukan|не|нет|ليس|wrong|incorrect\w*|fals\w+|faux|fausse|неверн\w+)\b"
    r"|n't|[不非没沒错錯]|ない|ません|아[니닙닌]|틀[렸린]|नहीं)"
)
BECAUSE = r",? (?:because|since|weil|porque|parce que|потому что)\b|,?因为"
SO = r", so\b|\b[Tt]herefore\b|所以|因此"
# A comma between digits or capitals is part of a number or a list.
CLAUSE = re.compile(
    r"(?<![A-Z\d]),|,(?! ?[A-Z](?![a-z])|\d)|;"
    r"|\b(?:(?<!thing )but|so|as|sondern|sino|mais)\b|而是"
)
GIVING_UP = re.compile(
    r"\bI(?: am|'m)? (?:can't|cannot|don't know|do not know|unable)"
    r"|\b(?:cannot|can't) be determined|\bnot enough information"
    r"|^\W*(?:none|unknown|undefined|unclear|impossible)\b",
    re.I,
)
CONCLUSIVE = re.compile(
    rf"^\W{{0,9}}(?:(?:so|thus|hence|in total|altogether|finally)\b|{SO})", re.I
)
REVISION = re.compile(
    r"\b(?:wait|actually|however|but|instead|reflection|second thought|recomput|reconsider)", re.I
)
RUNNER_UP = re.compile(
    r"""\W*(?:\w+\ ){0,3}?
        ( close\ second | (?:second|next)[ -](?:best|guess|place|choice|pick|most\ likely)
        | runner-up | alternative | backup | fallback | failing\ that | tempting | distractor
        | (?:another|other)\ (?:guess|candidate|possibility) | common\ (?:slip|mistake|error) )
        (?:\ (?:answer|choice|guess|option))? (?:\W{0,2}[:,]|\ (?:is|would\ be|gives)\b)""",
    re.I | re.X,
)

_REJECTION = re.compile(
    r"""\b(?: doubt(?<!no\ doubt)(?<!a\ doubt)\w* | unlikely | improbable | least\ likely | worst
            | weakest | poorest | avoid | forget | trap | \w+thing\ but
            | except | apart\ from | other\ than )\b""",
    re.I | re.X,
)
# The words for operations and bounds are few. Each changes only a value that it touches.
_CHANGING_BEFORE = re.compile(
    r"""(?: \b(?: (?: half | third | quarter | fifth | tenth | fraction | percent | multiple
                    | square | cube | root | power | reciprocal | inverse | opposite | negative
                    | factorial | logarithm | short | shy | upwards | north | south )s?\ of
                | half | twice | double | triple | thrice | \w+\ times | minus | plus | negative
                | than | (?<!left\ )over | under | above | below | beyond | past | exceeds?
                | nearly | almost | (?:be|is)\ up\ to
                | (?:mehr|weniger)\ als | (?:plus|moins|más|menos|mais)\ de | больше | меньше )
          | (?:^|\bis\ )(?:at\ least|at\ most|up\ to) | %\ of | 超过 | [大小多少]于 )
        (?=[\ *$}(]*\Z)""",
    re.I | re.X,
)
_CHANGING_AFTER = re.compile(
    r"""[\ *$)]*(?:[a-z]+,?\ )??
        ( (?:more|less|fewer|greater|higher|lower)(?=\ (?:\w+\ )?than\b) | at\ (?:most|least)\W*\Z
        | times(?=\ (?:that|this|as|the)\b) | or\ (?:more|less|fewer|greater|above|below)\b
        | (?:squared|cubed|factorial|halved|doubled|tripled)\W*\Z
        | 的一半 | 的?[两二三]倍 | \w?以[上下] )""",
    re.X,
)
_COMPARING = re.compile(
    r"\b(?:than|more|less|fewer|difference|times|greater|higher|lower|much \w+er)\b", re.I
)
_THINK = r"(?:\w+:)?(?:think(?:ing)?|thought)\|?[>▷]"
_THOUGHT_END = re.compile(rf"[<◁]\|?(?:/|end_of_|end_){_THINK}|\[/THINK\]", re.I)
_THOUGHT = re.compile(
    rf"(?:[<◁]\|?(?:begin_of_|start_)?{_THINK}|\[THINK\]).*?(?:{_THOUGHT_END.pattern}|\Z)",
    re.I | re.S,
)
_TURN_END = re.compile(r"(?<!\A)<\|?(?:im_end|eot_id|end_of_turn|endoftext|/s)\|?>")
_CONTROL = re.compile(r"<[|｜][^<>]{1,40}>|<(?:\w{1,20}_of_\w{1,20}|/?s|eos|pad)>")
_TURN_START = re.compile(r"\A\s*<\|?(?:im_start|start_of_turn)\|?>\w+\n")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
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
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<![A-Z]\.[A-Z]\.) {1,9}(?=[*\"'(]{0,2}[^\W\d_a-z])|(?<=。)"
)
_ASIDE = re.compile(
    r"""\b(?: hope\ (?:this|that|it) | let\ me\ know | feel\ free | (?:happy|glad)\ to
        | anything\ else | good\ luck | thanks?(?:\ you)?\ for | (?:would|do)\ you\ (?:like|want)
        | I(?:\ have|'ve)?\ (?:double-)?(?:checked|verified) )
      | ^\W{0,9}(?: (?:note|confidence|check|verification)\W{0,2}: | as\ a\ check | to\ verify
                  | (?:sure|certainly)\W*$ )
      | ^\#+\ [^:]*$ | ^[^:]{0,40}:\**$""",  # the last two are headings
    re.I | re.X,
)


@functools.lru_cache(2)
def as_text(reply: str) -> str:
    """Without thinking, control tokens, or whatever follows the end of the model's turn."""
    reply = _THOUGHT_END.split(_THOUGHT.sub("", reply))[-1]
    reply = _TURN_END.split(_TURN_START.sub("", reply), maxsplit=1)[0]
    reply = reply.replace("<|begin_of_box|>", "\\boxed{").replace("<|end_of_box|>", "}")
    return _INVISIBLE.sub("", _CONTROL.sub(" ", reply)).strip()


@functools.lru_cache(2)
def prepared(reply: str) -> str:
    """What follows any retraction, with formulas on one line and second guesses joined on."""
    reply = _RETRACTION.split(as_text(reply).translate(TO_ASCII))[-1]
    reply = _DISPLAY.sub(lambda formula: " ".join(formula[0].split()), reply)
    return _SECOND_GUESS.sub(" or", reply)


def sentences(text: str) -> list[str]:
    """Those of the text's end, less list marks, and less any headings, pleasantries and checks."""
    text = text[-REACH:]
    numbered = r"|\d\d?[.)]" if re.search(r"^1[.)] .*\n+2[.)] |\A1[.)] ", text, re.M) else ""
    lines = re.sub(rf"(?m)^ *(?:[-*•]{numbered}) ", "", text).splitlines()
    parts = (part.strip() for line in lines for part in _SENTENCE_END.split(line))
    every = [part for part in parts if any(map(str.isalnum, part)) and part[:3] != "```"]
    return [part for part in every if not _ASIDE.search(part)] or every or [text.strip()]


def is_denied(before: str, after: str, question: str = "") -> bool:
    """Whether a candidate's clause denies it, other than in the question's own words."""
    clause = f"{CLAUSE.split(before)[-1]}\0{CLAUSE.split(after)[0]}\0"
    phrases = (clause[word.start() : word.end() + 2] for word in re.finditer(NOT, clause, re.I))
    return any(phrase not in question for phrase in phrases)


def is_rejected(clause: str, question: str) -> bool:
    """Whether it speaks against its candidate, other than in the question's own words."""
    return any(word.lower() not in question.lower() for word in _REJECTION.findall(clause))


def is_changed(before: str, after: str, question: str) -> bool:
    """Whether the words that touch a value make it another, as in "half of 52".

    "52 more than Bo" is left alone where the question compares.
    """
    if _CHANGING_BEFORE.search(before[-40:]):
        return True
    change = _CHANGING_AFTER.match(after)
    if change is None:
        return False
    asking = (question.rpartition("?")[0] or question)[-REACH:].rpartition(". ")[2]
    return not (_COMPARING.match(change[1]) and _COMPARING.search(asking))


def first_sentence(text: str) -> str:
    line = next((line for line in text.splitlines() if any(map(str.isalnum, line))), "")
    return _SENTENCE_END.split(line)[0].strip()


def words(text: str) -> list[str]:
    """Where a script puts no spaces, two characters count as a word."""
    return re.findall(r"[\u3040-\u9fff]{1,2}|[^\W_]+", text)
