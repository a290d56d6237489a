"""The dataset behind a suite's `mix`: several datasets' samples, for one state to learn from."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from acebench.contracts import Feedback, Model, Sample, Score
from acebench.errors import MissingSplit, UsageError
from acebench.hookspecs import hookimpl
from acebench.loading.parts import MIX, for_part, parts_in, scored_split
from acebench.loading.traits import DatasetTraits, dataset_traits, validate_samples
from acebench.protocol.feedback import LEVELS, allowed_levels
from acebench.protocol.order import limited, rank


class Mix:
    """Interleaves other datasets, each scored by its own scorer. A suite's task names them."""

    def __init__(self, parts: dict[str, Any] | None = None) -> None:
        self._parts = parts_in({"parts": parts})
        self._datasets: Mapping[str, Any] = {}
        self.part_traits: dict[str, DatasetTraits] = {}

    def use_parts(self, datasets: Mapping[str, Any]) -> None:
        self._datasets = datasets
        self.part_traits = {name: dataset_traits(name, data) for name, data in datasets.items()}
        for name, traits in self.part_traits.items():
            if traits.interactive:
                raise UsageError(
                    f"{name} is interactive, and a mix takes only datasets of questions. Take it "
                    "out of the mix, and run it as a task of its own."
                )
        judged = [name for name, traits in self.part_traits.items() if traits.judge]
        if 0 < len(judged) < len(datasets):
            raise UsageError(
                f"{judged[0]} is scored by a judge, and another part of the mix is not. Mix only "
                "parts that all have a judge, or only parts that have none."
            )

    def load(self, split: str) -> list[Sample]:
        samples = []
        for name in self._parts:
            try:
                samples += [_mixed(name, sample) for sample in self._load_part(name, split)]
            except UsageError as error:
                kind = MissingSplit if isinstance(error, MissingSplit) else UsageError
                raise kind(f"Part {name}: {error}") from None
        return samples

    def score(self, sample: Sample, answer: str) -> float | Score:
        name, alone = _unmixed(sample)
        score: float | Score = self._datasets[name].score(alone, answer)
        return score

    def score_unfinished(self, sample: Sample, answer: str) -> float | Score:
        name, alone = _unmixed(sample)
        traits = self.part_traits[name]
        if traits.score_unfinished:
            return traits.score_unfinished(alone, answer)
        return 0.0 if traits.judge else self.score(sample, answer)

    @property
    def judge(self) -> Callable[[Sample, str, Model], float | Score] | None:
        judges = {name: traits.judge for name, traits in self.part_traits.items() if traits.judge}

        def judge(sample: Sample, answer: str, model: Model) -> float | Score:
            name, alone = _unmixed(sample)
            return judges[name](alone, answer, model)

        return judge if judges else None

    @property
    def ceiling(self) -> Callable[[], str] | None:
        """All the parts' rules, if each has some."""
        ceilings = [traits.ceiling for traits in self.part_traits.values() if traits.ceiling]
        if len(ceilings) < len(self._parts):
            return None
        return lambda: "\n\n".join(str(ceiling()) for ceiling in ceilings)

    @property
    def agent(self) -> str | None:
        """If the parts' own differ, the run must name one."""
        return next(iter(self.part_traits.values())).agent

    @property
    def sealed(self) -> bool:
        return any(traits.sealed for traits in self.part_traits.values())

    def chosen_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for name, traits in self.part_traits.items():
            options |= for_part(name, traits.chosen_options())
        return options

    def how_read(self, split: str) -> Iterator[str]:
        for name, traits in self.part_traits.items():
            for sentence in traits.how_read(self._split_of(name, split)):
                yield f"Part {name}: {sentence}"

    def caveats(self, split: str, setting: str, feedback: str | None) -> Iterator[str]:
        for name, traits in self.part_traits.items():
            for sentence in traits.caveats(self._split_of(name, split), setting, feedback):
                yield f"Part {name}: {sentence}"

    def feedback(self, split: str, setting: str) -> list[Feedback]:
        """The levels that all parts allow."""
        by_part = [
            allowed_levels(traits, self._split_of(name, split), setting)
            for name, traits in self.part_traits.items()
        ]
        shared = [level for level in LEVELS if all(level in allowed for allowed in by_part)]
        if not shared:
            raise UsageError(
                "No feedback level is allowed by the rules of all parts of the mix. Run them as "
                "tasks of their own."
            )
        return shared

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for traits in self.part_traits.values():
                stack.callback(traits.close)

    def _split_of(self, name: str, split: str) -> str:
        return self._parts[name].split if split == scored_split(self._parts) else split

    def _load_part(self, name: str, split: str) -> list[Sample]:
        """The samples that a run of this part alone would use."""
        part = self._parts[name]
        is_scored = split == scored_split(self._parts)
        if split == part.split and not is_scored:
            raise MissingSplit(f"Its {split} split is being scored, so it has no other use.")
        samples = list(self._datasets[name].load(self._split_of(name, split)))
        if not samples:
            raise MissingSplit(f"Its {self._split_of(name, split)} split has no samples.")
        validate_samples(name, samples)
        if any(sample.period is not None for sample in samples):
            raise UsageError(
                "It has periods, whose order a mix would lose. Take it out of the mix, and run it "
                "as a task of its own."
            )
        if any(MIX in sample.hidden for sample in samples):
            raise UsageError("Its hidden data has the key 'mix', which a mix needs. Rename that.")
        is_to_learn_from = split in ("train", "dev") and not is_scored
        return limited(samples, part.train_limit if is_to_learn_from else part.limit)


def _mixed(name: str, sample: Sample) -> Sample:
    """Parts may share ids and groups. The new id does not show a method the part's name."""
    return attrs.evolve(
        sample,
        task=attrs.evolve(sample.task, id=rank(MIX, name, sample.task.id)[:16]),
        group=None if sample.group is None else f"{name}:{sample.group}",
        hidden={**sample.hidden, MIX: {"part": name, "id": sample.task.id}},
    )


def _unmixed(sample: Sample) -> tuple[str, Sample]:
    """The part's name, and the sample as that part loaded it."""
    hidden = dict(sample.hidden)
    origin = hidden.pop(MIX)
    name = origin["part"]
    task = attrs.evolve(sample.task, id=origin["id"])
    group = None if sample.group is None else sample.group.removeprefix(f"{name}:")
    return name, attrs.evolve(sample, task=task, group=group, hidden=hidden)


@hookimpl
def acebench_datasets() -> dict[str, type]:
    return {MIX: Mix}
