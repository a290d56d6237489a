"""The models of an experiment: the one that answers, its embedder, and any that a probe names."""

from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.models.backends import connect, is_remote
from acebench.models.backends.http.endpoint import Endpoint, without_secrets
from acebench.models.backends.prices import given_price, listed_price
from acebench.models.backends.providers import Address, address_of, is_hosted
from acebench.models.request import FREE_OPTIONS, Backend, ModelOptions
from acebench.runlog.config import Component
from acebench.runlog.records import Usage, Via

_MODEL_PRICES = ("input_price", "cached_price", "cache_write_price", "output_price")
_PRICES = {
    "model": "--set model.input_price=USD --set model.output_price=USD",
    "embedder": "--set model.embedder_price=USD",
}


@attrs.frozen(kw_only=True)
class Models:
    """It holds no key: each process that connects reads its own environment."""

    name: str
    options: ModelOptions
    base_url: str | None
    embedder: str | None
    reflectors: frozenset[str]
    need_prices: bool
    settle: bool = False
    addresses: dict[str, Address] = attrs.field()

    @addresses.default
    def _addresses(self) -> dict[str, Address]:
        """By name. A cluster's workers may lack the variables that these follow from."""
        names = [self.name, *filter(None, [self.embedder]), *sorted(self.reflectors)]
        return {name: address_of(name, self.base_url, self.options.api) for name in names}

    @property
    def component(self) -> Component:
        kept = attrs.asdict(self.options, filter=lambda field, _: field.name not in FREE_OPTIONS)
        return Component(name=self.name, options=without_secrets(kept))

    @property
    def host(self) -> str | None:
        """The rest of a URL may hold a key, and a local server's port changes between starts."""
        return Endpoint(self.addresses[self.name], {}).host if is_remote(self.name) else None

    @property
    def repeats_itself(self) -> bool:
        """Hosted models refuse a temperature of 0, ignore it, or vary even so."""
        hosted = is_remote(self.name) and is_hosted(self.name, self.addresses[self.name])
        return self.options.is_greedy and not hosted

    @property
    def vias(self) -> list[Via]:
        probes = [f"probe:{name}" for name in sorted(self.reflectors)]
        return ["model", *(["embedder"] if self.embedder else []), *probes]

    def dollars(self, usage: Usage) -> float | None:
        """What one such call to the main model would cost, if that can be known beforehand."""
        if not is_remote(self.name):
            return 0.0
        url = self.addresses[self.name].url
        price = given_price(self.options, embedding=False) or listed_price(self.name, url)
        return price(usage, None) if price else None

    def backends(self) -> dict[Via, Backend]:
        """Cheap: nothing is loaded or sent until a call needs it."""
        # These describe the main model alone.
        unpriced: dict[str, Any] = dict.fromkeys(_MODEL_PRICES)
        other = attrs.evolve(self.options, extra={}, api=None, **unpriced)
        found = {"model": connect(self.name, self.options, address=self.addresses[self.name])}
        if name := self.embedder:
            found["embedder"] = connect(name, other, address=self.addresses[name], embedding=True)
        for name in sorted(self.reflectors):
            found[f"probe:{name}"] = connect(name, other, address=self.addresses[name])
        for via, backend in found.items():
            if self.need_prices and not backend.priced:
                remedy = (
                    f", or give dollars a million tokens: {_PRICES[via]}" if via in _PRICES else ""
                )
                raise UsageError(
                    f"--max-cost cannot be enforced: the {via} has no known price. "
                    f"Use --max-calls{remedy}."
                )
        return found
