"""The messages that open an attempt, from a prompt file in AppWorld's format."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs

import acebench
from acebench_agents.interactive import GUIDANCE, Writer, after_examples

if TYPE_CHECKING:
    import jinja2

ROLE = re.compile(r"^(SYSTEM|USER|ASSISTANT):[ \t]*\n", re.MULTILINE)
TASK_VARIABLES = {"input_str", "instruction"}
VARIABLES = {*TASK_VARIABLES, "main_user", "supervisor", "app_descriptions", "playbook"}


def task_variables(task: acebench.Task) -> dict[str, Any]:
    """A task has no metadata, so read back the lines that the `appworld` dataset ends it with."""
    request, marker, supervisor = task.input.rpartition("\n\nSupervisor: ")
    _, listed, apps = task.instructions.rpartition("\n\nApps: ")
    if not (marker and listed):
        return dict.fromkeys(TASK_VARIABLES, task.input)
    return {
        **dict.fromkeys(TASK_VARIABLES, request),
        **dict.fromkeys(("main_user", "supervisor"), json.loads(supervisor)),
        "app_descriptions": json.dumps(json.loads(apps), indent=1),
    }


@attrs.frozen
class Template:
    """A Jinja prompt, split into messages before it is filled in, so no value can start one."""

    path: Path
    parts: list[tuple[Any, "jinja2.Template"]]
    variables: set[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raise `UsageError` for a file that could not open any attempt."""
        import jinja2.meta
        import jinja2.sandbox

        jinja = jinja2.sandbox.SandboxedEnvironment(undefined=jinja2.StrictUndefined)
        try:
            text = path.read_text("utf-8-sig")
            variables = jinja2.meta.find_undeclared_variables(jinja.parse(text))
            before, *rest = ROLE.split(text)
            parts = [
                (role.lower(), jinja.from_string(body))
                for role, body in [("USER", before), *zip(rest[::2], rest[1::2], strict=True)]
                if body.strip()
            ]
        except (OSError, UnicodeError, jinja2.TemplateError) as error:
            raise acebench.UsageError(
                f"agent.prompt: cannot read {path} as a UTF-8 Jinja template: {error}"
            ) from None
        if unknown := variables - VARIABLES:
            raise acebench.UsageError(
                f"agent.prompt: {path} uses {', '.join(sorted(unknown))}, which an agent is not "
                f"given. It may use {', '.join(sorted(VARIABLES))}."
            )
        if not variables & TASK_VARIABLES:
            raise acebench.UsageError(
                f"agent.prompt: {path} never shows the task. Put {{{{ input_str }}}} in it."
            )
        return cls(path, parts, variables)

    def opening(
        self, task: acebench.Task, context: acebench.Context, write: Writer
    ) -> list[acebench.Message]:
        """The file's messages. The context fills `playbook`, or else goes first."""
        import jinja2

        values = {**task_variables(task), "playbook": context.text}
        try:
            messages: list[acebench.Message] = [
                {"role": role, "content": body.render(values).strip()} for role, body in self.parts
            ]
        except jinja2.TemplateError as error:
            raise acebench.UsageError(
                f"agent.prompt: cannot fill in {self.path}: {error}. Only the appworld dataset "
                "gives app_descriptions and main_user (first_name, last_name, email, phone_number)."
            ) from None
        system = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
        if context.text and "playbook" not in self.variables:
            system.append(GUIDANCE + context.text)
        first: acebench.Message = {"role": "system", "content": "\n\n".join(system)}
        return [*([first] if system else []), *after_examples(context.examples, write, messages)]
