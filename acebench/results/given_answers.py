"""Searching a plugin's inputs for the answers to scored samples."""

import functools
from collections.abc import Sequence
from pathlib import Path

from acebench.contracts import Sample
from acebench.loading.inputs import Inputs, Places, gather
from acebench.loading.registry import Plugin
from acebench.results.answer_keys import AnswerFinder

MAX_BYTES = 32 << 20  # of each file, since one may hold a model's weights


class InputScanner:
    """Cells share most of their inputs, so each is searched once."""

    def __init__(self, samples: Sequence[Sample], dataset: Plugin | None) -> None:
        self._samples = samples
        self._datasets = [*dataset.parts.values(), dataset] if dataset else []
        self._found: dict[str, set[str]] = {}

    def answers_in(self, plugin: Plugin, inputs: Inputs) -> dict[str, str]:
        """By the id of each task that they give away, the file that does so.

        A source that defines the dataset too may hold its rows, so that code is passed over.
        """
        is_shared = any(("dataset", dataset.name) in plugin.siblings for dataset in self._datasets)
        files: dict[str, str] = {}
        for path, digest in inputs.digests.items():
            if is_shared and path.endswith(".py") and digest in self._datasets_files:
                continue
            if digest not in self._found:
                text = inputs.content(path, MAX_BYTES).decode(errors="replace")
                self._found[digest] = self._finder.tasks_in(text)
            files |= dict.fromkeys(self._found[digest], path)
        return files

    @functools.cached_property
    def _finder(self) -> AnswerFinder:
        return AnswerFinder(self._samples)

    @functools.cached_property
    def _datasets_files(self) -> set[str]:
        sources = [dataset.source for dataset in self._datasets if not dataset.first_party]
        places = Places(work=Path.cwd())
        return {digest for source in sources for digest in gather(source, places).digests.values()}
