"""A sentence-transformers embedder in this process: BERT, RoBERTa or MPNet, run in numpy.

The reference library needs torch, which is several gigabytes on Linux, for a 90 MB model.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acebench.errors import UsageError
from acebench.models.backends.local.weights import Weights, reason
from acebench.models.request import Request, pack
from acebench.runlog.records import Reply, Usage

Array = NDArray[Any]

_FILES = ("*.json", "model.safetensors")
_FAMILIES = ("bert", "mpnet", "roberta", "xlm-roberta")
_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean_tokens": lambda states: states.mean(axis=0),
    "cls_token": lambda states: states[0],
    "max_tokens": lambda states: states.max(axis=0),
}
# MPNet's names for its attention weights, and BERT's.
_RENAMED = {
    "attention.attn.q.": "attention.self.query.",
    "attention.attn.k.": "attention.self.key.",
    "attention.attn.v.": "attention.self.value.",
    "attention.attn.o.": "attention.output.dense.",
    "attention.LayerNorm.": "attention.output.LayerNorm.",
}


class Encoder:
    """Each text is encoded alone, so its vector does not depend on the rest of the batch."""

    priced = True
    serial = True
    is_remote = False

    def __init__(self, name: str) -> None:
        self._weights = Weights(name)

    def prepare(self) -> None:
        folder, self._served = self._weights.fetch(_FILES)
        try:
            self._read_settings(folder)
            self._load_arrays(folder)
            self._load_tokenizer(folder)
            self._embed("")
        except Exception as error:  # the tokenizer and the weight reader raise their own kinds
            raise UsageError(
                f"local:{self._weights.name} could not be loaded as an embedder: {reason(error)}. "
                "To use another kind, start a server and pass --embedder NAME."
            ) from None

    def send(self, request: Request) -> Reply:
        vectors, counts = zip(*map(self._embed, request.texts), strict=True)
        usage = Usage(input_tokens=sum(counts))
        return Reply(text=pack(vectors), served=self._served, usage=usage, dollars=0.0)

    def _read_settings(self, folder: Path) -> None:
        """Refuse whatever the reference library would compute differently."""
        config = self._config = _read(folder / "config.json")
        if config.get("model_type") not in _FAMILIES:
            raise ValueError(f"its type is {config.get('model_type')}, not {', '.join(_FAMILIES)}")
        for key, usual in (("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
            if config.get(key, usual) != usual:
                raise ValueError(f"its {key} is {config[key]}, not {usual}")
        modules = {m["type"].rpartition(".")[2]: m["path"] for m in _read(folder / "modules.json")}
        if others := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
            raise ValueError(f"it has a {min(others)} module")
        self._normalise = "Normalize" in modules
        pooling = _read(folder / modules.get("Pooling", "1_Pooling") / "config.json")
        modes = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if on is True]
        modes = [mode for mode in modes if mode != "include_prompt"]
        modes = modes or [pooling.get("pooling_mode", "mean")]  # the newer form names just one
        known = [
            pool for name, pool in _POOLINGS.items() if modes in ([name], [name.split("_")[0]])
        ]
        if not known:
            raise ValueError(f"its pooling is {modes}, not mean, cls or max")
        self._pool = known[0]
        # Outside BERT, positions are counted from just after the padding token's.
        self._first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1

    def _load_arrays(self, folder: Path) -> None:
        from safetensors.numpy import load_file

        self._arrays: dict[str, Array] = {}
        for name, array in load_file(folder / "model.safetensors").items():
            for old, new in _RENAMED.items():
                name = name.replace(old, new)
            name = name.replace(".gamma", ".weight").replace(".beta", ".bias")
            prefix = self._config["model_type"].removeprefix("xlm-") + "."
            self._arrays[name.removeprefix(prefix)] = array.astype(np.float32, copy=False)

    def _load_tokenizer(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        settings = _read(folder / "sentence_bert_config.json")
        self._lower = settings.get("do_lower_case", False)
        longest = _read(folder / "tokenizer_config.json").get("model_max_length", math.inf)
        limit = settings.get("max_seq_length") or longest
        limit = min(limit, self._config["max_position_embeddings"] - self._first)
        # tokenizers 0.x, which transformers needs, and 1.x share the file format but no setters.
        cut = {
            "max_length": int(limit),
            "strategy": "LongestFirst",
            "direction": "Right",
            "stride": 0,
        }
        description = _read(folder / "tokenizer.json") | {"padding": None, "truncation": cut}
        tokenizer: Any = Tokenizer.from_str(json.dumps(description))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def _embed(self, text: str) -> tuple[list[float], int]:
        ids = self._tokenizer.encode(text.lower() if self._lower else text).ids
        vector = self._pool(self._states(ids))
        if self._normalise:
            vector = vector / max(np.linalg.norm(vector), 1e-12)
        return vector.tolist(), len(ids)

    def _states(self, ids: list[int]) -> Array:
        arrays, count, heads = self._arrays, len(ids), self._config["num_attention_heads"]
        states = arrays["embeddings.word_embeddings.weight"][ids]
        states += arrays["embeddings.position_embeddings.weight"][self._first :][:count]
        bias: Array | float = 0.0
        if self._config["model_type"] == "mpnet":
            table = arrays["encoder.relative_attention_bias.weight"]
            bias = table[_distance_buckets(count)].transpose(2, 0, 1)
        else:
            states += arrays["embeddings.token_type_embeddings.weight"][0]
        states = self._norm(states, "embeddings")
        for layer in range(self._config["num_hidden_layers"]):
            at = f"encoder.layer.{layer}"
            query, key, value = (
                self._dense(states, f"{at}.attention.self.{part}")
                .reshape(count, heads, -1)
                .transpose(1, 0, 2)
                for part in ("query", "key", "value")
            )
            scores = query @ key.transpose(0, 2, 1) / math.sqrt(query.shape[-1]) + bias
            shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
            mixed = (shares @ value / shares.sum(axis=-1, keepdims=True)).transpose(1, 0, 2)
            states = states + self._dense(mixed.reshape(count, -1), f"{at}.attention.output.dense")
            states = self._norm(states, f"{at}.attention.output")
            inner = _gelu(self._dense(states, f"{at}.intermediate.dense"))
            states = self._norm(states + self._dense(inner, f"{at}.output.dense"), f"{at}.output")
        return states

    def _dense(self, states: Array, name: str) -> Array:
        weight, bias = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
        return np.asarray(states @ weight.T + bias)

    def _norm(self, states: Array, name: str) -> Array:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        scale, shift = (self._arrays[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray((states - states.mean(axis=-1, keepdims=True)) / spread * scale + shift)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _gelu(x: Array) -> Array:
    """numpy has no erf, so this is Abramowitz and Stegun's 7.1.26, good to 1.5e-7."""
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * np.abs(x))
    series = np.zeros_like(x)
    for coefficient in (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series = (series + coefficient) * t
    return np.asarray((x + np.abs(x) * (1 - series * np.exp(-x * x / 2))) / 2)


def _distance_buckets(count: int) -> Array:
    """MPNet's 16 buckets a direction: one a distance up to 8, then logarithmic up to 128."""
    ahead = np.arange(count) - np.arange(count)[:, None]
    distance = np.abs(ahead)
    far = 8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int)
    return np.asarray(16 * (ahead > 0) + np.where(distance < 8, distance, np.minimum(far, 15)))
