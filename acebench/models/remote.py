"""Any OpenAI-compatible endpoint."""

from typing import Any

from acebench.errors import UsageError
from acebench.models.backend import ModelOptions, Reply, Request, Transient, Usage, pack
from acebench.models.replies import answer_of


class Remote:
    serial = False
    priced = False

    def __init__(self, name: str, options: ModelOptions, *, url: str, key: str) -> None:
        self.name, self.options, self.url, self.key = name, options, url, key

    def prepare(self) -> None:
        import openai

        self.client = openai.OpenAI(base_url=self.url, api_key=self.key or "none", max_retries=0)

    def send(self, request: Request) -> Reply:
        import openai

        body: dict[str, Any] = {"model": self.name, "messages": request.messages}
        path = "/chat/completions"
        if request.texts:
            path, body = "/embeddings", {"model": self.name, "input": request.texts}
        try:
            data: Any = self.client.post(path, body=body, cast_to=object)
        except openai.APIStatusError as error:
            if error.status_code == 429 or error.status_code >= 500:
                raise Transient(f"HTTP {error.status_code}") from None
            raise UsageError(f"HTTP {error.status_code}") from None
        except openai.APIError as error:
            raise Transient(str(error), billed=True) from None
        used = data.get("usage")
        usage = used and Usage(
            input_tokens=used["prompt_tokens"], output_tokens=used.get("completion_tokens", 0)
        )
        if request.texts:
            return Reply(text=pack(row["embedding"] for row in data["data"]), usage=usage)
        text = data["choices"][0]["message"]["content"] or ""
        return answer_of(Reply(text=text, served=data.get("model"), usage=usage))
