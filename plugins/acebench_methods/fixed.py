"""A context that was written beforehand."""

from pathlib import Path

import attrs

import acebench

_MAX_BYTES = 16 << 20


@attrs.frozen
class Fixed:
    """Shows the text of a file, and never updates."""

    path: Path | None = None

    learns = False

    def start(self) -> str:
        if self.path is None:
            raise acebench.UsageError("The method 'fixed' needs a file: --set fixed.path=FILE.")
        try:
            if self.path.stat().st_size > _MAX_BYTES:
                raise acebench.UsageError(
                    f"fixed.path: {self.path} is over {_MAX_BYTES >> 20} MiB."
                )
            return self.path.read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise acebench.UsageError(
                f"fixed.path: cannot read {self.path}: {error.strerror}."
            ) from error
        except UnicodeDecodeError as error:
            raise acebench.UsageError(
                f"fixed.path: {self.path} is not UTF-8 text. Save it as UTF-8."
            ) from error

    def recall(self, state: str, task: acebench.Task, model: acebench.Model) -> str:
        return state

    def update(self, state: str, episode: acebench.Episode, model: acebench.Model) -> str:
        return state


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"fixed": Fixed}
