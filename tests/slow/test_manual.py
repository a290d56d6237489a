import os
import subprocess
import sys
from pathlib import Path

import pytest

from manual import PAGES, ROOT, examples, page_name, run_examples

# These need more than a shell and acebench, and have tests of their own.
TESTED_ELSEWHERE = ("CONTRIBUTING.md", "notebook.md", "library.md")
# Each takes 20 to 40 seconds, which CI cannot spare.
NIGHTLY = ("leaderboard.md", "method.md", "plugins.md", "reviewers.md", "tools.md", "verify.md")
RUNNABLE = [
    pytest.param(page, marks=[pytest.mark.nightly] if page.name in NIGHTLY else [])
    for page in PAGES
    if page.name not in TESTED_ELSEWHERE and any(kind == "sh" for kind, _, _ in examples(page))
]


@pytest.mark.parametrize("page", RUNNABLE, ids=page_name)
def test_the_examples_run_from_top_to_bottom(page, serve):
    run_examples(page, serve(lambda request: "maple"))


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
