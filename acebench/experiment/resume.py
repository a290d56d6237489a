"""Joining a new command to what its run folder already holds."""

import contextlib
import logging
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import dumps, plain
from acebench.errors import UsageError
from acebench.runlog.config import REFERENCES, Config
from acebench.runlog.cost import cost_of
from acebench.runlog.files import SET_ASIDE
from acebench.runlog.reader import Run, cell_folder, is_run
from acebench.runlog.suite import is_suite
from acebench.text import counted

logger = logging.getLogger("acebench")


def new_folder() -> Path:
    """The suffix keeps apart runs that begin in the same second."""
    return Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


def existing_run(folder: Path | None) -> Run | None:
    if folder is not None and is_suite(folder):
        raise UsageError(f"{folder} holds a suite. Name it with --suite, or use another --out.")
    return Run(folder) if folder is not None and is_run(folder) else None


def has_calls(run: Run) -> bool:
    return any(cost_of(log.records).calls for log in run.logs.values())


def earlier_run(folder: Path, new: Config) -> Run | None:
    """The run to go on with. One that never got a call through is simply replaced."""
    if (run := existing_run(folder)) is None:
        return None
    old = run.config
    changes = list(_differences("", plain(old.experiment), plain(new.experiment)))
    changes = changes or [
        f"the {info.name} split has other samples or labels"
        for use, info in new.splits.items()
        if old.splits.get(use, info) != info
    ]
    if not changes:
        return run
    if not has_calls(run):
        return None
    listed = "".join(f"\n  {change}" for change in changes)
    raise UsageError(
        f"{folder} holds another experiment:{listed}\nUndo that to resume, or use another --out."
    )


def joined(earlier: Run, new: Config) -> Config:
    """Old cells are kept. One that is asked for again keeps the record of how it began."""
    old = earlier.config
    cells = {cell.id: cell for cell in new.cells} | {cell.id: cell for cell in old.cells}
    for cell in new.cells:
        if cell.id in earlier.logs and not earlier.logs[cell.id].finished:
            cells[cell.id] = cells[cell.id].resumed_as(cell)
    known = {(cell.method, cell.code) for cell in old.cells}
    for method, code in dict.fromkeys((cell.method, cell.code) for cell in new.cells):
        if (method, code) not in known and method in dict(known):
            logger.warning(
                "The code or prompts of %s have changed, so it starts afresh, and its "
                "calls are paid for again.",
                method,
            )
    # A run.json that was rebuilt from the journals has nothing current, and has lost the order.
    listed = (*old.cells, *new.cells) if old.current else (*new.cells, *old.cells)
    order = dict.fromkeys(cell.id for cell in listed)
    return attrs.evolve(
        new,
        splits=old.splits | new.splits,
        sources=old.sources | new.sources,
        cells=tuple(cells[name] for name in order),
        studies=(*old.studies, *(each for each in new.studies if each not in old.studies)),
        warnings=tuple(dict.fromkeys((*old.warnings, *new.warnings))),
    )


def losses(run: Run, wanted: Iterable[str]) -> set[str]:
    """The `wanted` cells whose journals are known to have lost records. It warns of them."""
    logs = [run.logs[name] for name in wanted if name in run.logs]
    zeroed = [each[-1].path for log in logs if (each := run.journal(log.cell)) and each[-1].zeroed]
    if zeroed:
        logger.warning(
            "Zero bytes were dropped from the end of %s, such as %s. A power cut can leave them.",
            counted(len(zeroed), "journal"),
            zeroed[0],
        )
    lost = set()
    for log in (log for log in logs if not log.finished):
        folder, journal = cell_folder(run.folder, log.cell), run.journal(log.cell)
        steps = folder / "steps.jsonl"
        is_behind = steps.is_file() and steps.read_bytes().count(b"\n") > len(log.steps)
        if is_behind or (journal and journal[-1].zeroed) or any(folder.glob(f"{SET_ASIDE}/*.zst")):
            lost.add(log.cell.id)
    if cut := [log.cell.id for log in logs if log.is_cut_short or log.cell.id in lost]:
        logger.warning(
            "The journal was cut short in %s, such as %s. It resumes from its last whole record, "
            "and any later calls are paid for again.",
            counted(len(cut), "cell"),
            cut[0],
        )
    return lost


def test_uses(folder: Path, config: Config) -> dict[str, int]:
    """By method, the versions scored on this split here and in the run folders beside this one."""
    if not _scored(config):
        return {}
    runs = {folder.resolve(): config}
    parent = folder.resolve().parent
    beside = parent.parent.glob("*/*/run.json") if is_suite(parent) else parent.glob("*/run.json")
    for path in beside:
        with contextlib.suppress(UsageError, OSError):
            runs.setdefault(path.parent, Run(path.parent).config)
    uses = {
        (cell.method, path, cell.code, cell.start, dumps(cell.options), cell.epochs, cell.warmup)
        for path, each in runs.items()
        if _is_mock(each) == _is_mock(config) and _scored(each) & _scored(config)
        for cell in each.cells
        if not cell.not_applicable and (each is config or cell_folder(path, cell).exists())
    }
    counts = Counter(use[0] for use in uses)
    return {
        cell.method: counts[cell.method] for cell in config.cells if cell.method not in REFERENCES
    }


def _scored(config: Config) -> set[str]:
    """The digests of the held-out splits that a run scores, even if only as a transfer."""
    infos = (config.splits.get(use) for use in ("test", "transfer"))
    return {info.whole for info in infos if info and info.name not in ("train", "dev")}


def _is_mock(config: Config) -> bool:
    """A run on the mock model shows nothing about the test split, so it is counted apart."""
    return config.experiment.model.name == "mock"


def _differences(name: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        renamed = old.get("name") != new.get("name")
        # An option that one release has and another lacks is not the user's change.
        for key in ["name"] if renamed else [key for key in new if key in old]:
            inner = name if key in ("options", "name") else f"{name}.{key}".lstrip(".")
            if key in ("extra", "code") and old[key] != new[key]:
                what = f"{name} or its scorer" if new.get("options", {}).get("scorer") else name
                yield f"{inner} differs" if key == "extra" else f"the {what} has been edited"
            else:
                yield from _differences(inner, old[key], new[key])
    elif old != new:
        was, now = ("not set" if each is None else dumps(each) for each in (old, new))
        yield f"{name} was {was}, and is now {now}"
