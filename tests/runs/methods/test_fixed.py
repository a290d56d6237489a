from pathlib import Path

import pytest

import acebench
from loopback import text_of


def run(server, **options):
    return acebench.run(method="fixed", model="m", base_url=server.url, limit=3, set=options)


def test_the_file_is_shown_for_every_task_and_nothing_is_learned(serve):
    Path("advice.txt").write_bytes("\ufeffCafé first.\r\nThen tea.\r\n".encode())
    server = serve(lambda request: "oak")
    rows = [
        row for row in run(server, **{"fixed.path": "advice.txt"}).results if row.method == "fixed"
    ]
    assert {row.updates for row in rows} == {0}
    shown = [each for each in server.requests if "\n\nCafé first.\nThen tea.\n" in text_of(each)]
    assert len(shown) == 3 * len(rows)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "--set fixed.path=FILE"), ({"fixed.path": "absent.txt"}, "absent.txt")],
)
def test_a_missing_file_is_refused_before_any_call(serve, options, cause):
    server = serve(lambda request: "oak")
    with pytest.raises(acebench.UsageError, match=cause):
        run(server, **options)
    assert not server.requests
