"""The plugins that the conformance tests check, and small files for those that need some."""

import json
from pathlib import Path

import attrs

import acebench
from acebench.conformance.checks import quick, select
from acebench.conformance.conditions import Conditions
from acebench.loading.facts import KINDS
from acebench.loading.options import options_of
from acebench.loading.registry import Registry

HONEST_FILE = Path(__file__).with_name("honest.py")
VIOLATOR_FILES = sorted(Path(__file__).with_name("violators").glob("*.py"))

HONEST = select(None, HONEST_FILE)[0]
VIOLATORS = select(None, VIOLATOR_FILES)[0]
REGISTERED = [each for kind in KINDS for each in Registry().all(kind)]


def named(plugins):
    return {"argvalues": plugins, "ids": [plugin.name for plugin in plugins]}


def in_process(plugin):
    """As if it were given as a class, which spares starting a second process."""
    return attrs.evolve(plugin, origin="a class", source=None)


def quick_check(plugin, values, placement="unpinned", **sizes):
    """As before a small run."""
    small = {"stream": 6, "input_chars": 0, "epochs": 1, "window": 1}
    return quick(plugin, values, Conditions(placement=placement, **small | sizes))


def full_check(plugin, url=None, **arguments):
    options = scoped(plugin, values_for(plugin, url))
    return acebench.check(plugin.name, plugin=plugin.files, set=options, **arguments)


def values_for(plugin, url=None):
    """Options that let it run in the current folder."""
    if plugin.name == "fixed":
        return {"path": _write("context.txt", "Send parcels north.")}
    if plugin.name == "finer":
        rows = [(f"Tags: A,B. \n1. First of {n}?\n2. Second?", f"A,{'AB'[n]}") for n in range(2)]
        return {"path": _finance("finer_test_subset_006_seed42.jsonl", rows)}
    if plugin.name == "formula":
        rows = [(f"Add. Question: What is {n} and 1?. Answer:", f"{n + 1}.0") for n in range(3)]
        return {"path": _finance("formula_test.jsonl", rows)}
    if "url" in options_of(plugin.factory):
        return {"url": url}
    if plugin.kind == "dataset" and "path" in options_of(plugin.factory):
        desks = ["oak", "oak", "elm", "fir", "fir"]
        lines = ["input,label", *(f"Ticket {n},{desk}" for n, desk in enumerate(desks))]
        return {"path": _write("tickets.csv", "\n".join(lines))}
    return {}


def scoped(plugin, values):
    scope = plugin.name if plugin.kind == "method" else plugin.kind
    return {f"{scope}.{key}": value for key, value in values.items()}


def statuses(findings):
    (checked,) = findings.plugins
    return {each.rule: each.status for each in checked.rules}


def _write(name, text):
    Path(name).write_text(text)
    return name


def _finance(name, rows):
    _write(name, "\n".join(json.dumps({"context": text, "target": label}) for text, label in rows))
    return "."
