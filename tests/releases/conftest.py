"""Each folder here was written by the release that it is named for. Never edit one."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def release(scratch_folder):
    """`release("0.2.0")` copies that release's files into the working folder."""

    def copy(name):
        shutil.copytree(Path(__file__).with_name(name), ".", dirs_exist_ok=True)

    return copy
