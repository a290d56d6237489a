"""Starting a cell from a saved state, within what that state has seen."""

import functools
import itertools
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Feedback
from acebench.errors import UsageError
from acebench.experiment.options import Options
from acebench.experiment.splits import Splits
from acebench.loading.registry import Plugin
from acebench.protocol.feedback import allows
from acebench.protocol.order import Split
from acebench.protocol.state import Snapshot
from acebench.results.marks import ablated, superseded
from acebench.runlog.config import Source, WarmStart
from acebench.runlog.folder import is_suite
from acebench.runlog.reader import Run, SavedState, cell_folder, is_run, read_json

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class SavedStart:
    """`path` is its file. Its `origin` names what the user gave."""

    path: str
    origin: WarmStart
    state: Snapshot


@attrs.frozen
class WarmStarts:
    """One method's, by feedback level and seed."""

    by_cell: dict[tuple[Feedback | None, int | None], SavedStart]

    def of(self, feedback: Feedback | None, seed: int | None) -> SavedStart:
        return self.by_cell.get((feedback, seed)) or next(iter(self.by_cell.values()))

    def alone(self, feedback: Feedback | None, seed: int | None) -> "WarmStarts":
        """That one, as if it had been given by itself."""
        start = self.of(feedback, seed)
        origin = attrs.evolve(start.origin, path=start.path)
        return WarmStarts({(feedback, seed): attrs.evolve(start, origin=origin)})


def warm_starts(
    options: Options, methods: Mapping[str, Plugin], data: Splits
) -> dict[str, WarmStarts]:
    """By method, or a refusal."""
    starts: dict[str, WarmStarts] = {}
    wanted = list(itertools.product(options.feedback, options.seeds))
    read = functools.cache(lambda path: read_json(path, SavedState))
    for given in options.warm_start:
        if is_suite(given) and options.out:
            given = given / options.out.name  # the task of the same name
        if is_run(given):
            files = _states_in(Run(given), methods, wanted)
        else:
            given = given / "state.json" if given.is_dir() else given
            files = {read(given).method: dict.fromkeys(wanted, given)}
        for name, paths in files.items():
            if name in starts:
                raise UsageError(f"--warm-start names two states of {name!r}. Give one.")
            starts[name] = WarmStarts({})
            for (level, seed), path in paths.items():
                saved = read(path)
                _require_fit(path, saved, level, options, methods, data)
                starts[name].by_cell[level, seed] = SavedStart(
                    path=str(path),
                    origin=WarmStart(path=str(given), learned_from=saved.learned_from),
                    state=Snapshot(dumps(saved.state), saved.types),
                )
    return starts


def _states_in(
    run: Run, methods: Collection[str], wanted: Sequence[tuple[Feedback, int]]
) -> dict[str, dict[tuple[Feedback, int], Path]]:
    """For each of the methods that the run has, the state of each feedback level and seed."""
    passed_over = superseded(run.config) | ablated(run.config)
    cells = [cell for cell in run.config.cells if cell.feedback and cell.id not in passed_over]
    files: dict[str, dict[tuple[Feedback, int], Path]] = {}
    for name in dict.fromkeys(cell.method for cell in cells if cell.method in methods):
        for level, seed in wanted:
            alike = [c for c in cells if (c.method, c.feedback, c.seed) == (name, level, seed)]
            alike = [cell for cell in alike if run.logs[cell.id].finished]
            if len(alike) != 1:
                raise UsageError(
                    f"{run.folder} has {len(alike) or 'no'} finished cells of {name} at feedback "
                    f"{level} and seed {seed}, and --warm-start needs one. Change --feedback or "
                    "--seeds, or name one cell's folder."
                )
            files.setdefault(name, {})[level, seed] = (
                cell_folder(run.folder, alike[0]) / "state.json"
            )
    if not files:
        raise UsageError(f"{run.folder} has no state of a method that --method names.")
    return files


def _require_fit(
    path: Path,
    saved: SavedState,
    level: Feedback,
    options: Options,
    methods: Mapping[str, Plugin],
    data: Splits,
) -> None:
    if saved.method not in methods:
        raise UsageError(f"{path} is a state of {saved.method!r}. Add --method {saved.method}.")
    if methods[saved.method].facts.stateful:
        raise UsageError(
            f"{saved.method!r} is stateful: it keeps its own memory, which {path} does not "
            "hold. To learn from the train split first, use --warmup."
        )
    for source in saved.learned_from:
        for split in data.splits.values():
            _check_unseen(path, source, split)
        if not allows(level, source.feedback):
            raise UsageError(
                f"LABEL-2: {path} was learned with {source.feedback!r} feedback, so it "
                f"cannot start a {level!r} cell. Add --feedback {source.feedback}."
            )
        if options.embedder and source.embedder not in (None, options.embedder):
            raise UsageError(
                f"{path} may hold vectors from {source.embedder}, which cannot be compared "
                f"with another model's. Use --embedder {source.embedder}, or none."
            )


def _check_unseen(path: Path, source: Source, scored: Split) -> None:
    """Inputs are compared, since a file can be renamed. Real splits often share a stray few."""
    seen, inputs = set(source.inputs), {digest(each.task.input) for each in scored.samples}
    if not (shared := len(seen & inputs)):
        return
    message = f"{path} was learned from {shared} of the {scored.name} inputs to be scored."
    if source.split == scored.name or shared > 0.1 * min(len(seen), len(inputs)):
        raise UsageError(f"LABEL-1: {message} Use a state that was learned from other data.")
    logger.warning("%s", message)
