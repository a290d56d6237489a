"""Which versions of a method a run asks for: itself, its ablations, its control and its sweeps."""

import logging
from collections.abc import Iterator
from typing import Any, Literal

import attrs

from acebench.errors import UsageError
from acebench.experiment.cells import JobMaker, MethodConfig
from acebench.experiment.options import Options
from acebench.experiment.splits import Splits
from acebench.keys import is_key
from acebench.loading.options import build
from acebench.loading.traits import MethodTraits
from acebench.runlog.config import BASELINE, Probe

SEVERAL_EPOCHS = 2
CONTROL = "updates"

logger = logging.getLogger("acebench")


@attrs.frozen
class StudyPlan:
    """A study before it is given feedback levels and seeds."""

    kind: Literal["ablation", "control", "sweep"]
    name: str
    arms: dict[str, MethodConfig]


def study_plans(
    base: MethodConfig, maker: JobMaker, options: Options, data: Splits
) -> list[StudyPlan]:
    found = list(_sweeps(base, options))
    if (options.ablate or options.control) and (traits := maker.traits(base)).learns:
        if options.ablate:
            found += _ablations(base, traits, options, data)
        if options.control:
            found.append(StudyPlan("control", CONTROL, {"without": base.frozen(), "with": base}))
    return found


def _sweeps(base: MethodConfig, options: Options) -> Iterator[StudyPlan]:
    """Each option is swept alone, with the others as they are set."""
    for key, given in options.sweep.items():
        scope, _, name = key.partition(".")
        values = given.split(",") if isinstance(given, str) else given
        if not isinstance(values, list | tuple | range) or not values:
            raise UsageError(f"--sweep {key} needs a list of values, such as {key}=1,3,5.")
        if any(is_key(name, value) for value in values):
            raise UsageError(
                f"{key} holds a key, which is no part of a method. Give it with --set."
            )
        if scope == BASELINE:
            raise UsageError("The baseline has no options to sweep.")
        if scope in ("dataset", "scorer", "agent", "model"):
            raise UsageError(
                f"All cells of a run share one {scope}, so {key} cannot be swept. "
                "Run each value with --set and an --out of its own."
            )
        if scope in ("probe", base.plugin.name):
            arms = {str(each).strip(): _with(base, scope, {name: each}) for each in values}
            yield StudyPlan("sweep", key, arms)


def _with(base: MethodConfig, scope: str, values: dict[str, Any]) -> MethodConfig:
    if scope != "probe":
        return attrs.evolve(base, values={**base.values, **values})
    return attrs.evolve(base, probe=build(Probe, "probe.", attrs.asdict(base.probe) | values))


def _ablations(
    base: MethodConfig, traits: MethodTraits, options: Options, data: Splits
) -> Iterator[StudyPlan]:
    for part, values in traits.ablations.items():
        without = _with(base, base.plugin.name, values)
        yield StudyPlan("ablation", part, {"without": without, "with": base})
    if not data.has("train"):
        logger.warning("With no train split, --ablate leaves out warm-up and multi-epoch.")
        return
    trained = base
    if options.setting == "online":
        cold, trained = attrs.evolve(base, warmup=False, epochs=1), attrs.evolve(base, warmup=True)
        yield StudyPlan("ablation", "warm-up", {"without": cold, "with": trained})
    once = attrs.evolve(trained, epochs=1)
    several = attrs.evolve(trained, epochs=max(base.epochs, SEVERAL_EPOCHS))
    yield StudyPlan("ablation", "multi-epoch", {"without": once, "with": several})
