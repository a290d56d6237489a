import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import PAGES, ROOT, blocks


def mock_examples(page):
    """The shell blocks that need no model, server or download, and no file from another block."""
    return [
        block
        for block in blocks(page, "sh")
        if "--model mock" in block and not re.search(r"--model (?!mock)|local:|mine|tg.py", block)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


def test_the_config_file_and_the_python_example_run(cli, capsys):
    Path("study.toml").write_text(blocks("docs/running.md", "toml")[0])
    assert "ace rounds=3" in cli("run", "--config", "study.toml", "--dry-run").stdout
    exec(blocks("docs/running.md", "python")[0], {})
    assert len(capsys.readouterr().out.splitlines()) == 3


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(mock_examples, PAGES)), ids=lambda page: page.name)
def test_shell_examples_run(page):
    Path("lessons.py").write_text(blocks("README.md", "python")[0])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(mock_examples(page))
    done = subprocess.run(
        ["bash", "-euc", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job_outside_the_checkout(source):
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
        "assert acebench.verify('run').ok"
    )
    environment = os.environ | {"PYTHONPATH": os.path.abspath("site")}
    printed = subprocess.check_output([sys.executable, "-c", job], env=environment, text=True)
    assert printed.count(os.path.abspath("site")) == 2
    shipped = {p.relative_to("site") for p in Path("site").glob("acebench*/**/*")}
    for package in (ROOT / "acebench", *ROOT.glob("plugins/acebench_*")):
        files = {p for p in package.rglob("*") if p.is_file() and p.suffix != ".pyc"}
        assert source == "git" or {p.relative_to(package.parent) for p in files} <= shipped
