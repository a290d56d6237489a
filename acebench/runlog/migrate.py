"""Maps what an earlier release wrote to today's records, in memory. No file is changed.

This is the only module that names a release. Format 1 is that of 0.1.0 and 0.2.0. Its
`suite.json`, `state.json`, pack manifest and samples, and every journal record but `began`, read
as they are.
"""

from typing import Any

Fields = dict[str, Any]

# Protocols 1.0 and 1.1 gave each sample the score that 2.0 gives it.
_SAME_SCORES = {"1.0": "2.0", "1.1": "2.0"}
# These had their version as an option, which 0.1.0 did not record.
_VERSION_AS_OPTION = {"dataset": "files", "agent": "direct"}
# Both releases recorded this one digest for the methods below, in place of each one's own.
_SHARED_CODE = "e761daf457077669"
_OWN_CODE = {
    "retrieval": "994c44c64eee5b11",
    "icl": "994c44c64eee5b11",
    "fixed": "527a686ec799b05f",
    "gepa": "7bd2e510030affd3",
    "mipro": "7bd2e510030affd3",
}
# Cells of one ablation that agree in these differ only in their warm-up and epochs.
_SAME_BUT_FOR_TRAINING = ("method", "code", "options", "feedback", "seed", "probe", "warm_start")


def config(fields: Fields) -> Fields:
    """The content of `run.json`. Its `format` still says what is on disk."""
    if fields["format"] != 1:
        return fields
    cells = [_cell(cell) for cell in fields["cells"]]
    return fields | {
        "experiment": _experiment(fields["experiment"]),
        "cells": cells,
        "studies": [_study(study, cells) for study in fields.get("studies", ())],
    }


def began(fields: Fields) -> Fields:
    """The first record of a segment. Format 1 gave it no `format`."""
    if "format" in fields:
        return fields
    return fields | {
        "format": 1,
        "experiment": _experiment(fields["experiment"]),
        "cell": _cell(fields["cell"]),
    }


def _experiment(fields: Fields) -> Fields:
    migrated = dict(fields)
    migrated["spec"] = _SAME_SCORES.get(fields["spec"], fields["spec"])
    for kind, name in _VERSION_AS_OPTION.items():
        if fields[kind]["name"] == name:
            options = dict(fields[kind]["options"])
            version = options.pop("version", 1)
            migrated[kind] = fields[kind] | {"options": options, "version": version}
    return migrated


def _cell(fields: Fields) -> Fields:
    migrated = dict(fields)
    # This is what tells the two releases apart. 0.1.0 ran every method in the harness's process,
    # noted no types for a state, digested a large one at every step, and wrote no checksums.
    if migrated.get("in_process") is None:
        migrated |= {"in_process": True, "outdated": True}
    if migrated.get("code") == _SHARED_CODE:
        migrated["code"] = _OWN_CODE.get(fields["method"], _SHARED_CODE)
    return migrated


def _study(fields: Fields, cells: list[Fields]) -> Fields:
    """An ablation did not record its `base`, but that cell was always planned before its arms."""
    if fields["kind"] != "ablation":
        return fields
    whole = {cell["id"]: cell for cell in cells}[fields["arms"]["with"]]
    base = next(
        cell
        for cell in cells
        if all(cell.get(name) == whole.get(name) for name in _SAME_BUT_FOR_TRAINING)
    )
    return fields | {"base": base["id"]}
