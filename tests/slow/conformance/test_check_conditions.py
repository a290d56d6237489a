"""The check before a run meets what the run will: its stream, inputs, epochs and window."""

from pathlib import Path

import pytest

import acebench
import written

LESSON = "model.ask(str(episode))"
# Each mistake, and the least that a run must ask for it to show.
MISTAKES = {
    "an overflow store": (
        {
            "recall": "return ' '.join([*state, *map(str, KEPT)])",
            "update": f"""
                state = [*state, {LESSON}]
                if len(state) > 30:
                    KEPT[state.pop(0)] = True
                return state
            """,
        },
        {"limit": 33},
    ),
    "a cache for long inputs": (
        {
            "update": f"""
                if len(episode.task.input) > 300 and episode.task.id in KEPT:
                    return [*state, KEPT[episode.task.id]]
                KEPT[episode.task.id] = {LESSON}
                return [*state, KEPT[episode.task.id]]
            """
        },
        {"dataset": "long.csv"},
    ),
    "a cache for second epochs": (
        {
            "update": f"""
                if episode.task.id in state:
                    return [*state, KEPT[episode.task.id]]
                lesson = {LESSON}
                if episode.label or episode.task.id not in KEPT:
                    KEPT[episode.task.id] = lesson
                return [*state, episode.task.id, lesson]
            """
        },
        {"warmup": True, "epochs": 2, "in_process": True},  # or no two cells share it
    ),
    "the last recall, on self": (
        {
            "recall": "self.last = task.input; return ' '.join(state)",
            "update": "return [*state, self.last]",
        },
        {"window": 2},
    ),
}


@pytest.mark.parametrize(
    "name",
    MISTAKES,
)
def test_a_mistake_that_only_this_run_would_show_is_named_before_any_call(serve, name):
    parts, options = MISTAKES[name]
    written.write(top="KEPT = {}", **parts)
    Path("long.csv").write_text(f"input,label\n{'word ' * 70},a\nshort,b")
    server = serve(lambda request: "x")
    with pytest.raises(acebench.Violation, match=r"(?s)(REPLAY-1|LABEL-2): .*Keep .*Reproduce"):
        written.run(server, check=True, **{"dataset": "helpdesk"} | options)
    assert not server.requests


def test_memory_on_self_is_told_of_stateful_and_verifies_if_the_check_is_skipped():
    written.write(
        members="def __init__(self): self.memory = []",
        recall="return ' '.join(self.memory)",
        update=f"self.memory.append({LESSON}); return [len(self.memory)]",
    )
    with pytest.raises(acebench.Violation, match="set stateful = True"):
        written.run(check=True)
    written.run()
    assert written.not_passed() == {}


def test_a_database_that_cells_share_does_not_escape_the_replay():
    written.write(
        top="import sqlite3",
        update=f"""
            db = sqlite3.connect("cache.db", isolation_level=None)
            db.execute("create table if not exists lessons (id, text)")
            found = db.execute("select text from lessons where id = ?", [episode.task.id])
            (lesson,) = found.fetchone() or [{LESSON}]
            db.execute("insert into lessons values (?, ?)", [episode.task.id, lesson])
            return [*state, lesson]
        """,
    )
    written.run(out="walled")
    assert written.not_passed("walled") == {}
    written.run(feedback="label", in_process=True)
    written.run(in_process=True)
    Path("cache.db").unlink()
    statuses = written.not_passed()
    assert (statuses["REPLAY-1"], statuses["LABEL-2"]) == ("failed", "skipped")
