"""What runs must share to be ranked together. `compare`, `report` and a leaderboard all ask here.

A run's setup is a set of named terms. Two setups are the same unless both have a term and disagree
on it. So an embedder that only one run needs is no difference, nor is an option that is new.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from acebench.canonical import dumps
from acebench.errors import UsageError
from acebench.loading.parts import MIX, bare, parts_in
from acebench.results.marks import superseded
from acebench.runlog.config import LOCATIONS, Component, Experiment
from acebench.runlog.folder import Folder
from acebench.runlog.reader import Run
from acebench.runlog.records import JUDGE, Answered

K = TypeVar("K", bound=Hashable)
Terms = dict[str, Any]

# AppWorld's headline figure spans both, so these two may be compared side by side.
PAIRED_SPLITS = ("test_normal", "test_challenge")
# These options choose the data, which has digests of its own.
_DATA_OPTIONS = (*LOCATIONS, "train", "dev", "test", "retest", "revision")


def split_of(run: Run) -> str:
    experiment = run.config.experiment
    if experiment.dataset.name == "appworld" and experiment.split == "test":
        return str(experiment.dataset.options.get("test"))
    return experiment.split


def seeds_of(run: Run, *, last_command: bool = False) -> list[int]:
    """The seeds that the last command asked for, and otherwise also those begun before it."""
    cells = set(run.config.current)
    if not last_command:
        cells.update(cell for cell, log in run.logs.items() if log.records)
        cells -= superseded(run.config)
    return sorted({c.seed for c in run.config.cells if c.id in cells and c.seed is not None})


def dataset_terms(experiment: Experiment) -> Terms:
    dataset = experiment.dataset
    terms = _component_terms("dataset", dataset)
    for option in dataset.options:
        if bare(option) in _DATA_OPTIONS:
            del terms[f"dataset.{option}"]
    if dataset.name == MIX and "parts" in dataset.options:
        parts = parts_in(dataset.options)
        terms["dataset.parts"] = list(parts)
        for name, part in parts.items():
            terms |= {f"dataset.parts.{name}.{k}": v for k, v in attrs.asdict(part).items()}
    if scorer := dataset.options.get("scorer"):
        terms[f"scorer version ({scorer})"] = dataset.scorer_version
    return {"spec": experiment.spec} | terms


def task_terms(run: Run) -> Terms:
    """What is asked and how it is scored."""
    terms: Terms = {"split": split_of(run)}
    for use, info in run.config.splits.items():
        if use != "transfer":
            terms[f"data ({use})"] = f"{info.n} samples with digest {info.digest}"
            if info.periods:
                terms[f"periods ({use})"] = list(info.periods)
    return terms | dataset_terms(run.config.experiment)


def agent_terms(run: Run) -> Terms:
    return _component_terms("agent", run.config.experiment.agent)


def model_terms(run: Run) -> Terms:
    """An alias, such as `gpt-4o`, is the same model as the dated name that it was served as."""
    experiment = run.config.experiment
    terms = {}
    for kind, model in (("model", experiment.model), (JUDGE, experiment.judge)):
        if model is not None:
            terms[kind] = model.name
            options = {k: v for k, v in model.options.items() if not k.endswith("_price")}
            terms |= {f"{kind}.{option}": value for option, value in options.items()}
    if experiment.embedder:
        terms["embedder"] = experiment.embedder
    for kind, served in served_names(run).items():
        terms[f"served {kind}"] = served
        if kind in terms and served.startswith(terms[kind]):
            terms[kind] = served
    return terms


def differing(first: Terms, second: Terms) -> list[str]:
    """The terms on which they disagree. If a plugin differs, its options go without saying."""
    names = [name for name in first if dumps(second.get(name, first[name])) != dumps(first[name])]
    return [name for name in names if _owner(name) == name or _owner(name) not in names]


def alike(setups: Mapping[K, Terms]) -> list[list[K]]:
    """Groups of the same setup. One that would fit several joins the first."""
    groups: list[tuple[Terms, list[K]]] = []
    for key, terms in setups.items():
        for shared, members in groups:
            if not differing(shared, terms):
                shared.update(terms)
                members.append(key)
                break
        else:
            groups.append((dict(terms), [key]))
    return [members for _, members in groups]


def require_comparable(folders: Sequence[Folder]) -> None:
    """Refuse, saying what differs. Suites are compared task by task."""
    _require_same({folder: _folder_terms(folder) for folder in folders})
    for task in folders[0].runs:
        runs = {folder: folder.runs[task] for folder in folders}
        # A folder may hold more seeds than the others, if its last command asked for theirs.
        asked = {tuple(seeds_of(run, last_command=True)) for run in runs.values()} - {()}
        _require_same(
            {folder: _run_terms(run, last_command=len(asked) == 1) for folder, run in runs.items()},
            task,
        )


def _folder_terms(folder: Folder) -> Terms:
    if folder.suite is None:
        return {"suite": "none: it is a single run"}
    return {"suite": folder.suite.title, "suite (the tasks begun)": ", ".join(sorted(folder.runs))}


def _run_terms(run: Run, *, last_command: bool) -> Terms:
    terms = task_terms(run) | agent_terms(run) | model_terms(run)
    if terms["dataset"] == "appworld" and terms["split"] in PAIRED_SPLITS:
        terms[f"data ({terms['split']})"] = terms.pop("data (test)")
        terms["split"] = " or ".join(PAIRED_SPLITS)
    if seeds := seeds_of(run, last_command=last_command):
        terms["order (seeds)"] = seeds
    return terms


def _require_same(setups: Mapping[Folder, Terms], task: str = "") -> None:
    names = [name for a in setups.values() for b in setups.values() for name in differing(a, b)]
    lines = []
    for name in dict.fromkeys(names):
        holders = defaultdict(list)
        for folder, terms in setups.items():
            if name in terms:
                value = terms[name]
                holders[value if isinstance(value, str) else dumps(value)].append(folder)
        lines.append(f"  {name} differs:")
        lines += (f"    {held[0].path / task}: {value:.200}" for value, held in holders.items())
    if lines:
        raise UsageError("\n".join(["These runs cannot be ranked together.", *lines]))


def _component_terms(kind: str, part: Component) -> Terms:
    terms = {kind: part.name, f"{kind} code": part.code, f"{kind} version": part.version}
    return terms | {f"{kind}.{option}": value for option, value in part.options.items()}


def served_names(run: Run) -> dict[str, str]:
    """The name that the server gave its model, its embedder and its judge."""
    names = {}
    for log in run.logs.values():
        for answer in log.of(Answered):
            reply = answer.reply
            if reply.is_used and reply.served and answer.call.via in ("model", "embedder", JUDGE):
                names[answer.call.via] = reply.served
    return names


def _owner(term: str) -> str:
    """`agent` for `agent.prompt` or `agent code`."""
    return re.split("[. ]", term)[0]
