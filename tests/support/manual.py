"""The project's own pages, so that their examples can be run."""

import os
import re
import subprocess
import sys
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


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def run_examples(page, server):
    """Save each titled block as its file, and run the others in order. Each must succeed."""
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "MODEL": "scripted",
        "OPENAI_BASE_URL": server.url,
    }
    for kind, title, text in examples(page):
        if title:
            Path(title).write_text(text)
        elif kind in ("sh", "python"):
            # The mock stands in for the default model. A later --model overrides it.
            text = text.replace("acebench run ", "acebench run --model mock ")
            command = ["bash", "-euc", text] if kind == "sh" else [sys.executable, "-c", text]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, text + done.stdout + done.stderr
