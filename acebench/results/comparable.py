"""What runs must share before they may be ranked together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acebench.canonical import dumps
from acebench.errors import UsageError
from acebench.results.marks import superseded
from acebench.rules import SAME_SCORES
from acebench.runlog.config import LOCATIONS, Component
from acebench.runlog.reader import Run
from acebench.runlog.records import Answered

# AppWorld's headline figure spans both, so these two may be compared side by side.
APPWORLD_TESTS = ("test_normal", "test_challenge")
_LOCATION_OPTIONS = (*LOCATIONS, "train", "dev", "test", "revision")


def split_of(run: Run) -> str:
    experiment = run.config.experiment
    if experiment.dataset.name == "appworld" and experiment.split == "test":
        return str(experiment.dataset.options.get("test"))
    return experiment.split


def seeds_of(run: Run, *, last_command: bool = False) -> list[int]:
    """The orders that the run's methods were asked to take."""
    config = run.config
    cells = set(
        config.current if last_command else {c.id for c in config.cells} - superseded(config)
    )
    return sorted({c.seed for c in config.cells if c.id in cells and c.seed is not None})


def common_seeds(runs: Sequence[Run]) -> list[int]:
    """Those that every ranked entry must have. A run of the baseline alone may have none."""
    each = [set(seeds) for run in runs if (seeds := seeds_of(run))]
    return sorted(set.intersection(*each)) if each else []


def comparable_runs(folders: Sequence[str | Path]) -> list[Run]:
    """The runs, each once, or a refusal that says what differs."""
    runs = [Run(folder, checksums=False) for folder in dict.fromkeys(map(Path, folders))]
    if not runs:
        raise UsageError("Name at least one run folder.")
    # A folder may hold more seeds than the others, if its last command asked for theirs.
    asked = {tuple(seeds_of(run, last_command=True)) for run in runs} - {()}
    _require_equal([(run, dict(_terms(run, last_command=len(asked) == 1))) for run in runs])
    return runs


def require_same_served(runs: Sequence[Run]) -> None:
    """One name, such as an alias for the latest version, may stand for different models."""
    _require_equal([(run, dict(served_terms(run))) for run in runs])


def require_same_grades(runs: Sequence[Run], run: Run, regraded: Sequence[str]) -> None:
    """Versions of a dataset may be mixed, unless the newest grades this run's answers otherwise."""
    versions = {each: each.config.experiment.dataset.options.get("version", 1) for each in runs}
    if regraded and len(set(versions.values())) > 1:
        raise UsageError(
            f"These runs cannot be ranked together. {run.folder}: {regraded[0]} Run it again in a "
            f"new --out, or run the others with --set dataset.version={versions[run]}."
        )


def model_terms(run: Run) -> Iterator[tuple[str, Any]]:
    experiment = run.config.experiment
    yield from _component_terms("model", experiment.model)
    if experiment.embedder:
        yield "embedder", experiment.embedder


def _terms(run: Run, *, last_command: bool) -> Iterator[tuple[str, Any]]:
    """A term that a run lacks, such as an embedder or a train split, is not a difference."""
    experiment, split = run.config.experiment, split_of(run)
    paired = experiment.dataset.name == "appworld" and split in APPWORLD_TESTS
    yield "spec", " or ".join(SAME_SCORES) if experiment.spec in SAME_SCORES else experiment.spec
    yield "split", " or ".join(APPWORLD_TESTS) if paired else split
    for use, info in run.config.splits.items():
        if use != "transfer":
            name = split if use == "test" else use
            yield f"data ({name})", f"{info.n} samples with digest {info.digest}"
    yield from _component_terms("dataset", experiment.dataset)
    yield from _component_terms("agent", experiment.agent)
    yield from model_terms(run)
    if seeds := seeds_of(run, last_command=last_command):
        yield "order (seeds)", seeds


def _component_terms(kind: str, part: Component) -> Iterator[tuple[str, Any]]:
    yield kind, part.name
    yield f"{kind} code ({part.name})", part.code
    for key, value in part.options.items():
        ignored = key in _LOCATION_OPTIONS if kind == "dataset" else key.endswith("_price")
        if not ignored and not (key == "version" and not part.code):  # see `require_same_grades`
            yield f"{kind}.{key}", value


def served_terms(run: Run) -> Iterator[tuple[str, Any]]:
    for log in run.logs.values():
        for each in log.of(Answered):
            used = each.reply.served and each.reply.failure != "wrong_model"
            if used and each.call.via in ("model", "embedder"):
                yield f"served {each.call.via}", each.reply.served


def _require_equal(terms: Sequence[tuple[Run, dict[str, Any]]]) -> None:
    holders: defaultdict[str, dict[str, Run]] = defaultdict(dict)
    for run, own in terms:
        for name, value in own.items():
            holders[name].setdefault(value if isinstance(value, str) else dumps(value), run)
    lines = [
        f"\n  {name} differs:" + "".join(f"\n    {r.folder}: {v:.200}" for v, r in values.items())
        for name, values in holders.items()
        if len(values) > 1
    ]
    if lines:
        raise UsageError(f"These runs cannot be ranked together.{''.join(lines)}")
