"""The models of an experiment: the one that answers, its embedder, and any that a probe names."""

import attrs

from acebench.errors import UsageError
from acebench.models.backends import connect, is_remote
from acebench.models.backends.openai.endpoint import Endpoint, without_secrets
from acebench.models.backends.openai.prices import given_price, listed_price
from acebench.models.request import FREE_OPTIONS, Backend, ModelOptions
from acebench.runlog.config import Component
from acebench.runlog.records import Usage, Via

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

    @property
    def component(self) -> Component:
        kept = attrs.asdict(self.options, filter=lambda field, _: field.name not in FREE_OPTIONS)
        return Component(name=self.name, options=without_secrets(kept))

    @property
    def host(self) -> str | None:
        """The rest of a URL may hold a key, and a local server's port changes between starts."""
        return Endpoint(self.base_url, {}).host if is_remote(self.name) else None

    def dollars(self, usage: Usage) -> float | None:
        """What one such call to the main model would cost, if that can be known beforehand."""
        if self.host is None:
            return 0.0
        url = Endpoint(self.base_url, {}).url
        price = given_price(self.options, embedding=False) or listed_price(self.name, url)
        return price(usage, 0, None) if price else None

    def backends(self) -> dict[Via, Backend]:
        """Cheap: nothing is loaded or sent until a call needs it."""
        url = self.base_url
        found: dict[Via, Backend] = {"model": connect(self.name, self.options, base_url=url)}
        # These describe the main model alone.
        other = attrs.evolve(
            self.options, extra={}, input_price=None, cached_price=None, output_price=None
        )
        if self.embedder:
            found["embedder"] = connect(self.embedder, other, base_url=url, embedding=True)
        for name in sorted(self.reflectors):
            found[f"probe:{name}"] = connect(name, other, base_url=url)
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
