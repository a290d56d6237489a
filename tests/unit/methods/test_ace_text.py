from pathlib import Path

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acebench
from acebench_methods.ace import Ace, text
from acebench_methods.ace.playbook import SECTIONS, Playbook

COUNTED = """\
## STRATEGIES & INSIGHTS
[str-00001] helpful=5 harmful=1 :: Prices in € come first :: then rates.

## EMPTY ONE:

## CODE
[code-00012] helpful=0 harmful=0 :: Page through results:
    while more:
        fetch()
"""
PLAIN = COUNTED.replace("helpful=5 harmful=1 :: ", "").replace("helpful=0 harmful=0 :: ", "")


def saved_again(content):
    Path("book.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    method = Ace(playbook=Path("book.txt"))
    return method.files(method.start())


def test_both_forms_are_read_and_written():
    assert saved_again(COUNTED) == {"playbook.txt": COUNTED, "playbook-without-counters.txt": PLAIN}
    assert saved_again(PLAIN)["playbook.txt"] == COUNTED.replace("5 harmful=1", "0 harmful=0")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + COUNTED.replace("\n", "\r\n"),
        "# My playbook\n\n" + COUNTED.replace("\n", "  \n") + "\n\n",
        COUNTED.replace("\n[", "\n- ["),
        COUNTED.replace("\n    ", "\n"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(content):
    assert saved_again(content)["playbook.txt"] == COUNTED


def test_an_id_that_is_used_twice_gets_a_fresh_number():
    files = saved_again("[a-00003] One.\n[a-00001] Two.\n[a-00001] Three.")
    expected = "## OTHERS\n[a-00003] One.\n[a-00001] Two.\n[a-00004] Three.\n"
    assert files["playbook-without-counters.txt"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no bullet"),
        ("## TIPS\nBe brief.", "line 2: 'Be brief.' is in no bullet"),
        ("[a-1] Fine.\n[a-2] helpful=many harmful=0 :: Hm.", "line 2: cannot read"),
        ("[a-1] Fine.\n[oops] helpful=1 harmful=0 :: Hm.", "line 2: cannot read"),
        (COUNTED.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, message):
    with pytest.raises(acebench.UsageError, match=message):
        saved_again(content)


def test_a_missing_file_is_named():
    with pytest.raises(acebench.UsageError, match=r"ace\.playbook: cannot read gone\.txt"):
        Ace(playbook=Path("gone.txt")).start()


PIECES = ["word", " ", "    ", "\n", "\r", "## X", "[a-1] ", "helpful=1 harmful=2 :: ", "- ", "{}"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), max_size=3))
def test_whatever_a_curator_writes_survives_the_file(texts):
    book = Playbook()
    for each in texts:
        if worded := book.wording(each):
            book = book.add(SECTIONS[0], worded)
    assert text.read(text.write(book, counters=True), "file") == attrs.evolve(book, unfiled=0)
