"""`--drop-damaged`: repairing a damaged folder, so that its run can resume."""

import logging
from pathlib import Path

import zstandard

from acebench.runlog.config import Config
from acebench.runlog.damage import Damaged
from acebench.runlog.files import set_aside, write_file
from acebench.runlog.reader import Run, cell_folder, read_journal, segments
from acebench.runlog.records import Began
from acebench.runlog.writer import write_config
from acebench.text import counted

logger = logging.getLogger("acebench")


def drop_damaged(folder: Path) -> None:
    """In a claimed folder. Nothing is deleted: what is dropped is set aside."""
    journals = {path.parent for path in folder.glob("cells/*/calls-*.jsonl.zst")}
    for cell in sorted(journals):
        _keep_sound_part(cell)
    if not journals and not (folder / "run.json").exists():
        return
    try:
        run = Run(folder)
    except Damaged:
        _rebuild_config(folder, sorted(journals))
        return
    for each in run.config.cells:
        try:
            run.journal(each)
        except Damaged:  # it has no checksums to tell where
            _drop(segments(cell_folder(folder, each)))


def _keep_sound_part(cell: Path) -> None:
    *whole, last = read_journal(cell)
    if last.damage is None:
        return
    kept = {each.path for each in whole}
    packer = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    sound = b"".join(map(packer.compress, last.lines())) + packer.flush()
    _drop([path for path in segments(cell) if path not in kept])
    write_file(last.path, sound, durable=True)


def _drop(paths: list[Path]) -> None:
    for path in reversed(paths):
        aside = set_aside(path, path.parent)
        logger.warning("%s is set aside in %s. Records before the damage are kept.", path, aside)


def _rebuild_config(folder: Path, journals: list[Path]) -> None:
    """Each segment opens with most of it. The command that follows brings the rest."""
    records = (r for cell in journals for each in read_journal(cell) for r in each.records)
    openings = [each for each in records if isinstance(each, Began)]
    set_aside(folder / "run.json", folder)
    if not openings:
        return
    cells = {each.cell.id: each.cell for each in openings}
    config = Config(
        experiment=openings[-1].experiment,
        packages=openings[-1].packages,
        splits={use: info for each in openings for use, info in each.splits.items()},
        cells=tuple(cells.values()),
        current=(),
        started=min((cell.clock for cell in cells.values() if cell.clock), default=None),
    )
    write_config(folder, config)
    logger.warning("run.json is rebuilt from the journals of %s.", counted(len(cells), "cell"))
