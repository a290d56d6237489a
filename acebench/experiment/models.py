"""From a run's options to its models."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from acebench.experiment.options import DEFAULT_MODEL, Options
from acebench.loading.options import build
from acebench.models.backends.models import ChosenModel, Models, choose_model, without_its_own
from acebench.models.backends.providers import default_temperature
from acebench.models.request import ModelOptions
from acebench.runlog.records import JUDGE


def main_model(options: Options) -> ChosenModel:
    name = options.model or DEFAULT_MODEL
    return _model(name, "model", options.scope("model"), options.base_url)


def judge_model(options: Options) -> ChosenModel:
    """The run's own model keeps its options, under any that are the judge's."""
    name, given = options.model or DEFAULT_MODEL, options.scope(JUDGE)
    base_url = given.pop("base_url", None)
    if options.judge in (None, name) and base_url is None:
        given = options.scope("model") | given
    return _model(options.judge or name, JUDGE, given, str(base_url or "") or options.base_url)


def models_of(options: Options, reflectors: Iterable[str], *, has_judge: bool) -> Models:
    main = main_model(options)
    by_via, other = {"model": main}, without_its_own(main.options)
    if options.embedder:
        by_via["embedder"] = choose_model(options.embedder, other, options.base_url)
    if has_judge:
        by_via[JUDGE] = judge_model(options)
    for name in sorted(reflectors):
        by_via[f"probe:{name}"] = choose_model(name, other, options.base_url)
    return Models(by_via=by_via, need_prices=options.max_cost is not None, settle=options.settle)


def _model(name: str, scope: str, given: Mapping[str, Any], base_url: str | None) -> ChosenModel:
    options = build(ModelOptions, f"{scope}.", given)
    if "temperature" not in given:
        options = attrs.evolve(options, temperature=default_temperature(name))
    return choose_model(name, options, base_url)
