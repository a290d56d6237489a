"""The project's own pages, so that their examples can be run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("specs/*.md")])
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def examples(page):
    """Each code block's language, the file that it is to be saved as, if any, and its text."""
    return BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


def blocks(page, language):
    return [text for kind, _, text in examples(page) if kind == language]


def saved_as(page, name):
    (text,) = [text for _, title, text in examples(page) if title == name]
    return text
