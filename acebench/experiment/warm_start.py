"""Starting a cell from a saved state, within what that state has seen."""

import logging
from collections.abc import Mapping
from pathlib import Path

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import UsageError
from acebench.experiment.options import Options
from acebench.experiment.splits import Splits
from acebench.loading.registry import Plugin
from acebench.loading.traits import is_stateful
from acebench.protocol.feedback import allows
from acebench.protocol.rollout import Split
from acebench.protocol.state import Snapshot
from acebench.runlog.config import Source, WarmStart
from acebench.runlog.reader import SavedState, read_json

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class SavedStart:
    origin: WarmStart
    state: Snapshot


def warm_starts(
    options: Options, methods: Mapping[str, Plugin], data: Splits
) -> dict[str, SavedStart]:
    """The saved states by method, or a refusal."""
    starts: dict[str, SavedStart] = {}
    for given in options.warm_start:
        path = _state_file(given)
        saved = read_json(path, SavedState)
        if saved.method not in methods:
            raise UsageError(f"{path} is a state of {saved.method!r}. Add --method {saved.method}.")
        if is_stateful(methods[saved.method].factory):
            raise UsageError(
                f"{saved.method!r} is stateful: it keeps its own memory, which {path} does not "
                "hold. To learn from the train split first, use --warmup."
            )
        if saved.method in starts:
            raise UsageError(f"--warm-start names two states of {saved.method!r}. Give one.")
        for source in saved.learned_from:
            for split in data.splits.values():
                _check_unseen(path, source, split)
            for level in options.feedback:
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
        origin = WarmStart(path=str(path), learned_from=saved.learned_from)
        starts[saved.method] = SavedStart(
            origin=origin, state=Snapshot(dumps(saved.state), saved.types)
        )
    return starts


def _state_file(path: Path) -> Path:
    if (path / "run.json").is_file():
        states = "".join(f"\n  {each}" for each in sorted(path.glob("cells/*/state.json")))
        raise UsageError(f"--warm-start takes one cell's state, not a run. {path} has:{states}")
    return path / "state.json" if path.is_dir() else path


def _check_unseen(path: Path, source: Source, scored: Split) -> None:
    """Inputs are compared, since a file can be renamed. Real splits often share a stray few."""
    seen, inputs = set(source.inputs), {digest(each.task.input) for each in scored.samples}
    if not (shared := len(seen & inputs)):
        return
    message = f"{path} was learned from {shared} of the {scored.name} inputs to be scored."
    if source.split == scored.name or shared > 0.1 * min(len(seen), len(inputs)):
        raise UsageError(f"LABEL-1: {message} Use a state that was learned from other data.")
    logger.warning("%s", message)
