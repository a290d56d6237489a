"""The pages are written to be read in a checkout. This makes a site of them."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
OUTSIDE = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("specs/*"))]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages that live outside docs/."""
    for path in OUTSIDE:
        name = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Each line that `write_api.py` wrote for a name becomes its whole docstring.

    The pages from outside sit beside the rest, and docs/ is the top.
    """
    markdown = re.sub(r'(?m)^- <a id="(acebench\.[\w.]+)">.*', r"::: \1", markdown)
    markdown = re.sub(r"\.\./(?=specs/|CHANGELOG\.md|CONTRIBUTING\.md)", "", markdown)
    return re.sub(r"(\]\((?:\.\./)?)docs/", r"\1", markdown)
