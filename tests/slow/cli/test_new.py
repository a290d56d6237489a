"""The method author's path: `acebench new`, and CONTRIBUTING.md."""

import tomllib
from pathlib import Path

import pytest

import acebench
from manual import ROOT


def test_a_new_package_holds_a_method_that_learns(cli):
    assert cli("new", "my-notes").exit_code == 0
    project = tomllib.loads(Path("my-notes/pyproject.toml").read_text())["project"]
    module = project["entry-points"]["acebench"]["my-notes"]
    options = {"model": "mock", "limit": 3, "check": False}
    summary = acebench.run("my-notes", plugin=f"my-notes/{module}/__init__.py", **options)
    assert [row.changed for row in summary.results] == [0, 3, 3]


def test_no_package_makes_pip_fetch_acebench_from_an_index(cli):
    cli("new", "mine")
    for folder in (Path("mine"), ROOT / "plugins/example"):
        needs = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]
        assert not any("acebench" in each for each in needs)


@pytest.mark.parametrize(
    ("name", "said"),
    [("ace", "taken"), ("model", "taken"), ("../up", "cannot name"), ("kept", "File exists")],
)
def test_a_name_that_would_not_work_is_refused_and_nothing_is_written(cli, name, said):
    Path("kept").mkdir()
    result = cli("new", name)
    assert (result.exit_code, said in result.stderr) == (2, True)
    assert list(Path().rglob("*")) == [Path("kept")]
