"""One plugin of each kind. The entry point in pyproject.toml leads acebench to these hooks."""

import acebench
from acebench_example.mistakes import Mistakes
from acebench_example.plurals import Plurals
from acebench_example.second_look import SecondLook


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"mistakes": Mistakes}


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"second-look": SecondLook}


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"plurals": Plurals}
