"""Writing a pack: the runs, their plugins' exact inputs, and pinned requirements."""

import importlib.metadata
import io
import logging
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from acebench.errors import UsageError
from acebench.results.marks import superseded
from acebench.results.summary import Results, results_of
from acebench.runlog.config import PluginSource
from acebench.runlog.files import exporting, indented, write_file
from acebench.runlog.folder import SUITE_FILE, Folder
from acebench.runlog.reader import Run
from acebench.submission import archive
from acebench.submission.archive import MANIFEST, REQUIREMENTS, RUNS, SOURCE, Manifest
from acebench.submission.key_scan import refuse_keys
from acebench.submission.sources import Source, source_of

# A page is left out: whoever reads a pack makes their own.
_RUN_FILES = ["run.json", "results.json", "samples/*.zst", "cells/*/calls-*", "cells/*/files/**/*"]
_RUN_FILES += ["cells/*/steps.jsonl", "cells/*/state.json", "cells/*/context.txt"]
_QUOTED_PATH = re.compile(rb"""["'](/[\w.-]+/[^"'\n]+|[A-Z]:[\\/][^"'\n]+)["']""")

logger = logging.getLogger("acebench")


def pack(folder: Path, out: Path, name: str | None, notes: str) -> tuple[Manifest, list[str]]:
    """Returns the names of the files too."""
    name = name or out.stem
    if out.suffix != ".zip":
        raise UsageError(f"--out must end in .zip, as in {out.stem or 'entry'}.zip.")
    if len(name) > archive.MAX_NAME or len(notes) > archive.MAX_NOTES:
        limits = f"at most {archive.MAX_NAME} characters, and --notes {archive.MAX_NOTES:,}"
        raise UsageError(f"--name may have {limits}.")
    tasks = Folder(folder)
    runs = list(tasks.runs.values())
    sources = _sources(runs)
    code = {
        f"{SOURCE}/{number}/{path}": content
        for number, source in enumerate(sources)
        for path, content in source.files.items()
    }
    surroundings = {
        f"{SOURCE}/{number}/{source.entry}": source.surroundings_in(f"{SOURCE}/{number}")
        for number, source in enumerate(sources)
    }
    manifest = Manifest(
        name=name,
        notes=notes,
        acebench=importlib.metadata.version("acebench"),
        plugins=tuple(surroundings),
        surroundings=surroundings,
    )
    required = sorted({pin for source in sources for pin in source.surroundings.requirements})
    pins = "".join(f"{pin}\n" for pin in required)
    files = {MANIFEST: indented(manifest), REQUIREMENTS: pins.encode()} | code
    paths = [path for run in runs for pattern in _RUN_FILES for path in run.folder.glob(pattern)]
    paths = list(filter(Path.is_file, [*paths, folder / SUITE_FILE, folder / "results.json"]))
    if len(paths) > archive.MAX_FILES or sum(p.stat().st_size for p in paths) > archive.MAX_BYTES:
        raise UsageError(f"{folder} is too large for a pack. Run the final method in a new --out.")
    files |= {f"{RUNS}/{p.relative_to(folder).as_posix()}": p.read_bytes() for p in sorted(paths)}
    refuse_keys(files)
    for warning in dict.fromkeys([*_warnings(runs, code), *_shortfalls(results_of(tasks))]):
        logger.warning("%s", warning)
    with exporting():
        write_file(out, _zipped(files))
    return manifest, list(files)


def _sources(runs: Sequence[Run]) -> list[Source]:
    """Plugins that share a source share its copy, across tasks too."""
    by_entry: dict[object, list[tuple[str, PluginSource, Path]]] = defaultdict(list)
    for run in runs:
        stale, recorded = superseded(run.config), run.config.sources
        cells = [c for c in run.config.cells if c.id not in stale and c.check != "first party"]
        for name in dict.fromkeys([*(cell.method for cell in cells), *recorded.keys() & {"agent"}]):
            if name not in recorded or not recorded[name].files:
                raise UsageError(
                    f"{run.folder} does not say what {name} was made of. Put it in a plugin file "
                    "or a package, and repeat the run's command with its name."
                )
            source, folder = recorded[name], run.folder.resolve()
            entry = source.entry if source.package else os.path.normpath(folder / source.entry)
            by_entry[entry].append((name, source, folder))
    return list(map(source_of, by_entry.values()))


def _warnings(runs: Sequence[Run], code: Mapping[str, bytes]) -> Iterator[str]:
    elsewhere = "Another machine will not find it there, and may not admit the run."
    for run in runs:
        experiment = run.config.experiment
        options = [("dataset", experiment.dataset.options), ("agent", experiment.agent.options)]
        options += ((cell.method, cell.options) for cell in run.config.cells)
        for scope, values in options:
            for key, value in values.items():
                if isinstance(value, str) and os.path.isabs(value):
                    yield f"{scope}.{key} is the absolute path {value:.200}. {elsewhere}"
        if not all(log.finished or log.cell.not_applicable for log in run.logs.values()):
            yield f"{run.folder} has unfinished cells, so it will not be admitted."
        if experiment.is_mock:
            yield "It ran on the mock model, so it will not be admitted."
        if superseded(run.config):
            yield (
                "It has cells of a method that was edited since. They cannot be replayed, so it "
                "will not be admitted. Run the final method in a new --out."
            )
        yield from (text for cell in run.config.cells for text in cell.caveats)
    for name, content in code.items():
        for path in map(os.fsdecode, _QUOTED_PATH.findall(content)):
            if os.path.exists(path):
                yield f"{name} holds the absolute path {path}. {elsewhere}"


def _shortfalls(results: Results) -> Iterator[str]:
    yield from (f"It is a trial, which a leaderboard may refuse: {why}." for why in results.trial)
    if results.finished and results.partial:
        yield "A method lacks its results at a default feedback level, so it will not be admitted."


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """With no dates, so that the same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
