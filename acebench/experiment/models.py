"""From a run's options to its models."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from acebench.experiment.options import DEFAULT_MODEL, Options
from acebench.loading.options import build
from acebench.models.backends.models import (
    ChosenModel,
    Models,
    choose_judge,
    choose_model,
    without_its_own,
)
from acebench.models.backends.providers import default_temperature
from acebench.models.request import ModelOptions
from acebench.runlog.records import JUDGE


def main_model(options: Options) -> ChosenModel:
    name = options.model or DEFAULT_MODEL
    return choose_model(name, _options(name, "model", options.scope("model")), options.base_url)


def _judge(options: Options, main: ChosenModel) -> ChosenModel:
    """The run's own model keeps its options, but not a token limit that was meant for answers."""
    name, given = options.judge or main.name, options.scope(JUDGE)
    own_url = str(given.pop("base_url", None) or "")
    if name == main.name and not own_url:
        inherited = {k: v for k, v in options.scope("model").items() if k != "max_tokens"}
        given = inherited | given
    return choose_judge(name, _options(name, JUDGE, given), own_url, main, options.base_url)


def models_of(options: Options, reflectors: Iterable[str], *, has_judge: bool) -> Models:
    main = main_model(options)
    by_via, other = {"model": main}, without_its_own(main.options)
    if options.embedder:
        by_via["embedder"] = choose_model(options.embedder, other, options.base_url)
    if has_judge:
        by_via[JUDGE] = _judge(options, main)
    for name in sorted(reflectors):
        by_via[f"probe:{name}"] = choose_model(name, other, options.base_url)
    return Models(by_via=by_via, need_prices=options.max_cost is not None, settle=options.settle)


def _options(name: str, scope: str, given: Mapping[str, Any]) -> ModelOptions:
    options = build(ModelOptions, f"{scope}.", given)
    if "temperature" in given:
        return options
    return attrs.evolve(options, temperature=default_temperature(name))
