"""A package from `acebench new`, really installed."""

import os
import subprocess
import sys
from pathlib import Path


def test_a_new_stateful_package_passes_its_own_test_runs_and_verifies(cli, monkeypatch):
    assert cli("new", "wrapped", "--stateful").exit_code == 0
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target=site", "./wrapped"]
    subprocess.run(pip, check=True)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    for command in (
        "pytest wrapped",
        "acebench run --method wrapped --model mock --limit 3 --out run",
        "acebench verify run",
    ):
        printed = subprocess.check_output([sys.executable, "-m", *command.split()], text=True)
    assert printed.endswith("run is verified.\n")
    assert [len(p.read_text().splitlines()) for p in Path().glob("run/*/wr*/context.txt")] == [2, 2]
