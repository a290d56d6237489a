"""A chat model in this process, through mistralrs."""

import json
import os
from pathlib import Path

from acebench.errors import UsageError
from acebench.models.backend import ModelOptions, Reply, Request, Usage
from acebench.models.replies import answer_of

# Small models often never stop by themselves, and a CPU makes only a few tokens a second.
MAX_TOKENS = 512


class Local:
    """A Hugging Face id or a folder of safetensors weights."""

    priced = True
    serial = True

    def __init__(self, name: str, options: ModelOptions) -> None:
        self.name, self.options = name, options

    def prepare(self) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("RUST_LOG", "off")
        import mistralrs
        from huggingface_hub import snapshot_download

        folder = self.name
        if not Path(folder).is_dir():
            folder = snapshot_download(
                folder, allow_patterns=["*.json", "*.safetensors", "*.jinja"], ignore_patterns="*/*"
            )
        self.runner = mistralrs.Runner(which=mistralrs.Which.Plain(model_id=folder))

    def send(self, request: Request) -> Reply:
        import mistralrs

        heat = self.options.temperature if request.temperature is None else request.temperature
        chat = mistralrs.ChatCompletionRequest(
            model="default",
            messages=[dict(message) for message in request.messages],
            temperature=heat,
            max_tokens=request.max_tokens or self.options.max_tokens or MAX_TOKENS,
            grammar=None if request.schema is None else json.dumps(request.schema),
            grammar_type=None if request.schema is None else "json_schema",
        )
        try:
            response = self.runner.send_chat_completion_request(chat)
        except ValueError as error:
            if "length" in str(error):
                return Reply(failure="overflow", usage=Usage(input_tokens=0), dollars=0.0)
            raise UsageError(f"local:{self.name} failed: {error}") from None
        choice, used = response.choices[0], response.usage
        return answer_of(
            Reply(
                text=choice.message.content or "",
                cut_off=choice.finish_reason == "length",
                served=self.name,
                usage=Usage(input_tokens=used.prompt_tokens, output_tokens=used.completion_tokens),
                dollars=0.0,
            )
        )
