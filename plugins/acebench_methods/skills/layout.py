"""A skill as the Agent Skills specification (agentskills.io) lays it out."""

import json
import re
import unicodedata
import zlib
from typing import Self

import attrs

NAME_CHARS = 64
DESCRIPTION_CHARS = 1024

_FRONT_MATTER = re.compile(r"\A---\s*\n(?:name|description):.*?\n---[ \t]*(?:\n|\Z)", re.DOTALL)


@attrs.frozen(kw_only=True)
class Skill:
    name: str
    description: str
    body: str

    @classmethod
    def from_reply(cls, name: str, description: str, body: str) -> Self:
        """Whatever the model wrote, within the specification's rules."""
        printable = "".join(char if char.isprintable() else " " for char in description)
        return cls(
            name=valid_name(name),
            description=" ".join(printable.split())[:DESCRIPTION_CHARS],
            body=_FRONT_MATTER.sub("", body.strip()).strip(),
        )

    @property
    def path(self) -> str:
        return f"skills/{self.name}/SKILL.md"

    @property
    def index_line(self) -> str:
        return f"- {self.name} ({self.path}): {self.description}"

    @property
    def text(self) -> str:
        # A JSON string is a YAML string. Some readers end the front matter at any three hyphens.
        description = json.dumps(self.description, ensure_ascii=False).replace("---", r"--\u002d")
        # Unquoted, a name such as 404 or no would not be read as text.
        name = self.name if re.match(r"[a-z].*-", self.name) else f'"{self.name}"'
        return f"---\nname: {name}\ndescription: {description}\n---\n\n{self.body}\n"


def valid_name(given: str) -> str:
    """Lowercase letters and digits, joined by single hyphens. A valid name stays as it is."""
    given = given.strip().removeprefix("skills/").removesuffix("/SKILL.md")
    letters = unicodedata.normalize("NFKD", given).casefold()
    letters = "".join(char for char in letters if not unicodedata.combining(char))
    name = "-".join(re.findall(r"[a-z0-9]+", letters))
    is_whole = all(char.isascii() for char in letters if char.isalnum())
    if is_whole and 0 < len(name) <= NAME_CHARS:
        return name
    # Two names that lose letters here must not become one.
    suffix = f"-{zlib.crc32(letters.encode(errors='replace')):08x}"
    return (name[: NAME_CHARS - len(suffix)].rstrip("-") or "skill") + suffix
