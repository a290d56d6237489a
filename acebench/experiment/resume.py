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
from acebench.runlog.config import REFERENCES, Cell, Config
from acebench.runlog.cost import cost_of
from acebench.runlog.files import SET_ASIDE
from acebench.runlog.folder import is_suite
from acebench.runlog.reader import Run, cell_folder, is_run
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
    outdated = _outdated(run, new)
    if not changes and not outdated:
        return run
    if not has_calls(run):
        return None
    if outdated:
        raise UsageError(
            f"{folder} was made by {run.made_by}, and going on would mix two behaviours: "
            f"{outdated}. Go on with that release, or use another --out. `acebench report` "
            "shows what the folder holds."
        )
    listed = "".join(f"\n  {change}" for change in changes)
    raise UsageError(
        f"{folder} holds another experiment:{listed}\nUndo that to resume, or use another --out."
    )


def _outdated(run: Run, new: Config) -> str | None:
    """What the release that made the folder did in another way than this one would."""
    was, now = run.config.experiment, new.experiment
    if was.spec != now.spec:
        return f"it follows protocol {was.spec:.20}, and this release {now.spec}"
    for old, today in ((was.dataset, now.dataset), (was.agent, now.agent)):
        if change := old.version_change(today):
            return change
    asked = {cell.id for cell in new.cells if not cell.not_applicable}
    for cell in run.config.cells:
        if cell.outdated and cell.id in asked and not run.logs[cell.id].finished:
            return f"{cell.id} is unfinished, and methods are now run in another way"
    return None


def joined(earlier: Run, new: Config) -> Config:
    """Old cells are kept. One that is asked for again keeps the record of how it began."""
    old = earlier.config
    cells = {cell.id: cell for cell in new.cells} | {cell.id: cell for cell in old.cells}
    for cell in new.cells:
        if cell.id in earlier.logs and not earlier.logs[cell.id].finished:
            cells[cell.id] = cells[cell.id].resumed_as(cell)
    for method in _edited_methods(old, new):
        logger.warning(
            "The code or prompts of %s have changed, so it starts afresh, and its calls are paid "
            "for again.",
            method,
        )
    sources = {name: old.sources.get(name, now).joined(now) for name, now in new.sources.items()}
    to_run = [c for c in new.cells if c.id not in earlier.logs or not earlier.logs[c.id].finished]
    running = {cell.method for cell in to_run if not cell.not_applicable}
    for name in (sources.keys() & old.sources.keys()) - running:
        if name != "agent" or not running:  # today's packages will have had no part in the run
            sources[name] = attrs.evolve(sources[name], requirements=old.sources[name].requirements)
    # A run.json that was rebuilt from the journals has nothing current, and has lost the order.
    listed = (*old.cells, *new.cells) if old.current else (*new.cells, *old.cells)
    order = dict.fromkeys(cell.id for cell in listed)
    return attrs.evolve(
        new,
        splits=old.splits | new.splits,
        sources=old.sources | sources,
        cells=tuple(cells[name] for name in order),
        studies=(*old.studies, *(each for each in new.studies if each not in old.studies)),
        warnings=tuple(dict.fromkeys((*old.warnings, *new.warnings))),
    )


def refuse_an_edit(earlier: Run, new: Config) -> None:
    """For a suite's task, whose old cells could not be replayed, so would spoil the paid ones."""
    edited = _edited_methods(earlier.config, new)
    if edited and _scored(new) and not new.experiment.is_mock:
        raise UsageError(
            f"The code or prompts of {edited[0]} have changed since {earlier.folder} was run, and "
            "a suite with two versions of a method cannot be admitted. Use a new --out, or undo "
            "the edit to resume. On dev samples, a method may be edited between commands."
        )


def _edited_methods(old: Config, new: Config) -> list[str]:
    return list(dict.fromkeys(cell.method for cell in new.cells if _is_edited(cell, old.cells)))


def _is_edited(cell: Cell, earlier: Iterable[Cell]) -> bool:
    """Other options may name other inputs."""
    namesakes = [old for old in earlier if old.method == cell.method]
    alike = [old for old in namesakes if old.shown_options == cell.shown_options]
    has_new_code = bool(namesakes) and all(old.code != cell.code for old in namesakes)
    return has_new_code or (bool(alike) and all(old.inputs != cell.inputs for old in alike))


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
        (cell.method, path, cell.code, cell.inputs, cell.start, *_training(cell))
        for path, each in runs.items()
        if each.experiment.is_mock == config.experiment.is_mock  # the mock shows nothing of a split
        if _scored(each) & _scored(config)
        for cell in each.cells
        if not cell.not_applicable and not cell.control
        if (each is config and cell.id in config.current) or _has_scored(cell_folder(path, cell))
    }
    counts = Counter(use[0] for use in uses)
    return {
        cell.method: counts[cell.method]
        for cell in config.cells
        if cell.method not in REFERENCES and counts[cell.method]
    }


def _has_scored(folder: Path) -> bool:
    with contextlib.suppress(OSError), (folder / "steps.jsonl").open("rb") as lines:
        return any(b'"phase":"train"' not in line for line in lines)
    return False


def _training(cell: Cell) -> tuple[str, int, bool]:
    return dumps(cell.shown_options), cell.epochs, cell.warmup


def _scored(config: Config) -> set[str]:
    """The digests of the held-out splits that a run scores, even if only as a transfer."""
    infos = (config.splits.get(use) for use in ("test", "transfer"))
    return {info.whole for info in infos if info and info.name not in ("train", "dev")}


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
