"""The examples in the docstrings of the public names, which the API reference shows."""

import inspect
import re
import textwrap
from pathlib import Path

import pytest

import acebench

HOOKS = """
class Optimiser(Lessons):
    needs = "verdict"
    def start(self): return ""
    def recall(self, state, task, model): return state
{fit}

class Retrying(Lessons):
{episode}

class Listing(Lessons):
{model}

@acebench.hookimpl
def acebench_methods():
    return dict(lessons=Lessons, optimiser=Optimiser, retrying=Retrying, listing=Listing)

@acebench.hookimpl
def acebench_agents():
    return dict(last=LastLine, counting=Counting)

@acebench.hookimpl
def acebench_datasets():
    return dict(squares=Squares)

@acebench.hookimpl
def acebench_scorers():
    return dict(near=Near)
"""


def example(name, indent=""):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", inspect.getdoc(getattr(acebench, name)))
    return textwrap.indent(code, indent)


@pytest.fixture(autouse=True)
def examples_as_a_plugin():
    classes = map(example, ["Method", "Agent", "Workspace", "Dataset", "Scorer"])
    fit, episode, model = (example(name, "    ") for name in ("Trainer", "Episode", "Model"))
    hooks = HOOKS.format(fit=fit, episode=episode, model=model)
    Path("examples.py").write_text("\n".join(["import acebench", *classes, hooks]))


@pytest.mark.parametrize("name", ["last", "counting", "squares", "near"])
def test_an_example_passes_its_check(name):
    rule = "SCORE-1" if name in ("squares", "near") else "COST-1"
    assert acebench.check(name, plugin="examples.py", rule=rule).ok


def test_the_example_methods_learn():
    methods = ["lessons", "optimiser", "retrying", "listing"]
    small = {"setting": "offline", "limit": 1, "train_limit": 2, "check": False}
    summary = acebench.run(methods, plugin="examples.py", model="mock", out="run", **small)
    assert {row.method for row in summary.results if row.changed} == set(methods)
