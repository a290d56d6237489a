"""In a method's process, the date and random numbers follow from the cell and the step."""

import itertools
import json
import threading
import time
from pathlib import Path

import pytest

import acebench
import toys
import written

DRAW = """
    import numpy

    def draw():
        words = list({"oak", "elm", "fir", "ash", "yew"})
        numbers = [random.random(), float(numpy.random.rand())]
        return json.dumps([*numbers, str(uuid.uuid4()), words, time.time(), time.tzname[0]])
"""


def draws(summary, feedback="label"):
    return list(
        map(json.loads, json.loads(written.saved(summary, feedback, "state.json"))["state"])
    )


def test_a_resume_on_another_day_draws_what_the_first_command_drew(serve, monkeypatch):
    written.write(top=DRAW, update="return [*state, draw()]")
    server = serve(toys.half_right)
    with pytest.raises(acebench.Stopped):
        written.run(server, limit=4, max_calls=9, concurrency=1)
    started = json.loads(Path("run/run.json").read_text())["started"]
    monkeypatch.setattr(time, "time", lambda: started + 90_000)
    summary = written.run(server, limit=4)

    pythons, numpys, uuids, _, times, zones = zip(*draws(summary), strict=True)
    assert len({*pythons, *numpys, *uuids}) == 12
    assert times == tuple(started + step + 0.5 for step in range(4))
    assert set(zones) == {"UTC"}
    assert len(server.requests) == 12
    assert written.not_passed() == {}


def test_cells_of_one_seed_share_their_random_numbers_but_not_their_uuids():
    written.write(top=DRAW, update="return [draw()]")
    summary = written.run()
    (labelled,), (unlabelled,) = draws(summary, "label"), draws(summary, "none")
    (reseeded,) = draws(written.run(seeds=[1], out="other"))
    assert labelled[:2] == unlabelled[:2] != reseeded[:2]
    assert labelled[2] != unlabelled[2]


def test_overlapping_recalls_wait_for_the_model_together_and_each_keeps_its_numbers(serve):
    together, thoughts = threading.Barrier(3, timeout=20), itertools.count()

    def reply(request):
        # The first goes alone, to learn the model's window.
        if request["messages"][0]["content"].startswith("think") and next(thoughts):
            together.wait()
        return "x"

    recall = "before = draw(); model.ask('think ' + task.id); return before + draw()"
    written.write(top=DRAW, recall=recall)
    options = {"setting": "offline", "epochs": 0, "limit": 4, "feedback": "label"}
    summary = written.run(serve(reply), **options)
    assert summary.cost.calls == 12
    assert written.not_passed() == {"BASE-1": "partial"}


def test_a_lock_held_while_asking_the_model_does_not_hang_the_cell(serve):
    written.write(top="LOCK = threading.Lock()", recall="with LOCK: return model.ask(task.id)")
    server = serve(lambda request: time.sleep(0.05) or "x")
    summary = written.run(server, window=3, limit=3, feedback="label")
    assert summary.results[1].cost.calls == 6


def test_sleeping_and_asking_move_the_date_the_same_way_each_time():
    written.write(
        update="""
            began = time.time()
            model.ask("Quick?")
            rate = 1 / (time.time() - began)
            while time.time() < began + 0.02:
                time.sleep(0.01)
            return [round(rate, -1), round(time.time() - began, 3)]
        """
    )
    assert written.saved(written.run()) == "1000.0 0.021"
    assert written.not_passed() == {}


def test_a_recalls_threads_keep_its_date_while_one_of_them_waits(serve):
    written.write(
        top="from concurrent.futures import ThreadPoolExecutor",
        recall="""
            def ask(n):
                time.sleep(n / 200)
                return model.ask(f"{n} {task.id} at {time.time()}")

            with ThreadPoolExecutor(3) as pool:
                return " ".join(pool.map(ask, range(3)))
        """,
    )
    written.run(serve(lambda request: time.sleep(0.02) or "x"), window=2)
    assert written.not_passed() == {}
