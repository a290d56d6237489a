"""A reply as plain sentences, and the few words that deny, doubt or conclude."""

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


def first_sentence(text: str) -> str:
    line = next((line for line in text.splitlines() if any(map(str.isalnum, line))), "")
    return _SENTENCE_END.split(line)[0].strip()


def words(text: str) -> list[str]:
    """Where a script puts no spaces, two characters count as a word."""
    return re.findall(r"[\u3040-\u9fff]{1,2}|[^\W_]+", text)
