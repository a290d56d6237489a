"""The playbook, and the changes that code makes to it. Each change returns a new playbook."""

import math
import re
from collections.abc import Callable, Iterable, Mapping

import attrs

from acebench_methods import prompting

ID = re.compile(r"\b[A-Za-z][\w&]{0,30}-\d{1,9}\b")
_MENTION = re.compile(rf" ?(?P<open>[\[(])?(?P<id>{ID.pattern})(?(open)[\])])")
OTHERS = "OTHERS"
SECTIONS = ("STRATEGIES", "RULES AND FACTS", "FORMULAS", "CODE AND TOOLS", "MISTAKES", OTHERS)
INDENT = "    "  # of a bullet's further lines, so that none can pass for a heading or a bullet
_NEWEST = "NEWEST, OF ANY SECTION"
# Moving or removing a bullet spoils a provider's cache from there on, so both are done seldom.
_MOST_UNFILED = 0.25
_PRUNED_AT_ONCE = 0.1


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
    """Bullets, oldest first. `issued` is the highest id number so far: none is used twice.

    The last `unfiled` bullets are shown after the sections, so that a prompt grows at its end.
    """

    sections: tuple[str, ...] = SECTIONS
    bullets: tuple[Bullet, ...] = ()
    issued: int = 0
    unfiled: int = 0

    def __str__(self) -> str:
        """As the Reflector and the Curator see it. Counters would change the prompt's start."""
        return self._listed(str) or "(empty so far)"

    def as_context(self, tokens: int) -> str:
        """As the agent sees it. It has no ids, so none can end up in an answer."""
        listed = self.within(tokens)._listed(lambda bullet: _item(bullet.text))
        if not listed:
            return ""
        return prompting.prompt(__package__, "generator", playbook=self.without_ids(listed))

    def _listed(self, line: Callable[[Bullet], str]) -> str:
        filed = self.bullets[: len(self.bullets) - self.unfiled]
        groups = [(name, [b for b in filed if b.section == name]) for name in self.sections]
        groups.append((_NEWEST, list(self.bullets[len(filed) :])))
        return "\n\n".join(
            "\n".join([f"## {name}", *map(line, bullets)]) for name, bullets in groups if bullets
        )

    def filed_if_due(self) -> "Playbook":
        is_due = self.unfiled > _MOST_UNFILED * len(self.bullets)
        return attrs.evolve(self, unfiled=0) if is_due else self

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
        """With these bullets alone, which must be in their present order."""
        kept = tuple(bullets)
        newest = {bullet.id for bullet in self.bullets[len(self.bullets) - self.unfiled :]}
        return attrs.evolve(self, bullets=kept, unfiled=sum(bullet.id in newest for bullet in kept))

    def named_in(self, text: str) -> list[Bullet]:
        """The bullets whose ids are in the text, in any case, with or without brackets."""
        named = set(ID.findall(text.lower()))
        return [bullet for bullet in self.bullets if bullet.id.lower() in named]

    def add(self, section: str, text: str) -> "Playbook":
        """Append a bullet under a fresh id, which starts as the others in its section do."""
        siblings = [bullet.id for bullet in self.bullets if bullet.section == section]
        prefix = siblings[-1].rpartition("-")[0] if siblings else _prefix(section)
        new = Bullet(id=f"{prefix}-{self.issued + 1:05}", section=section, text=text)
        return attrs.evolve(
            self, bullets=(*self.bullets, new), issued=self.issued + 1, unfiled=self.unfiled + 1
        )

    def tag(self, *, helpful: Iterable[str], harmful: Iterable[str]) -> "Playbook":
        """Count one tag for each id. One that is in both lists gets none."""
        praised = {bullet.id for bullet in self.named_in(" ".join(helpful))}
        blamed = {bullet.id for bullet in self.named_in(" ".join(harmful))}

        def tagged(bullet: Bullet) -> Bullet:
            if bullet.id in praised and bullet.id not in blamed:
                return attrs.evolve(bullet, helpful=bullet.helpful + 1)
            if bullet.id in blamed and bullet.id not in praised:
                return attrs.evolve(bullet, harmful=bullet.harmful + 1)
            return bullet

        return self.holding(map(tagged, self.bullets))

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
                book = book.add(item["section"], text)
        return attrs.evolve(book, unfiled=0)

    def within(self, tokens: int) -> "Playbook":
        """Past that size, less the bullets of least worth, and the oldest among equals."""
        if self.tokens <= tokens:
            return self
        # A bullet that could never fit must not push the others out on its way.
        book = self.holding(
            b for b in self.bullets if prompting.tokens(f"## {b.section}{b}") < tokens
        )
        block = max(1, _PRUNED_AT_ONCE * tokens)
        to_free = math.ceil((book.tokens - tokens) / block) * block
        dropped = set()
        for bullet in sorted(book.bullets, key=lambda bullet: bullet.worth):
            if to_free <= 0:
                break
            dropped.add(bullet.id)
            to_free -= prompting.tokens(str(bullet)) - 1  # the estimate is rounded up
        return book.holding(bullet for bullet in book.bullets if bullet.id not in dropped)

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
