"""How alike texts are: by embeddings where the run has an embedder, and by spelling otherwise.

A caller keeps `embed`'s string beside each text and passes both. Spelling decides unless every text
has a vector of the query's length.
"""

import base64
import functools
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import acebench
from acebench_methods import prompting

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BITS = 16
_LEAST_CHARS = 100


def embed(texts: Sequence[str], model: acebench.Model) -> list[str]:
    """One compact vector a text, to keep in a state. Without an embedder, "" and no call.

    Texts that are too long for the embedder are shortened. Those that it refuses even so get "".
    """
    while texts and model.can_embed:
        try:
            return [_pack(vector) for vector in model.embed(texts, role="embedder")]
        except acebench.Failure as failure:
            chars = max(map(len, texts)) // 2
            if failure.kind != "overflow" or chars < _LEAST_CHARS:
                break
            texts = [prompting.clip(text, chars) for text in texts]
    return [""] * len(texts)


def cosines(vector: str, vectors: Sequence[str]) -> list[float]:
    """Of one of `embed`'s vectors with each of some others, which have its length."""
    return _rounded(_by_embedding(vector, vectors))


def nearest(
    text: str, others: Sequence[str], k: int, vector: str = "", vectors: Sequence[str] = ()
) -> list[int]:
    """The places of the `k` most similar of `others`, best first. Later ones win ties.

    Spelling that most of `others` share, such as a common preamble, counts for little.
    """
    if not others:
        return []
    if vector and vectors and all(len(other) == len(vector) for other in vectors):
        scores = cosines(vector, vectors)
    else:
        scores = _rounded(_by_spelling(text, others))
    return sorted(range(len(scores)), key=scores.__getitem__)[::-1][:k]


def _rounded(scores: "NDArray[Any]") -> list[float]:
    """So that a processor's last digit does not reorder ties when a run is replayed."""
    return scores.round(9).tolist()  # type: ignore[no-any-return]


def _by_embedding(vector: str, vectors: Sequence[str]) -> "NDArray[Any]":
    import numpy as np

    packed = b"".join(map(base64.b64decode, [vector, *vectors]))
    rows = np.frombuffer(packed, np.int8).reshape(len(vectors) + 1, -1).astype(float)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1)
    return np.asarray(np.einsum("ij,j->i", rows[1:], rows[0]) / (lengths[1:] * lengths[0]))


def _by_spelling(text: str, others: Sequence[str]) -> "NDArray[Any]":
    import numpy as np

    query, each = _grams(text), [_grams(other) for other in others]
    grams = np.concatenate(each, dtype=np.intp)
    sizes = np.fromiter(map(len, each), np.intp)
    starts = sizes.cumsum() - sizes
    by_count = np.log((len(others) + 1) / (np.arange(len(others) + 1) + 0.5)) ** 2
    weights = by_count[np.bincount(grams, minlength=1 << _BITS)]
    shared = np.zeros(1 << _BITS)
    shared[query] = weights[query]
    lengths = np.sqrt(np.add.reduceat(weights[grams], starts) * weights[query].sum())
    return np.asarray(np.add.reduceat(shared[grams], starts) / lengths)


@functools.lru_cache(maxsize=1 << 14)
def _grams(text: str) -> "NDArray[Any]":
    """Hashes of each run of four UTF-8 bytes, which suits scripts with and without spaces."""
    import numpy as np

    words = unicodedata.normalize("NFKC", text).casefold().split()
    data = f" {' '.join(words)} ".encode(errors="replace").ljust(4)
    runs = np.ndarray(len(data) - 3, "<u4", data, strides=(1,))
    return np.unique((runs * np.uint32(0x9E3779B1) >> (32 - _BITS)).astype(np.uint16))


def _pack(vector: Sequence[float]) -> str:
    """A byte a dimension: a cosine needs only the direction."""
    largest = max(map(abs, vector), default=0) or 1
    return base64.b64encode(bytes(round(127 * x / largest) & 0xFF for x in vector)).decode()
