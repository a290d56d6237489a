"""Public tasks, downloaded on first use."""

import acebench
from acebench_datasets.public.classes import Banking77, Clinc, Symptoms
from acebench_datasets.public.game24 import Game24


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"symptoms": Symptoms, "banking77": Banking77, "clinc": Clinc, "game24": Game24}
