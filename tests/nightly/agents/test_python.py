"""The `python` agent's workspace, on programs that real models wrote."""

import json
import re
from collections import Counter

import pytest

from acebench_agents.python import Python


def output(code, **options):
    with Python(**options).workspace() as workspace:
        return workspace.step(code).text


def test_most_programs_that_real_models_wrote_run(public_data):
    path = public_data / "recorded" / "model_written_code.json"
    if not path.is_file():
        pytest.skip(f"needs {path.name}")
    outcomes = Counter()
    for program in json.loads(path.read_text("utf-8")):
        text = output(program["code"].strip(), seconds=2)
        error = re.match(r"\w+Error|The interpreter", text.rpartition("\n")[2])
        outcomes[program["task"], error[0] if error else "ran"] += 1
    print(*sorted(outcomes.items()), sep="\n")
    assert outcomes["MathEquationBalancer", "ran"] >= 170
    assert outcomes["AIME_2020_2024", "ran"] >= 55  # a dozen more depend on the machine's speed
