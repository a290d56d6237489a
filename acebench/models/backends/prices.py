"""Dollars for tokens: from the user's prices, or else the list that genai-prices ships."""

import functools
import re
from collections.abc import Callable
from typing import Any

from acebench.models.request import ModelOptions
from acebench.runlog.records import Usage

Price = Callable[[Usage, str | None], float]  # from a call's usage and service tier

# Nobody else has these models' weights, so an unknown host that serves one is a proxy.
_CLOSED = re.compile(r"gpt-\d|o\d|chatgpt-|text-embedding-|claude-|gemini-|grok-[3-9]")


def given_price(options: ModelOptions, *, embedding: bool) -> Price | None:
    """The user's own prices. The cache's tokens cost as much as other input unless priced."""
    fresh = options.embedder_price if embedding else options.input_price
    if fresh is None:
        return None
    read = fresh if embedding or options.cached_price is None else options.cached_price
    written = fresh if embedding or options.cache_write_price is None else options.cache_write_price
    output = 0 if embedding else options.output_price or 0

    def price(usage: Usage, _: str | None) -> float:
        uncached = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        cached = usage.cached_tokens * read + usage.cache_write_tokens * written
        return (uncached * fresh + cached + usage.output_tokens * output) / 1e6

    return price


def provider_at(url: str) -> Any:
    """The list's entry for this host, or None."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, url)
    except LookupError:
        return None


@functools.lru_cache(maxsize=64)
def listed_price(name: str, url: str) -> Price | None:
    """That provider's price. At an unknown host, it is the maker's if nobody can host the model."""
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    provider = provider_at(url)
    bare = name.rpartition("/")[2]  # Gemini's may start with `models/` or `google/`
    if provider is None and not _CLOSED.match(bare):
        return None
    for spelling in (name, bare):
        try:
            provider, model = get_snapshot().find_provider_model(spelling, provider, None, None)
            break
        except LookupError:
            continue
    else:
        return None

    def price(usage: Usage, tier: str | None) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        context = {"service_tier": tier} if tier else None
        return float(model.calc_price(tokens, provider, price_context=context).total_price)

    # The list has entries without figures, and unknown is not free.
    return price if price(Usage(input_tokens=1000, output_tokens=1000), None) else None


def served_price(served: str | None, asked: str, url: str) -> Price | None:
    """A deployment's name or an alias may stand for any model. A new snapshot keeps its price."""
    if not served:
        return listed_price(asked, url)
    is_snapshot = re.fullmatch(rf"{re.escape(asked)}[-@][\d-]{{3,}}", served)
    return listed_price(served, url) or (listed_price(asked, url) if is_snapshot else None)
