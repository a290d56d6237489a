"""Measure what ten times the samples, length, periods, files or cells cost. It needs no peer."""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from run import ACEBENCH, HERE, Rig, Row, print_row, scripted_server
from server import WORDS

TARGET = 12
UNITS = {"time": "s", "memory": "MB", "disk": "MB"}


def data_file(rig: Rig, name: str, *, samples: int, chars: int) -> str:
    """Inputs of random words, with two to a week."""
    chance = random.Random(name)
    path = rig.folder / f"{name}-{samples}x{chars}.jsonl"
    with path.open("w") as data:
        for number in range(samples):
            text = " ".join(chance.choices(WORDS, k=chars // 5))[:chars]
            row = {"input": text, "label": str(number % 7), "week": number // 2}
            print(json.dumps(row), file=data)
    return path.name


def cost(rig: Rig, flags: str, *, samples: int, chars: int) -> dict[str, float]:
    """Of a whole command."""
    data = data_file(rig, "scored", samples=samples, chars=chars)
    out = Path(tempfile.mkdtemp(dir=rig.folder), "run")
    used = rig.ours(f"{flags} --dataset {data}", out=str(out))
    disk = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    return {"time": used.wall, "memory": used.megabytes, "disk": disk / 1e6}


def rows(what: str, small: dict[str, float], large: dict[str, float]) -> Iterator[Row]:
    for measure, unit in UNITS.items():
        detail = f"{small[measure]:.1f} to {large[measure]:.1f} {unit}"
        yield f"{what}: {measure}", large[measure] / small[measure], TARGET, detail


def samples(rig: Rig) -> Iterator[Row]:
    """Both keep every input. `retrieval` also compares each new one with all that it has kept."""
    for method, few in (
        (f"hoard --plugin {HERE / 'walled.py'} --no-check", 200),
        ("retrieval", 50),
    ):
        flags = f"--method {method} --feedback label"
        small, large = (cost(rig, flags, samples=n, chars=50_000) for n in (few, few * 10))
        yield from rows(f"Samples, {method.split()[0]}", small, large)


def length(rig: Rig) -> Iterator[Row]:
    flags = "--method retrieval --feedback label"
    small, large = (cost(rig, flags, samples=200, chars=n) for n in (5000, 50_000))
    yield from rows("Input length", small, large)


def periods(rig: Rig) -> Iterator[Row]:
    """Each has two samples and two retests."""

    def cost_of(count: int) -> dict[str, float]:
        retests = data_file(rig, "retest", samples=count * 2, chars=100)
        flags = "--method retrieval --feedback label --set dataset.period=week"
        return cost(rig, f"{flags} --set dataset.retest={retests}", samples=count * 2, chars=100)

    yield from rows("Periods", cost_of(100), cost_of(1000))


def files(rig: Rig) -> Iterator[Row]:
    """A context of that many files, one of which changes at each step."""
    flags = f"--method shelf --plugin {HERE / 'walled.py'} --no-check --feedback label"
    small, large = (
        cost(rig, f"{flags} --set shelf.count={n}", samples=100, chars=100) for n in (200, 2000)
    )
    yield from rows("Files", small, large)


def cells(rig: Rig) -> Iterator[Row]:
    """Two levels a seed and a baseline make 199 cells, and then 1,999."""
    flags = [f"--method icl --seeds {','.join(map(str, range(n)))}" for n in (99, 999)]
    small, large = (cost(rig, each, samples=4, chars=100) for each in flags)
    yield from rows("Cells", small, large)
    (folder,) = [run for run in rig.folder.glob("*/run") if any(run.glob("cells/icl-label-998-*"))]
    shown = rig.timed(ACEBENCH, "show", folder)
    yield "Peak MB to show one step of 1,999", shown.megabytes, 200, f"{shown.wall:.1f} s"


MEASURES = {each.__name__: each for each in (samples, length, periods, files, cells)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    asked = parser.parse_args()
    with scripted_server() as url, tempfile.TemporaryDirectory() as folder:
        rig = Rig(url, Path(), Path(folder), repeats=1)
        for name in asked.only:
            for row in MEASURES[name](rig):
                print_row(row)


if __name__ == "__main__":
    main()
