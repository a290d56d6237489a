"""The page's table of texts. Each is stored once, and a long one as edits to one like it."""

import re
from typing import Any

from acebench.canonical import digest

SHORT = 200  # characters; such a text is stored whole, however full the page is
_LONG_LINE = 120
# A bullet's text is then one entry, whether it follows an id or a dash, or is quoted in a reply.
_CLAUSES = re.compile(r"""(?<=[-.,:;\]] )|(?<=: ")|(?="[,}\]])""")
_EDIT_CHARS = 4  # about what one edit adds to the page


class Texts:
    """An entry of `table` is a string, or the number of an earlier entry (or None) and edits.

    For each new line, an edit is its string's number or its clauses'. For old lines, it is a run
    to copy. Storing a long line by clause keeps it cheap when only a counter in it has changed.
    """

    def __init__(self) -> None:
        self.table: list[Any] = []
        self.chars = self.limit = 0
        self._strings: dict[str, int] = {}
        self._edited: dict[str, int] = {}
        self._latest: dict[str, tuple[int | None, list[str]]] = {}

    @property
    def full(self) -> bool:
        return self.chars > self.limit

    def add(self, text: str, kind: str) -> int | None:
        """Its number, or None if there is no room. Texts of one `kind` tend to be alike."""
        if len(text) <= SHORT:
            return self._string(text)
        name = digest(text)
        if name not in self._edited and not self.full:
            base, old = self._latest.get(kind, (None, []))
            lines = text.split("\n")
            self.table.append([base, self._edits(old, lines)])
            self._edited[name] = len(self.table) - 1
            self._latest[kind] = self._edited[name], lines
        return self._edited.get(name)

    def _string(self, text: str) -> int:
        if (number := self._strings.get(text)) is None:
            number = self._strings[text] = len(self.table)
            self.table.append(text)
            self.chars += len(text)
        return number

    def _edits(self, old: list[str], new: list[str]) -> list[Any]:
        where = dict(zip(old, range(len(old)), strict=True))
        edits: list[Any] = []
        following = len(old)
        for line in new:
            if following < len(old) and old[following] == line:
                edits[-1]["count"] += 1
                following += 1
            elif line in where:
                edits.append({"from": where[line], "count": 1})
                following = where[line] + 1
            else:
                edits.append(self._line(line))
                following = len(old)
        self.chars += _EDIT_CHARS * len(edits)
        return edits

    def _line(self, line: str) -> int | list[int]:
        if len(line) < _LONG_LINE:
            return self._string(line)
        clauses = [self._string(clause) for clause in _CLAUSES.split(line)]
        self.chars += _EDIT_CHARS * len(clauses)
        return clauses
