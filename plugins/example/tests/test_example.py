import acebench
from acebench.testing import conformance

test_method_conforms = conformance("mistakes")
test_agent_conforms = conformance("second-look")
test_dataset_conforms = conformance("plurals")


def test_the_three_make_a_run_that_verifies_in_full(tmp_path):
    summary = acebench.run(
        "mistakes", agent="second-look", dataset="plurals", model="mock", limit=5, out=tmp_path
    )
    rows = {row.feedback: row for row in summary.results}
    assert (rows["label"].changed, rows["label"].cost.calls) == (5, 10)
    assert rows["none"].status == "not applicable"
    assert set(acebench.verify(tmp_path).rules.values()) == {"passed"}
