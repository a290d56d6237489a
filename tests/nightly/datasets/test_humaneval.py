"""HumanEval's own solutions pass the scorer `tests`, and empty ones do not.

The data comes with the package human-eval (OpenAI, MIT). Add `-s` to see the time taken.
"""

import importlib.util
import time
from pathlib import Path

import pytest

from acebench_datasets.files import Files


def body_of(sample):
    return sample.label.removeprefix(sample.task.input).lstrip("\n")


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        pytest.param(lambda sample: f"```python\n{sample.label}\n```", 164, id="whole"),
        pytest.param(body_of, 164, id="body"),
        pytest.param(lambda sample: body_of(sample).strip(), 164, id="stripped body"),
        pytest.param(lambda sample: "", 0, id="empty"),
        pytest.param(lambda sample: "pass", 0, id="pass"),
    ],
)
def test_only_real_solutions_pass(answer, passes):
    package = importlib.util.find_spec("human_eval")
    if package is None:
        pytest.skip("needs `pip install --no-deps human-eval`")
    dataset = Files(path=str(Path(package.origin).with_name("data") / "HumanEval.jsonl.gz"))
    samples = dataset.load("test")
    began = time.monotonic()
    scores = [dataset.score(sample, answer(sample)) for sample in samples]
    print(f"{(time.monotonic() - began) / len(samples):.3f} s a sample")
    assert len(samples) == 164
    odd = [score.explanation for score in scores if score.value != bool(passes)]
    assert sum(score.value for score in scores) == passes, odd
