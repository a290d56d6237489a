"""What can be learned from bounces alone, on a scripted model."""

import pytest

import acebench
import desks
from acebench_datasets.helpdesk import Helpdesk


def run(serve, method, options=None):
    values = desks.INTERACTIVE | (options or {})
    url = serve(desks.reply).url
    results = acebench.run(
        method, model="m", base_url=url, feedback=["none"], seeds=[0, 1, 2], set=values, check=False
    )
    [spread] = results.spreads
    return spread


def test_a_method_that_reads_the_trace_is_better_without_labels(serve):
    assert run(serve, desks.Reader).verdict == "better"


def test_the_best_order_of_desks_beats_the_baseline_and_is_not_better(serve):
    dataset = Helpdesk()
    order = ", ".join(dataset.constant_actions(dataset.load("test")))
    spread = run(serve, desks.Orderly(order))
    assert spread.gain_interval[0] > 0
    assert spread.verdict_cause == "constant answer"


@pytest.mark.parametrize("option", ["rules=7", "drift=true"])
def test_it_passes_the_check(cli, option):
    flags = ["--set=dataset.interactive=true", f"--set=dataset.{option}"]
    result = cli("check", "helpdesk", *flags)
    assert result.exit_code == 0, result.output
