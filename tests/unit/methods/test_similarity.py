import math
import random

import pytest

from acebench_methods.similarity import cosines, embed, nearest


class Embedding:
    can_embed = True

    def __init__(self, vectors):
        self.vectors = vectors

    def embed(self, texts, role):
        return [self.vectors[text] for text in texts]


@pytest.mark.parametrize(
    ("query", "near", "far"),
    [
        ("My card was declined", "declined cards", "Where is the parcel?"),
        ("Моя карта заблокирована", "заблокировали карту", "Где посылка?"),
        ("我的银行卡被冻结了", "银行卡丢了怎么办", "包裹什么时候到"),
        ("บัตรของฉันถูกระงับ", "ทำไมบัตรถูกระงับ", "พัสดุอยู่ที่ไหน"),
    ],
)
def test_spelling_finds_the_nearer_text_in_any_script(query, near, far):
    assert nearest(query, [near, far], 2) == [0, 1]
    assert nearest(query, [far, near], 1) == [1]


def test_case_spacing_and_unicode_form_do_not_matter():
    assert nearest("Caf\u00e9  au lait", ["cafe\u0301 AU\nlait", "Caf\u00e9  au lai"], 1) == [0]


def test_empty_texts_and_empty_pools_are_handled():
    assert nearest("", ["", "a", "\ud800"], 1) == [0]
    assert nearest("a", [], 3) == []


def test_a_shared_preamble_does_not_decide_what_is_nearest():
    preamble = "Read the following message with care and then say what it is about: "
    pool = ["refund", *(preamble + topic for topic in ["login", "parcel", "crack", "price"] * 5)]
    assert nearest(preamble + "refund", pool, 1) == [0]


def test_packed_vectors_keep_their_cosines_in_under_two_characters_a_dimension():
    rng = random.Random(0)
    a, noise = ([rng.gauss(0, 1) for _ in range(384)] for _ in "ab")
    b = [x + y for x, y in zip(a, noise, strict=True)]
    exact = sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)
    first, *rest = embed(["a", "b", "0"], Embedding({"a": a, "b": b, "0": [0.0] * 384}))
    assert len(first) < 2 * 384
    assert cosines(first, rest) == pytest.approx([exact, 0], abs=0.005)


def test_spelling_decides_when_a_vector_is_missing():
    query, same = embed(["cat", "dog"], Embedding({"cat": [1, 0], "dog": [1, 0]}))
    assert nearest("cats", ["cat", "dog"], 1, query, ["", same]) == [0]
