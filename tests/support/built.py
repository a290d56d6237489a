"""Run folders built from records, with no model and no method: each cell's scores are given."""

import shutil
from pathlib import Path

import attrs

import acebench
from acebench.results.comparable import require_comparable
from acebench.results.compared import compared
from acebench.results.gate import Gate
from acebench.results.standings import Admitted
from acebench.results.summary import results_of
from acebench.rules import SPEC_VERSION
from acebench.runlog.config import (
    BASELINE,
    Cell,
    Component,
    Config,
    Experiment,
    SplitInfo,
    samples_digest,
)
from acebench.runlog.folder import Folder, SuiteConfig, SuiteTask
from acebench.runlog.reader import Run
from acebench.runlog.records import (
    Answered,
    Call,
    Ended,
    Exchange,
    Prediction,
    Reply,
    Rollout,
    StepKey,
)
from acebench.runlog.writer import CellWriter, write_config, write_samples, write_suite

SIZE = 100
SEEDS = (0, 1, 2)
EXPERIMENT = Experiment(
    spec=SPEC_VERSION,
    dataset=Component(name="items"),
    agent=Component(name="direct"),
    model=Component(name="m"),
)


def cells(method, right, *, seeds=SEEDS, **fields):
    """A cell for each seed, which gets the first `right` samples right.

    `right` may be a list, with a number for each seed. None is a cell that stopped.
    """
    counts = right if isinstance(right, list) else [right] * len(seeds)
    fields = {"feedback": "label", "check": "first party", "code": method} | fields
    made = [Cell(id="", method=method, seed=seed, **fields) for seed in seeds]
    return {
        f"{method}-{cell.seed}-{cell.identity[:8]}": (cell, count)
        for cell, count in zip(made, counts, strict=True)
    }


def run(out, *methods, baseline=20, studies=(), served=None, constants=None, **experiment):
    """`methods` come from `cells`. The last keywords replace fields of the experiment."""
    planned = cells(BASELINE, baseline, seeds=[None], feedback=None, learns=False)
    for method in methods:
        planned |= method
    samples = [
        acebench.Sample(task=acebench.Task(id=f"{n:03}", input=f"item {n}"), label=f"label {n}")
        for n in range(SIZE)
    ]
    digest = samples_digest(samples)
    config = Config(
        experiment=attrs.evolve(EXPERIMENT, **experiment),
        packages={},
        splits={"test": SplitInfo(name="test", n=SIZE, digest=digest, whole=digest)},
        cells=tuple(attrs.evolve(cell, id=name) for name, (cell, _) in planned.items()),
        current=tuple(planned),
        studies=tuple(studies),
        constants=constants or {},
    )
    write_config(Path(out), config)
    write_samples(Path(out), "test", samples)
    for cell, (_, right) in zip(config.cells, planned.values(), strict=True):
        writer = CellWriter(Path(out), cell, ())
        for record in _records(right, served):
            writer.write(record)
        writer.close()
    return out


def suite(out, seeds=SEEDS, *, each=(), **tasks):
    """Each task is a list of what `cells` gives. `each` has keywords of `run` for all."""
    for name, methods in tasks.items():
        run(Path(out, name), *methods, dataset=Component(name=name), **dict(each))
    listed = {name: SuiteTask(seeds=seeds, begun=True) for name in tasks}
    write_suite(Path(out), SuiteConfig(name="built", version=1, tasks=listed))
    return out


def act(out, cell, actions, interface="of an environment"):
    """Log again, with an attempt of that many actions at each of the first samples."""
    run = Run(out)
    log = run.logs[next(name for name in run.logs if name.startswith(cell))]
    usual = {"context": "", "answer": "x", "trace": "", "score": 0, "explanation": ""}
    usual |= {"error": None, "requests": "", "seconds": 0, "interface": interface}
    shutil.rmtree(Path(out, "cells", log.cell.id))
    writer = CellWriter(Path(out), log.cell, ())
    for n, count in enumerate(actions):
        where = StepKey(phase="test", epoch=0, task=f"{n:03}", stage="solve")
        exchanges = (Exchange(action="go", text=""),) * count
        writer.write(Rollout(where=where, exchanges=exchanges, **usual))
    for record in log.records:
        writer.write(record)
    writer.close()


def results(out):
    return results_of(Folder(out))


def entry(results):
    """As if a leaderboard had admitted it."""
    rivals = [method for method in results.overall if method.feedback]
    path = Path(results.out)
    return Admitted(
        path=path, name=path.name, notes="", results=results, rivals=rivals, unranked=[]
    )


def unverified(*paths, **limits):
    """What `compare` would find if every folder passed `verify`."""
    folders = [Folder(path, checksums=False) for path in paths]
    require_comparable(folders)
    return compared({results_of(folder): [] for folder in folders}, Gate(**limits), {})


def _records(right, served):
    if served:
        where = StepKey(phase="test", epoch=0, task="000", stage="solve")
        call = Call(where=where, role="generator", via="model", request="", occurrence=0)
        yield Answered(call=call, reply=Reply(served=served), seconds=0)
    usual = {"phase": "test", "epoch": 0, "context": "", "context_chars": 0, "answer": "x"}
    usual |= {"error": None, "unusable": 0, "requests": "", "seconds": 0}
    for n in range(1 if right is None else SIZE):
        yield Prediction(index=n, task=f"{n:03}", score=float(n < (right or 0)), **usual)
    yield Ended(status="stopped" if right is None else "done")
