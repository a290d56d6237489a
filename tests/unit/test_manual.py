"""The manual agrees with itself and with the code."""

import re
import runpy
import tomllib

import pytest
import yaml

import acebench
from manual import PAGES, ROOT, blocks, page_name


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            text = target.read_text(encoding="utf-8")
            headings = re.findall(r"(?m)^#+ (.*)", text.lower())
            anchors = {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}
            assert anchor in anchors or f'<a id="{anchor}">' in text


def test_the_api_reference_is_current_and_has_every_public_name():
    page = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    current = runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]()
    assert page == current, "Run `python docs/write_api.py`."
    listed = re.findall(r'<a id="acebench\.(\w+)">', page)
    assert sorted(listed) == sorted(acebench.__all__)


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    headings = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())
    assert headings[0] == ("Unreleased" if ".dev" in version else version)
    released = next(heading for heading in headings if heading != "Unreleased")
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == released


def test_hosted_ci_runs_the_readmes_test_command():
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())
    command = workflow["jobs"]["readme-tests"]["steps"][-1]["run"]
    assert f"{command}\n" in blocks("README.md", "bash")
