"""Writing a pack: the runs, their methods' exact source, and pinned requirements."""

import importlib.metadata
import io
import logging
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from acebench.errors import UsageError
from acebench.execution.process import real_key
from acebench.results.marks import superseded
from acebench.results.suite import suite_results
from acebench.runlog.files import exporting, indented, write_file
from acebench.runlog.reader import Run
from acebench.runlog.suite import SUITE_FILE, SuiteRun, is_suite
from acebench.submission import archive
from acebench.submission.archive import MANIFEST, REQUIREMENTS, RUNS, SOURCE, Manifest
from acebench.submission.sources import Source, pinned_requirements, source_of

# A page is left out: whoever reads a pack makes their own.
_RUN_FILES = ["run.json", "results.json", "samples/*.zst", "cells/*/calls-*", "cells/*/files/*"]
_RUN_FILES += ["cells/*/steps.jsonl", "cells/*/state.json", "cells/*/context.txt"]
_KEY = re.compile(rb"\b(sk-(?=[\w-]*\d)[\w-]{20,}|hf_[A-Za-z0-9]{30,}|AIza[\w-]{35})")
_QUOTED_PATH = re.compile(rb"""["'](/[\w.-]+/[^"'\n]+|[A-Z]:[\\/][^"'\n]+)["']""")

logger = logging.getLogger("acebench")


def pack(folder: Path, out: Path, name: str | None, notes: str) -> Manifest:
    name = name or out.stem
    if out.suffix != ".zip":
        raise UsageError(f"--out must end in .zip, as in {out.stem or 'entry'}.zip.")
    if len(name) > archive.MAX_NAME or len(notes) > archive.MAX_NOTES:
        limits = f"at most {archive.MAX_NAME} characters, and --notes {archive.MAX_NOTES:,}"
        raise UsageError(f"--name may have {limits}.")
    suite = SuiteRun(folder) if is_suite(folder) else None
    runs = list(suite.runs.values()) if suite else [Run(folder)]
    sources = _sources(runs)
    code = {
        f"{SOURCE}/{number}/{path}": content
        for number, source in enumerate(sources)
        for path, content in source.files.items()
    }
    manifest = Manifest(
        name=name,
        notes=notes,
        acebench=importlib.metadata.version("acebench"),
        plugins=tuple(f"{SOURCE}/{number}/{each.entry}" for number, each in enumerate(sources)),
    )
    pins = "".join(f"{line}\n" for line in pinned_requirements(sources))
    files = {MANIFEST: indented(manifest), REQUIREMENTS: pins.encode()} | code
    paths = [path for run in runs for pattern in _RUN_FILES for path in run.folder.glob(pattern)]
    paths += filter(Path.is_file, (folder / SUITE_FILE, folder / "results.json"))
    if len(paths) > archive.MAX_FILES or sum(p.stat().st_size for p in paths) > archive.MAX_BYTES:
        raise UsageError(f"{folder} is too large for a pack. Run the final method in a new --out.")
    files |= {f"{RUNS}/{p.relative_to(folder).as_posix()}": p.read_bytes() for p in sorted(paths)}
    _refuse_keys(files)
    for warning in dict.fromkeys([*_warnings(runs, code), *(_shortfalls(suite) if suite else ())]):
        logger.warning("%s", warning)
    with exporting():
        write_file(out, _zipped(files))
    return manifest


def _sources(runs: Sequence[Run]) -> list[Source]:
    """Methods that share a plugin file share its copy."""
    found = []
    for run in runs:
        stale = superseded(run.config)
        cells = [c for c in run.config.cells if c.id not in stale and c.check != "first party"]
        for cell in {cell.method: cell for cell in cells}.values():
            if cell.method not in run.config.sources:
                raise UsageError(
                    f"{run.folder} does not say where {cell.method} came from. Put it in a plugin "
                    "file or a package, and repeat the run's command with its name."
                )
            source = source_of(cell, run.config.sources[cell.method], run.folder)
            if source not in found:
                found.append(source)
    return found


def _refuse_keys(files: Mapping[str, bytes]) -> None:
    """Journals are compressed, and hold no key. A dataset's text may only look like a key."""
    key = real_key()
    for name, content in files.items():
        looks_like_one = not name.startswith(f"{RUNS}/") or name.endswith("run.json")
        has_ours = key is not None and key.encode() in content
        if has_ours or (looks_like_one and _KEY.search(content)):
            raise UsageError(
                f"Nothing was packed: {name} holds an API key, or what looks like one. Take it "
                "out, and run the method again in a new --out."
            )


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


def _shortfalls(suite: SuiteRun) -> Iterator[str]:
    summary = suite_results(suite).summary
    yield from (f"It is a trial, which a leaderboard may refuse: {why}." for why in summary.trial)
    if summary.finished and any(each.partial for each in summary.tasks.values()):
        yield "A method lacks its results at `label` or at `none`, so it will not be admitted."


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """With no dates, so that the same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
