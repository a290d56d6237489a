"""Reading a task's options and opening its dataset, before a method is given any file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import attrs

from acebench.contracts import Feedback
from acebench.errors import blame
from acebench.execution.label_files import LabelFiles
from acebench.execution.process import Processes
from acebench.experiment import components
from acebench.experiment.cells import MethodConfig
from acebench.experiment.mixes import different_agents
from acebench.experiment.models import main_model
from acebench.experiment.options import Options
from acebench.experiment.resume import existing_run
from acebench.experiment.splits import Splits
from acebench.keys import keeping_the_endpoint
from acebench.loading.inputs import Withheld
from acebench.loading.options import build
from acebench.loading.registry import Plugin, Registry
from acebench.loading.traits import DatasetTraits, dataset_traits
from acebench.models.backends.models import ChosenModel
from acebench.protocol.feedback import allowed_levels, default_levels
from acebench.runlog.config import Component, Probe
from acebench.runlog.reader import Run


@attrs.frozen(kw_only=True)
class OpenTask:
    """`existing` is what its folder holds already. The fields after it are of its dataset."""

    options: Options
    registry: Registry
    methods: dict[str, MethodConfig]
    model: ChosenModel
    probe: Probe
    processes: Processes
    existing: Run | None
    plugin: Plugin
    dataset: Any
    traits: DatasetTraits
    data: Splits
    component: Component
    how_read: tuple[str, ...]
    allowed_feedback: tuple[Feedback, ...]
    label_files: Withheld


@contextmanager
def opened(options: Options) -> Iterator[OpenTask]:
    """A bad option is refused before any data is loaded."""
    with LabelFiles() as label_files:
        registry = components.registry_for(options)
    methods = components.methods(registry, options)
    options.check_scopes(methods)
    model = main_model(options)
    probe = build(Probe, "probe.", options.scope("probe"))
    existing = existing_run(options.out)
    with ExitStack() as stack:
        processes = stack.enter_context(Processes())
        with blame("A plugin"), keeping_the_endpoint():
            with label_files:
                plugin, values = components.dataset(registry, options)
                label_files.now_loading()
                plugin = components.with_scorer_to_set(registry, plugin, values)
                dataset = plugin.build(values)
                traits = dataset_traits(plugin.name, dataset)
                stack.callback(traits.close)
                if not options.agent and len({part.agent for part in traits.parts.values()}) > 1:
                    raise different_agents()
                data = Splits(options.dataset, dataset, options)
            component = components.component(plugin, plugin.choose(values))
            component = components.with_chosen(registry, component, traits)
            how_read = tuple(traits.how_read(options.split))
            allowed = allowed_levels(traits, options.split, options.setting)
            scored = [split.name for split in data.splits.values()]
            files = label_files.withheld(plugin, traits, component.options, scored)
        yield OpenTask(
            options=attrs.evolve(options, feedback=options.feedback or default_levels(allowed)),
            registry=registry,
            methods=methods,
            model=model,
            probe=probe,
            processes=processes,
            existing=existing,
            plugin=plugin,
            dataset=dataset,
            traits=traits,
            data=data,
            component=component,
            how_read=how_read,
            allowed_feedback=allowed,
            label_files=files,
        )
