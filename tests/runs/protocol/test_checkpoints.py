"""What a run writes and digests grows in step with its samples and cells."""

from pathlib import Path

import pytest

import acebench
import toys
import written
from acebench.protocol import checkpoints
from acebench.runlog.reader import Run
from acebench.runlog.records import Began, Update

LARGE = {"feedback": "label", "limit": 40, "set": {"dataset.size": 40}, "in_process": True}
GROWS = "return [*state, episode.task.id * 5000]"


def updates():
    return list(Run("run").logs.values())[-1].of(Update)


def characters_digested(monkeypatch, steps):
    def encode(state):
        sizes.append(len(text := real(state)))
        return text

    sizes, real = [], checkpoints.encode
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "encode", encode)
        taker, state = checkpoints.Checkpoints(), []
        taker.start("[]")
        for step in range(steps):
            state.append(f"{step:05}" * 1000)
            taker.earn(5000)
            taker.take(state, whole=step == steps - 1)
    return sum(sizes)


def test_ten_times_the_steps_digest_at_most_twelve_times_the_text(monkeypatch):
    assert characters_digested(monkeypatch, 1000) <= 12 * characters_digested(monkeypatch, 100)


@pytest.mark.parametrize("in_process", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_large_state_is_digested_at_checkpoints_and_its_changes_are_counted(in_process):
    update = f"if int(episode.task.id[5:]) % 4 == 0:\n    return state\n{GROWS}"
    written.write(recall="return ''", update=update)
    summary = written.run(**LARGE | {"in_process": in_process})
    assert 2 < sum(bool(each.state) for each in updates()) < 20
    assert updates()[-1].state
    assert [each.changed for each in updates()] == [int(e.task[5:]) % 4 != 0 for e in updates()]
    assert summary.results[1].changed == 30


def test_a_small_state_is_digested_after_every_update():
    written.write()
    written.run(feedback="label", limit=6, in_process=True)
    assert [bool(each.state) for each in updates()] == [True] * 6


@pytest.mark.slow
def test_a_large_state_resumes_and_verifies():
    written.write(recall="return state[-1][:20] if state else ''", update=GROWS)
    expected = toys.outcome(written.run(**LARGE, out="unbroken"))
    with pytest.raises(acebench.Stopped):
        written.run(**LARGE, max_calls=65)
    assert toys.outcome(written.run(**LARGE)) == expected
    assert "REPLAY-1" not in written.not_passed()


def test_a_large_state_that_replays_differently_is_caught_at_a_checkpoint():
    update = f"if len(state) == 12:\n    return [*state, Path('salt').read_text()]\n{GROWS}"
    written.write(recall="return ''", update=update)
    Path("salt").write_text("a")
    with pytest.raises(acebench.Stopped):
        written.run(**LARGE, max_calls=70)
    assert not updates()[12].state
    Path("salt").write_text("b")
    with pytest.raises(acebench.Violation, match="REPLAY-1"):
        written.run(**LARGE)


@pytest.mark.slow
def test_a_journal_lists_only_the_cells_around_its_own():
    options = {"model": "mock", "limit": 1, "out": "run", "progress": False}
    acebench.run("icl", seeds=list(range(30)), **options)
    listed = [log.of(Began)[0].planned for log in Run("run").logs.values()]
    assert len(listed) == 61
    assert max(map(len, listed)) == 33
