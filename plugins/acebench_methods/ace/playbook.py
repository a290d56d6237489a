"""The playbook, and the changes that code makes to it. Each change returns a new playbook."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

import acebench
from acebench_methods import prompting, similarity

ID = re.compile(r"\b[A-Za-z][\w&]{0,30}-\d{1,9}\b")
_MENTION = re.compile(rf" ?(?P<open>[\[(])?(?P<id>{ID.pattern})(?(open)[\])])")
OTHERS = "OTHERS"
SECTIONS = ("STRATEGIES", "RULES AND FACTS", "FORMULAS", "CODE AND TOOLS", "MISTAKES", OTHERS)
INDENT = "    "  # of a bullet's further lines, so that none can pass for a heading or a bullet
# Removing a bullet spoils a provider's cache from there on, so prune seldom and leave room.
_PRUNE_TO = 0.9
_LEAST_WORTH = -1  # one harmful tag may be the Reflector's mistake


@attrs.frozen(kw_only=True)
class Bullet:
    id: str
    section: str
    text: str
    helpful: int = 0
    harmful: int = 0
    vector: str = ""

    @property
    def worth(self) -> int:
        return self.helpful - self.harmful

    def __str__(self) -> str:
        return _item(f"{self.text} ({self.id})")


@attrs.frozen(kw_only=True)
class Playbook:
    """Bullets, oldest first. `issued` is the highest id number so far: none is used twice."""

    sections: tuple[str, ...] = SECTIONS
    bullets: tuple[Bullet, ...] = ()
    issued: int = 0

    def __str__(self) -> str:
        """The Curator's view."""
        return self._listed(str)

    def for_agent(self) -> str:
        """It has no ids, so none can end up in an answer."""
        return self.without_ids(self._listed(lambda bullet: _item(bullet.text)))

    def _listed(self, line: Callable[[Bullet], str]) -> str:
        """Oldest first and without counters, so that a new bullet only extends a cached prompt."""
        lines, section = [], None
        for bullet in self.bullets:
            if bullet.section != section:
                section = bullet.section
                lines.append(f"## {section}")
            lines.append(line(bullet))
        return "\n".join(lines) or "(empty so far)"

    def without_ids(self, text: str) -> str:
        """Less the ids that this playbook has or once had, as where a bullet refers to another."""
        prefixes = {_prefix(section) for section in self.sections}
        prefixes |= {bullet.id.lower().rpartition("-")[0] for bullet in self.bullets}
        ids = {bullet.id.lower() for bullet in self.bullets}

        def kept(found: re.Match[str]) -> str:
            prefix, _, number = found["id"].lower().rpartition("-")
            was_issued = prefix in prefixes and len(number) == 5 and int(number) <= self.issued
            return "" if was_issued or found["id"].lower() in ids else found[0]

        return _MENTION.sub(kept, text)

    @property
    def tokens(self) -> int:
        return prompting.tokens(str(self))

    def holding(self, bullets: Iterable[Bullet]) -> "Playbook":
        return attrs.evolve(self, bullets=tuple(bullets))

    def named_in(self, text: str) -> list[Bullet]:
        """The bullets whose ids are in the text, in any case, with or without brackets."""
        named = set(ID.findall(text.lower()))
        return [bullet for bullet in self.bullets if bullet.id.lower() in named]

    def add(self, bullet: Bullet) -> "Playbook":
        """Append the bullet under a fresh id, which starts as the others in its section do."""
        siblings = [each.id for each in self.bullets if each.section == bullet.section]
        prefix = siblings[-1].rpartition("-")[0] if siblings else _prefix(bullet.section)
        fresh = attrs.evolve(bullet, id=f"{prefix}-{self.issued + 1:05}")
        return attrs.evolve(self, bullets=(*self.bullets, fresh), issued=self.issued + 1)

    def tag(self, tags: Mapping[str, str]) -> "Playbook":
        """Count a tag, "helpful" or "harmful", for each of these ids."""
        return self.holding(
            attrs.evolve(
                bullet,
                helpful=bullet.helpful + (tags[bullet.id] == "helpful"),
                harmful=bullet.harmful + (tags[bullet.id] == "harmful"),
            )
            if bullet.id in tags
            else bullet
            for bullet in self.bullets
        )

    def rewrite(self, items: Iterable[Mapping[str, str]]) -> "Playbook":
        """Only these bullets. One that names an old id keeps that id and its counters."""
        book = self.holding([])
        for item in items:
            if not (text := self.wording(item["text"])):
                continue
            named = self.named_in(item["id"])
            if named and not book.named_in(named[0].id):
                kept = attrs.evolve(_reworded(named[0], text), section=item["section"])
                book = book.holding([*book.bullets, kept])
            else:
                book = book.add(Bullet(id="", section=item["section"], text=text))
        return book

    def embed(self, model: acebench.Model) -> "Playbook":
        """Give a vector to each bullet that lacks one, if the run has an embedder."""
        bare = [bullet.text for bullet in self.bullets if not bullet.vector]
        made = iter(similarity.embed(bare, model))
        return self.holding(
            bullet if bullet.vector else attrs.evolve(bullet, vector=next(made))
            for bullet in self.bullets
        )

    def merge(self, changed: Sequence[str], threshold: float, *, corrects: bool) -> "Playbook":
        """Merge each of these ids with its near-duplicate, under the older id. Counters add.

        After a mistake, the few words that differ are likely what `corrects` it. They replace the
        older text or, if that has earned its place, stay beside it until the counters decide.
        The merged bullet then goes last, since the agent is told to follow the later of two.
        """
        bullets = {bullet.id: bullet for bullet in self.bullets}
        for name in changed:
            others = [bullet for bullet in bullets.values() if bullet.id != name]
            if name not in bullets or not others:
                continue
            texts, vectors = [each.text for each in others], [each.vector for each in others]
            alike = similarity.similarities(
                bullets[name].text, texts, bullets[name].vector, vectors
            )
            if max(alike) >= threshold:
                pair = name, others[alike.index(max(alike))].id
                older, newer = (bullet for bullet in bullets.values() if bullet.id in pair)
                differs = older.text.casefold().split() != newer.text.casefold().split()
                if corrects and differs and older.worth > 0:
                    continue
                if differs and (corrects or older.worth < 0):
                    older = attrs.evolve(_reworded(older, newer.text), vector=newer.vector)
                bullets[older.id] = attrs.evolve(
                    older,
                    helpful=older.helpful + newer.helpful,
                    harmful=older.harmful + newer.harmful,
                )
                del bullets[newer.id]
                if corrects:
                    bullets[older.id] = bullets.pop(older.id)
        return self.holding(bullets.values())

    def without_harmful(self) -> "Playbook":
        return self.holding(bullet for bullet in self.bullets if bullet.worth >= _LEAST_WORTH)

    def prune(self, max_tokens: int) -> "Playbook":
        """Past the size, drop the bullets of least worth, and the oldest among equals."""
        if self.tokens <= max_tokens:
            return self
        target = max_tokens * _PRUNE_TO
        # A bullet that could never fit must not push the others out on its way.
        book = self.holding(each for each in self.bullets if self.holding([each]).tokens <= target)
        for doomed in sorted(book.bullets, key=lambda bullet: bullet.worth):
            if book.tokens <= target:
                break
            book = book.holding(bullet for bullet in book.bullets if bullet is not doomed)
        return book

    def wording(self, text: str) -> str:
        """A model's text for a bullet, less the dash and id that it may copy from the prompt."""
        text = tidy(text)
        for bullet in self.named_in(text):
            text = text.removeprefix("- ").removesuffix(f"({bullet.id})").strip()
        return text


def _item(text: str) -> str:
    return f"- {text}".replace("\n", "\n" + INDENT)


def _prefix(section: str) -> str:
    return re.sub("[^a-z]", "", section.lower())[:3] or "sec"


def _reworded(bullet: Bullet, text: str) -> Bullet:
    """Harm done by the old wording is forgotten, or a mended bullet would be pruned first."""
    return bullet if text == bullet.text else attrs.evolve(bullet, text=text, harmful=0, vector="")


def tidy(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().splitlines())
