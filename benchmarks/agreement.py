"""Measure how often the scorer `judge`, on a real model, agrees with the plain scorers.

A loopback server plays the model under test, with the recorded replies in ACEBENCH_DATA.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import acebench

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from loopback import Server

RECORDED = Path(os.environ["ACEBENCH_DATA"], "recorded")
FILES = {"aime_2024.cumulative": 30, "mmlu_pro_engineering.baseline": 30}


def scores(
    rows: list[dict[str, str]], given: dict[str, str], judge: str | None
) -> dict[str, float]:
    """By task id."""
    replies = {row["input"].strip(): row["reply"] for row in rows}
    server = Server(lambda request: replies[request["messages"][-1]["content"].strip()])
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "rows.jsonl"), Path(folder, "run")
        lines = (json.dumps({"input": row["input"], "target": row["target"]}) for row in rows)
        data.write_text("\n".join(lines))
        options = {"model": "recorded", "base_url": server.url, "judge": judge, "concurrency": 1}
        acebench.run("baseline", dataset=str(data), set=given, out=out, progress=False, **options)
        return {step["sample"]: step["score"] for step in acebench.load(out).steps}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge")
    parser.add_argument("base_url")
    asked = parser.parse_args()
    for name, count in FILES.items():
        lines = (RECORDED / f"{name}.jsonl").read_text().splitlines()[:count]
        rows = list(map(json.loads, lines))
        plain = scores(rows, {}, None)
        given = {"dataset.scorer": "judge", "judge.base_url": asked.base_url}
        judged = scores(rows, given | {"judge.max_tokens": "300"}, asked.judge)
        pairs = Counter((plain[task], judged[task]) for task in plain)
        print(
            name,
            *(f"plain {a:g}, judge {b:g}: {n}" for (a, b), n in sorted(pairs.items())),
            sep="\n  ",
        )
