"""A context that was written beforehand."""

from pathlib import Path

import attrs

import acebench
from acebench_methods import startfile


@attrs.frozen
class Fixed:
    """Shows the text of a file, and never updates."""

    path: Path | None = None

    learns = False

    def start(self) -> str:
        if self.path is None:
            raise acebench.UsageError("The method 'fixed' needs a file: --set fixed.path=FILE.")
        return startfile.read(self.path, "fixed.path").strip()

    def recall(self, state: str, task: acebench.Task, model: acebench.Model) -> str:
        return state

    def update(self, state: str, episode: acebench.Episode, model: acebench.Model) -> str:
        return state


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"fixed": Fixed}
