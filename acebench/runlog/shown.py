"""What an attempt was given by its method, and how a journal stores that."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from acebench.canonical import converter, digest, dumps
from acebench.contracts import Context


@attrs.frozen
class Shown:
    """A context, with the method's `tools` in OpenAI's shape.

    Each file is a text of its own, which the context names by its digest. So a file is stored
    once, however many contexts hold it.
    """

    context: Context
    tools: tuple[dict[str, Any], ...] = ()

    @classmethod
    def read(cls, body: str, files: Mapping[str, str]) -> "Shown":
        """`files` has the stored texts by digest."""
        fields = json.loads(body)
        tools = tuple(fields.pop("tools", ()))
        named = fields.get("files", {})
        fields["files"] = {path: json.loads(files[name]) for path, name in named.items()}
        return cls(converter.structure(fields, Context), tools)

    def stored(self) -> tuple[str, dict[str, str]]:
        """Its own JSON, and that of its files by digest."""
        if not self.context.files and not self.tools:
            return dumps(self.context), {}
        bodies = {path: dumps(text) for path, text in self.context.files.items()}
        names = {path: digest(body) for path, body in bodies.items()}
        fields = converter.unstructure(attrs.evolve(self.context, files=names))
        if self.tools:
            fields["tools"] = self.tools
        return dumps(fields), {names[path]: body for path, body in bodies.items()}

    def parts(self) -> Iterator[str]:
        """Every text in it."""
        yield self.context.text
        for example in self.context.examples:
            yield example.input
            for step in example.trajectory:
                yield str(step.action)
                yield step.observation
            if not example.trajectory:
                yield example.answer
        for path, text in self.context.files.items():
            yield path
            yield text
        yield from map(dumps, self.tools)

    @property
    def chars(self) -> int:
        return sum(map(len, self.parts()))

    def __str__(self) -> str:
        files = [f"File {path}:\n{text.rstrip()}" for path, text in self.context.files.items()]
        functions = [tool["function"] for tool in self.tools]
        tools = [f"Tool {tool['name']}: {tool.get('description', '')}" for tool in functions]
        return "\n\n".join(filter(None, [str(self.context), *files, *tools]))
