"""The manual agrees with itself and with the code."""

import re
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
        if anchor and target.name != "api.md":  # MkDocs makes its headings, and checks them
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"(?m)^::: acebench\.(\w+)$", (ROOT / "docs/reference/api.md").read_text())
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
