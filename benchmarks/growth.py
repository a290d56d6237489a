"""Measure what ten times the samples, the input length or the cells cost. It needs no peer."""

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


def cost(rig: Rig, flags: str, *, samples: int, chars: int) -> dict[str, float]:
    """Of a whole command, on inputs of random words."""
    chance, name = random.Random(0), f"{samples}x{chars}"
    with (rig.folder / f"{name}.jsonl").open("w") as data:
        for number in range(samples):
            text = " ".join(chance.choices(WORDS, k=chars // 5))[:chars]
            print(json.dumps({"input": text, "label": str(number % 7)}), file=data)
    out = Path(tempfile.mkdtemp(dir=rig.folder), "run")
    used = rig.ours(f"{flags} --dataset {name}.jsonl", out=str(out))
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


def cells(rig: Rig) -> Iterator[Row]:
    """Two levels a seed and a baseline make 199 cells, and then 1,999."""
    flags = [f"--method icl --seeds {','.join(map(str, range(n)))}" for n in (99, 999)]
    small, large = (cost(rig, each, samples=4, chars=100) for each in flags)
    yield from rows("Cells", small, large)
    (folder,) = [run for run in rig.folder.glob("*/run") if any(run.glob("cells/icl-label-998-*"))]
    shown = rig.timed(ACEBENCH, "show", folder)
    yield "Peak MB to show one step of 1,999", shown.megabytes, 200, f"{shown.wall:.1f} s"


MEASURES = {each.__name__: each for each in (samples, length, cells)}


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
