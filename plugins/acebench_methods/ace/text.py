"""The playbook as a text file, in the format of ACE's authors, with or without counters."""

import re
import textwrap

import attrs

import acebench
from acebench_methods.ace.playbook import ID, INDENT, OTHERS, Bullet, Playbook, tidy

_HEADING = re.compile(r" {0,3}##+\s*([^#\s].*)")
_BULLET = re.compile(rf"\s{{0,3}}(?:[-*]\s+)?\[\s*({ID.pattern})\s*\]\s*(.*)")
_COUNTERS = re.compile(r"helpful\s*=\s*(\d{1,9})[\s,]*harmful\s*=\s*(\d{1,9})\s*::\s*", re.I)
_HAS_COUNTERS = re.compile(r"\s{0,3}(?:[-*]\s+)?(?:\[[^\]]*\]\s*)?(?:helpful|harmful)\s*=", re.I)
_FORM = "Write each bullet as '[str-00001] helpful=0 harmful=0 :: text' or '[str-00001] text'."


def write(book: Playbook, *, counters: bool) -> str:
    blocks = []
    for section in book.sections:
        lines = [_line(each, counters) for each in book.bullets if each.section == section]
        blocks.append("\n".join([f"## {section}", *lines]))
    return "\n\n".join(blocks) + "\n"


def _line(bullet: Bullet, counters: bool) -> str:
    counts = f"helpful={bullet.helpful} harmful={bullet.harmful} :: " if counters else ""
    return f"[{bullet.id}] {counts}{bullet.text}".replace("\n", "\n" + INDENT)


def read(text: str, where: str) -> Playbook:
    """Lines after a bullet continue it. An id that is used again is given a fresh number."""
    sections: list[str] = []
    found: list[tuple[Bullet, list[str]]] = []
    more: list[str] | None = None
    for number, line in enumerate(textwrap.dedent(text).split("\n"), 1):
        start = _BULLET.match(line)
        counts = start and _COUNTERS.match(start[2])
        if _HAS_COUNTERS.match(line) and not counts:
            raise acebench.UsageError(f"{where}, line {number}: cannot read {line[:60]!r}. {_FORM}")
        if heading := _HEADING.match(line):
            sections.append(heading[1].strip())
            more = None
        elif start:
            sections = sections or [OTHERS]
            bullet = Bullet(
                id=start[1],
                section=sections[-1],
                text=start[2][counts.end() if counts else 0 :],
                helpful=int(counts[1]) if counts else 0,
                harmful=int(counts[2]) if counts else 0,
            )
            more = []
            found.append((bullet, more))
        elif more is not None:
            more.append(line)
        elif line.strip() and not line.startswith("#"):
            raise acebench.UsageError(
                f"{where}, line {number}: {line[:60]!r} is in no bullet. {_FORM}"
            )
    if not sections:
        raise acebench.UsageError(f"{where} has no '## SECTION' line and no bullet. {_FORM}")
    bullets = [attrs.evolve(each, text=_joined(each.text, more)) for each, more in found]
    return _numbered(tuple(dict.fromkeys(sections)), [each for each in bullets if each.text])


def _joined(first: str, more: list[str]) -> str:
    if all(line.startswith(INDENT) or not line.strip() for line in more):
        more = [line.removeprefix(INDENT) for line in more]
    return tidy("\n".join([first, *more]))


def _numbered(sections: tuple[str, ...], bullets: list[Bullet]) -> Playbook:
    issued = max((int(bullet.id.rpartition("-")[2]) for bullet in bullets), default=0)
    unique: dict[str, Bullet] = {}
    for bullet in bullets:
        if bullet.id.lower() in unique:
            issued += 1
            bullet = attrs.evolve(bullet, id=f"{bullet.id.rpartition('-')[0]}-{issued:05}")
        unique[bullet.id.lower()] = bullet
    return Playbook(sections=sections, bullets=tuple(unique.values()), issued=issued)
