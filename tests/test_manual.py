import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

import acebench
from manual import PAGES, ROOT, blocks, examples

# These two need more than a shell, and have tests of their own.
TESTED_ELSEWHERE = ("CONTRIBUTING.md", "notebook.md")
RUNNABLE = [
    page
    for page in PAGES
    if page.name not in TESTED_ELSEWHERE and any(kind == "sh" for kind, _, _ in examples(page))
]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.name != "api.md":  # MkDocs makes its headings, and checks them
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE, ids=name)
def test_the_examples_run_from_top_to_bottom(page, serve, needs):
    if page.name == "library.md":
        needs("textgrad")
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "MODEL": "scripted",
        "OPENAI_BASE_URL": serve(lambda request: "maple").url,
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


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"(?m)^::: acebench\.(\w+)$", (ROOT / "docs/reference/api.md").read_text())
    assert sorted(listed) == sorted(acebench.__all__)


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[0] == version


def test_hosted_ci_runs_the_readmes_test_command():
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())
    command = workflow["jobs"]["readme-tests"]["steps"][-1]["run"]
    assert f"{command}\n" in blocks("README.md", "bash")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job_and_a_suite_outside_the_checkout(source):
    def pip(*words):
        subprocess.run([sys.executable, "-m", "pip", *words, "-q", "--no-deps"], check=True)

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        pip("wheel", ROOT)
        (requirement,) = Path().glob("*.whl")
    pip("install", "--target", "site", requirement)
    job = (
        "import acebench, acebench_methods; print(acebench.__file__, acebench_methods.__file__);"
        "acebench.run(['retrieval', 'ace'], model='mock', limit=4, out='run');"
        "assert acebench.verify('run').ok;"
        "acebench.run('retrieval', suite='quick', model='mock', out='quick')"
    )
    environment = os.environ | {"PYTHONPATH": os.path.abspath("site")}
    printed = subprocess.check_output([sys.executable, "-c", job], env=environment, text=True)
    assert printed.count(os.path.abspath("site")) == 2
    shipped = {p.relative_to("site") for p in Path("site").glob("acebench*/**/*")}
    for package in (ROOT / "acebench", *ROOT.glob("plugins/acebench_*")):
        files = {p for p in package.rglob("*") if p.is_file() and p.suffix != ".pyc"}
        assert source == "git" or {p.relative_to(package.parent) for p in files} <= shipped
