"""Dollars for tokens: from the user's prices, or else the list that genai-prices ships."""

from collections.abc import Callable

from acebench.models.request import ModelOptions
from acebench.runlog.records import Usage

# The dollars for a call's usage, given the input tokens written to a cache, and its service tier.
Price = Callable[[Usage, int, str | None], float]


def given_price(options: ModelOptions, *, embedding: bool) -> Price | None:
    """The user's own prices. Cached tokens cost as much as other input unless they are priced."""
    if embedding:
        fresh, cached, output = options.embedder_price, None, 0.0
    else:
        fresh, cached, output = options.input_price, options.cached_price, options.output_price or 0
    if fresh is None:
        return None
    discount = 0 if cached is None else fresh - cached
    return lambda usage, *_: (
        (usage.input_tokens * fresh - usage.cached_tokens * discount + usage.output_tokens * output)
        / 1e6
    )


def listed_price(name: str, url: str) -> Price | None:
    """The provider's list price. An unknown host is taken to be a proxy for the model's maker."""
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    try:
        provider = snapshot.find_provider(None, None, url)
    except LookupError:
        provider = None
    try:
        provider, model = snapshot.find_provider_model(name, provider, None, None)
    except LookupError:
        return None

    def price(usage: Usage, written: int, tier: str | None) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=min(written, usage.input_tokens - usage.cached_tokens),
            output_tokens=usage.output_tokens,
        )
        context = {"service_tier": tier} if tier else None
        return float(model.calc_price(tokens, provider, price_context=context).total_price)

    # The list has entries without figures, and unknown is not free.
    return price if price(Usage(input_tokens=1000, output_tokens=1000), 0, None) else None
