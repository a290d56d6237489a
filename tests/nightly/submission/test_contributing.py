"""The commands in CONTRIBUTING.md, from a new package to an admitted entry."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from manual import ROOT, blocks


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are for a POSIX shell")
def test_the_commands_in_contributing_end_in_an_admitted_entry(serve):
    for name in ("acebench", "plugins"):
        shutil.copytree(ROOT / name, Path("checkout", name))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "checkout")
    given = {
        "MODEL": "m",
        "SUITE": "quick",
        "OPENAI_BASE_URL": serve(lambda request: "maple").url,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        # The new environment borrows this one's libraries, which would take minutes to install.
        "PYTHONPATH": sysconfig.get_path("purelib"),
    }
    done = subprocess.run(
        ["bash", "-euc", "".join(blocks("CONTRIBUTING.md", "sh"))],
        cwd="checkout",
        env=os.environ | given,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 admitted, 0 refused" in done.stdout
    assert "1. mine" in done.stdout
