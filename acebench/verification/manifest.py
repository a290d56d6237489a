"""Whether `run.json` and `samples/` describe the run that the journals hold, and all of it."""

from collections.abc import Iterator

import attrs

from acebench.canonical import dumps
from acebench.protocol.feedback import allows
from acebench.runlog.config import BASELINE, Cell, Component, Config, Experiment, samples_digest
from acebench.runlog.reader import CellLog, Run, cell_folder, segment_path, segments
from acebench.runlog.records import Began, Prediction
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.order import Splits

_RULES = {
    "MODEL-1": ("model", "host", "embedder", "probe"),
    "AGENT-1": ("agent",),
    "SCORE-1": ("dataset", "split", "transfer", "limit", "train_limit"),
    "ORDER-2": ("seed", "window"),
    "FREEZE-1": ("setting", "epochs", "warmup"),
    "LABEL-2": ("feedback", "warm_start"),
    "BASE-1": ("not_applicable",),
}


def check_samples(config: Config, splits: Splits) -> Iterator[Finding]:
    if "test" not in splits or not splits["test"].samples:
        yield failed("SCORE-1", "The run holds no samples to score.")
    for use, split in splits.items():
        found = split.samples
        info, name = config.splits[use], f"samples/{use}.jsonl.zst"
        if (count := len({each.task.id for each in found})) != info.n:
            yield failed("SCORE-1", f"{name} holds {count} samples, but run.json says {info.n}.")
        elif samples_digest(found) != info.digest:
            yield failed("SCORE-1", f"{name} does not have the digest that run.json gives.")
        elif {sample.period for sample in found} != set(split.periods or [None]):
            yield failed("ORDER-2", f"{name} has other periods than run.json gives.")


def check_segments(run: Run) -> Iterator[Finding]:
    for cell in run.config.cells:
        folder = cell_folder(run.folder, cell)
        for number, path in enumerate(segments(folder)):
            if path != (due := segment_path(folder, number)):
                yield failed("COST-1", f"the journal's file {due.name} is missing.", cell=cell.id)
                break


def check_opening(run: Run, log: CellLog) -> Iterator[Finding]:
    """Each segment of a journal opens with what `run.json` said at the time."""
    if log.records and not isinstance(log.records[0], Began):
        yield failed("REPLAY-1", "the journal lacks its first record, which has the settings.")
    for began in log.of(Began):
        if began.format > run.config.format:
            yield failed("REPLAY-1", f"it has format {began.format}, which run.json denies.")
        yield from _edits(began.experiment, run.config.experiment)
        yield from _edits(began.cell.resumed_as(log.cell), log.cell)
        for use, info in began.splits.items():
            if run.config.splits.get(use) != info:
                yield failed("SCORE-1", f"it was run on other {use} samples than run.json names.")
    for source in log.cell.warm_start.learned_from if log.cell.warm_start else ():
        if log.cell.feedback and not allows(log.cell.feedback, source.feedback):
            message = (
                f"it claims {log.cell.feedback!r} feedback, but starts from a state that was "
                f"learned with {source.feedback!r}."
            )
            yield failed("LABEL-2", message)


def _edits(logged: Experiment | Cell, claimed: Experiment | Cell) -> Iterator[Finding]:
    for name, was in attrs.asdict(logged, recurse=False).items():
        now = getattr(claimed, name)
        if isinstance(was, Component):  # a resume under a later release may add an option
            now = attrs.evolve(
                now, options={k: v for k, v in now.options.items() if k in was.options}
            )
            was, now = (was.name, now.name) if was.name != now.name else (was, now)
        if dumps(was) != dumps(now):
            rule = next((rule for rule, names in _RULES.items() if name in names), "REPLAY-1")
            message = f"it ran with {name} {dumps(was):.300}, but run.json says {dumps(now):.300}."
            yield failed(rule, message)


def check_cells(run: Run) -> Iterator[Finding]:
    """No cell that was planned has been taken out, and those last asked for have finished."""
    planned = {name for log in run.logs.values() for each in log.of(Began) for name in each.planned}
    listed = {cell.id for cell in run.config.cells if not cell.not_applicable}
    kept = {path.parent.name for path in run.folder.glob("cells/*/calls-*")}
    asked = set(run.config.current) - set(run.logs)
    for name in sorted((planned | kept | asked) - listed):
        yield failed("BASE-1", "the cell was planned, but run.json leaves it out.", cell=name)
    if len(run.logs) < len(run.config.cells):
        yield failed("SCORE-1", "run.json lists a cell twice.")
    if not run.config.current:
        yield failed("SCORE-1", "run.json does not say which cells the last command asked for.")
    for name, log in run.logs.items():
        if log.cell.not_applicable or log.finished:
            continue
        made = sum(each.phase == "test" for each in log.of(Prediction))
        progress = f"{made} of {run.config.splits['test'].n} samples"
        if name not in run.config.current:
            message = f"An earlier cell ended after {progress}, with no score."
            yield skipped("SCORE-1", message, cell=name)
        elif log.records:
            message = f"the cell is unfinished, at {progress}. Resume the run."
            yield failed("SCORE-1", message, cell=name)
        else:
            message = "the cell has no journal: it never ran, or was deleted."
            yield failed("BASE-1", message, cell=name)


def check_baseline(config: Config) -> Iterator[Finding]:
    seeds = {cell.seed for cell in config.cells if cell.method == BASELINE}
    for cell in config.cells:
        if not seeds & {None, cell.seed}:
            yield failed("BASE-1", f"The run has no baseline to measure {cell.id} against.")
