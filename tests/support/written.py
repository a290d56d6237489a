"""A method of a few lines, written to `mine.py` so that it gets a process of its own."""

import textwrap
from pathlib import Path

import acebench
import toys

FILES = [toys.FILE, "mine.py"]
FLAGS = ["--method=mine", "--plugin=mine.py", "--no-check", "--out=run"]

_SOURCE = """\
import datetime, json, os, random, sys, threading, time, uuid
from pathlib import Path
import acebench
{top}

class Mine:
{members}
    def start(self):
{start}
    def recall(self, state, task, model):
{recall}
    def update(self, state, episode, model):
{update}

@acebench.hookimpl
def acebench_methods():
    return {{"mine": Mine}}
"""


def write(
    *,
    top="",
    members="",
    start="return []",
    recall="return ' '.join(map(str, state or ()))",
    update="return [*state, episode.answer]",
):
    def body(text, depth):
        return textwrap.indent(textwrap.dedent(text), "    " * depth)

    bodies = {"start": body(start, 2), "recall": body(recall, 2), "update": body(update, 2)}
    source = _SOURCE.format(top=body(top, 0), members=body(members, 1), **bodies)
    Path("mine.py").write_text(source)


def run(server=None, **options):
    """On two of the toy items, with the mock unless there is a server."""
    model = {"model": "m", "base_url": server.url} if server else {"model": "mock"}
    usual = {"dataset": "items", "plugin": FILES, "check": False, "out": "run", "limit": 2}
    return acebench.run("mine", **usual | model | options)


def saved(summary, feedback="label", name="context.txt"):
    """A file of the first cell at this level."""
    row = next(row for row in summary.results if row.feedback == feedback)
    return Path(summary.out, "cells", row.cell, name).read_text()


def not_passed(folder="run", plugin=FILES):
    rules = acebench.verify(folder, plugin=plugin).rules
    return {rule: status for rule, status in rules.items() if status != "passed"}
