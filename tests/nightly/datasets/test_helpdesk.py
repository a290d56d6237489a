"""The README's first command, on the real model."""

from collections import Counter

import acebench
from acebench.experiment.options import DEFAULT_MODEL
from acebench_datasets.helpdesk import Helpdesk


def test_on_the_default_model_retrieval_learns_more_than_the_answer_format(hub_model):
    hub_model(DEFAULT_MODEL)
    _, learned = acebench.run(method="retrieval", feedback=["label"]).results
    commonest = max(Counter(sample.label for sample in Helpdesk().load("test")).values())
    assert learned.gain_interval[0] > 0
    assert learned.score > commonest / learned.n + 0.15
