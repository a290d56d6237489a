"""Playbooks that are grown step by step through `update`, with a scripted model."""

import itertools
import os
import random
import re

import attrs
import pytest

import acebench
from acebench_methods.ace import Ace, text
from acebench_methods.ace.playbook import SECTIONS, Playbook
from scripted_roles import add, delta, reflection

TASK = acebench.Task(id="a", input="A question.")
EPISODE = acebench.Episode(
    task=TASK, context=acebench.Context(), answer="4", trace="4", retry=None, retries=None
)


@attrs.frozen
class Adding:
    bullets: list
    can_embed = False
    context_window = None

    def ask_json(self, prompt, schema, *, role, temperature):
        return reflection() if role == "reflector" else delta(*self.bullets)


def grown(book, steps, **options):
    """The playbook after each step."""
    for bullets in steps:
        book = Ace(**options).update(book, EPISODE, Adding(bullets))
        yield book


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "repeats"), [("online_trained", 22), ("offline_trained_no_gt", 6)]
)
def test_a_published_playbook_grown_again_loses_only_exact_repeats(public_data, name, repeats):
    saved = (public_data / f"playbooks/appworld_{name}_playbook.txt").read_text("utf-8")
    published = text.read(saved, name)
    in_order = sorted(published.bullets, key=lambda bullet: bullet.id[-5:])
    steps = ([add(bullet.text, bullet.section)] for bullet in in_order)
    *_, book = grown(Playbook(sections=published.sections), steps)
    texts = [bullet.text for bullet in in_order]
    assert [bullet.text for bullet in book.bullets] == list(dict.fromkeys(texts))
    assert len(texts) - len(book.bullets) == repeats


def random_steps(count):
    rng = random.Random(0)
    return [[add(rng.randbytes(40).hex(), rng.choice(SECTIONS))] for _ in range(count)]


def repeated_share(contexts):
    starts = map(os.path.commonprefix, itertools.pairwise(contexts))
    return sum(map(len, starts)) / sum(map(len, contexts))


def test_the_agent_sees_each_heading_once_and_its_prompt_mostly_starts_as_the_last_did():
    books = grown(Playbook(), random_steps(200))
    contexts = [Ace().recall(book, TASK, Adding([])) for book in books]
    for count, context in enumerate(contexts, 1):
        headings = re.findall("^## .*", context, re.M)
        assert len(headings) == len(set(headings))
        assert context.count("\n- ") == count
        assert context.partition("## NEWEST")[2].count("\n- ") <= count / 4
    assert repeated_share(contexts) > 0.93


def test_a_full_playbook_keeps_to_its_size_and_is_pruned_seldom():
    books = list(grown(Playbook(), random_steps(200), max_tokens=2000))
    assert min(book.tokens for book in books[100:]) > 1750
    assert max(book.tokens for book in books) <= 2000
    counts = [len(book.bullets) for book in books[100:]]
    assert sum(after <= before for before, after in itertools.pairwise(counts)) < 15
