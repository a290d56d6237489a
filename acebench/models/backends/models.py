"""The models of an experiment: the one that answers, its embedder, its judge, and any probe's."""

from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.models.backends import connect, is_remote
from acebench.models.backends.http.endpoint import Endpoint, without_secrets
from acebench.models.backends.prices import given_price, listed_price
from acebench.models.backends.providers import Address, address_of, is_hosted, judges_address
from acebench.models.request import FREE_OPTIONS, Backend, ModelOptions, in_terms_of
from acebench.runlog.config import Component
from acebench.runlog.records import JUDGE, Usage, Via

_MODEL_PRICES = ("input_price", "cached_price", "cache_write_price", "output_price")
_PRICES = {
    "model": "--set model.input_price=USD --set model.output_price=USD",
    JUDGE: "--set judge.input_price=USD --set judge.output_price=USD",
    "embedder": "--set model.embedder_price=USD",
}


@attrs.frozen(kw_only=True)
class ChosenModel:
    """It holds no key: each process that connects reads its own environment.

    Its `address` is settled here, since a cluster's workers may lack the variables behind it.
    """

    name: str
    options: ModelOptions
    address: Address

    @property
    def component(self) -> Component:
        kept = attrs.asdict(self.options, filter=lambda field, _: field.name not in FREE_OPTIONS)
        return Component(name=self.name, options=without_secrets(kept))

    @property
    def host(self) -> str | None:
        """The rest of a URL may hold a key, and a local server's port changes between starts."""
        return Endpoint(self.address, {}).host if is_remote(self.name) else None

    @property
    def repeats_itself(self) -> bool:
        """Hosted models refuse a temperature of 0, ignore it, or vary even so."""
        hosted = is_remote(self.name) and is_hosted(self.name, self.address)
        return self.options.is_greedy and not hosted

    def dollars(self, usage: Usage) -> float | None:
        """What one such chat request would cost, if that can be known beforehand."""
        if not is_remote(self.name):
            return 0.0
        price = given_price(self.options, embedding=False)
        price = price or listed_price(self.name, self.address.url)
        return price(usage, None) if price else None


def choose_model(name: str, options: ModelOptions, base_url: str | None) -> ChosenModel:
    return ChosenModel(name=name, options=options, address=address_of(name, base_url, options.api))


def choose_judge(
    name: str, options: ModelOptions, own_url: str | None, model: ChosenModel, base_url: str | None
) -> ChosenModel:
    """`base_url` is the run's, which serves unless the judge has a server of its own."""
    address = judges_address(name, own_url, options.api, model.address, base_url)
    return ChosenModel(name=name, options=options, address=address)


def without_its_own(options: ModelOptions) -> ModelOptions:
    """For another model: without what describes the main one alone."""
    unpriced: dict[str, Any] = dict.fromkeys(_MODEL_PRICES)
    return attrs.evolve(options, extra={}, api=None, **unpriced)


@attrs.frozen(kw_only=True)
class Models:
    by_via: dict[Via, ChosenModel]
    need_prices: bool = False
    settle: bool = False

    @property
    def main(self) -> ChosenModel:
        return self.by_via["model"]

    def backends(self) -> dict[Via, Backend]:
        """Cheap: nothing is loaded or sent until a call needs it."""
        backends: dict[Via, Backend] = {}
        for via, model in self.by_via.items():
            if via == JUDGE and model == self.main:  # or a local model would be loaded twice
                backends[via] = backends["model"]
                continue
            try:
                backends[via] = connect(
                    model.name, model.options, address=model.address, embedding=via == "embedder"
                )
            except UsageError as error:
                raise in_terms_of(via, error) from None
            if self.need_prices and not backends[via].priced:
                remedy = (
                    f", or give dollars a million tokens: {_PRICES[via]}" if via in _PRICES else ""
                )
                raise UsageError(
                    f"--max-cost cannot be enforced: the {via} has no known price. "
                    f"Use --max-calls{remedy}."
                )
        return backends
