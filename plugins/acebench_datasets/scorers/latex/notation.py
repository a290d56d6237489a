"""The many ways to write one formula, reduced to one."""

import re

from acebench_datasets.scorers.prose import TO_ASCII

_SIGNS = {
    "π": r"\pi ", "∞": r"\infty ", "√": r"\sqrt ", "±": r"\pm ", "∪": r"\cup ", "∈": r"\in ",
    "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "²": "^2", "³": "^3", "θ": r"\theta ",
    "½": r"\frac12", "¼": r"\frac14", "¾": r"\frac34", "∅": r"\{\}", "⟨": "(", "⟩": ")",
}  # fmt: skip
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_TEXT = r"\\(?:text|textbf|textit|textrm|mbox|mathrm|mathbf|operatorname) ?\{([^{}]*)\}"
_SHORT_UNITS = "mm|cm|km|ft|in|yd|mi|mg|kg|lb|lbs|oz|ml|mL|sq|mph|min|sec|hr|hrs|deg|rad|per|day"
_NOT_UNITS = "squared|cubed|factorial|hundred|thousand|million|billion|trillion|dozen|sqrt|times"
_NOT_UNITS += "|plus|minus|theta|or|and|not"
_WORD = rf"(?!(?:{_NOT_UNITS})\b)(?:[a-z]{{4,}}|{_SHORT_UNITS})\b(?:\^\{{?[23]\}}?)?"
_REWRITES = [
    (r"\\(?:begin|end)\{align\w*\*?\}|(?:\\\\ ?)?&(?= ?=)", ""),
    (r"\\\\(?:\[\w+\])?", " ROW "),
    (r"(?<=\d)(?:,\\! ?|\{,\}|\\,)(?=\d{3}(?!\d))", ""),
    (r"\\?\$|\\[()\[\]!]|\*\*(?!\d)|^\*\*|`|[€£]", ""),
    (r"\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])\.?", ""),
    (r"\\[,;: ]|~|\\q?quad|\s+", " "),
    (r"\^ ?\{? ?\\circ ?\}|\^ ?\\circ|°|\\degree|\\?%", ""),
    (r"\\[dtc](frac|binom)", r"\\\1"),
    (r"\\(?:times|cdot|ast)(?![a-z])", "*"),
    (r"\\div(?![a-z])", "/"),
    (r"\\leq?(?:slant)?(?![a-z])", "<="),
    (r"\\geq?(?:slant)?(?![a-z])", ">="),
    (r"\\lt(?![a-z])", "<"),
    (r"\\gt(?![a-z])", ">"),
    (r"\\langle", "("),
    (r"\\rangle", ")"),
    (r"\\emptyset|\\varnothing", r"\\{\\}"),
    (r"\\mathbb ?\{R\}", r"(-\\infty,\\infty)"),
    (r"\\(begin|end) ?\{[pb]?matrix\}", r"\\\1 "),
    (r"\\(?:text|mbox) ?\{ ?(or|and) ?\}", r" \1 "),
    (r"\\(?:mathrm|operatorname) ?\{(i|e|[a-z]{3,6})\}(?= ?[(\\^])|\\mathrm\{(i|e)\}", r"\1\2"),
    (rf"(?<=[\w)}}]) *(?!\\\w+ ?\{{ ?(?:{_NOT_UNITS})\b)\\(?:text|mbox|mathrm) ?\{{[a-zA-Z ./]*\}}"
     r"(?:\^\{?[23]\}?)?(?= *(?:$|,|or\b|and\b))", ""),
    (_TEXT, r"\1"),
    (rf"(?<=[\d)}}i])(?: +{_WORD})+ *$", ""),
    (r"(?<![\\a-z])(sqrt|pi|a?r?c?(?:sin|cos|tan)|cot|sec|csc|log|ln|exp)(?![a-z])", r"\\\1"),
    (r"(?<![\\a-z])(?:infinity|inf)\b", r"\\infty"),
    (r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup"),
    (r"\*\*", "^"),
    (r"\+/-", r"\\pm "),
    (r"^ *[a-zA-Z] *\\in(?![a-z])", ""),
]  # fmt: skip
_THOUSANDS = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")


def tidy(text: str) -> str:
    """Without delimiters, spacing commands, units, degree signs and thousands separators."""
    text = text.translate(TO_ASCII).translate(str.maketrans(_SIGNS)).strip().removesuffix(".")
    text = re.sub("[₀-₉]+", lambda digits: f"_{{{digits[0].translate(_SUBSCRIPTS)}}}", text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    if not re.search(r"[(\[]|\\\{", text):  # in brackets, a comma separates
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    return text.strip().removesuffix(".")
