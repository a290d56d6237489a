"""Where a `local:ID` model's files are: in a folder, or on the Hugging Face Hub."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from acebench.errors import Stopped, UsageError


class Weights:
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = Path(os.path.expanduser(name))
        self._on_hub = not os.path.isdir(self._folder)
        if not self._on_hub:
            self._check(self._folder)
        elif os.path.exists(self._folder) or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            raise UsageError(
                f"local:{name} is neither a folder nor a Hugging Face id such as OWNER/NAME."
            )

    def fetch(self, patterns: Sequence[str]) -> tuple[Path, str]:
        """The folder, downloaded if need be, and a name that tells Hub revisions apart."""
        if not self._on_hub:
            return self._folder, self.name
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import httpx2
        from huggingface_hub import errors, snapshot_download, try_to_load_from_cache
        from huggingface_hub.utils.tqdm import disable_progress_bars

        try:
            if try_to_load_from_cache(self.name, "config.json") or not sys.stderr.isatty():
                disable_progress_bars()
            folder = Path(snapshot_download(self.name, allow_patterns=list(patterns)))
        except (OSError, httpx2.HTTPError, errors.HFValidationError) as error:
            answer = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            if isinstance(error, errors.HFValidationError) or (
                answer is not None and answer.status_code in (401, 403, 404)
            ):
                raise UsageError(
                    f"local:{self.name} is not a folder, and the Hugging Face Hub does not offer "
                    "it. Check the id; for a gated or private model, set HF_TOKEN."
                ) from None
            raise Stopped(f"local:{self.name} could not be downloaded: {reason(error)}") from None
        self._check(folder)
        return folder, f"{self.name}@{folder.name[:12]}"

    def _check(self, folder: Path) -> None:
        for needed in ("config.json", "*.safetensors", "tokenizer.json"):
            if not any(folder.glob(needed)):
                raise UsageError(
                    f"local:{self.name} has no {needed}. For another format, such as GGUF, "
                    "start a server and pass --base-url."
                )


def reason(error: BaseException) -> str:
    """The first line of a library's error: the rest can be a native backtrace."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
