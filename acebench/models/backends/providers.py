"""Which server answers for a model, in which format, and with whose key."""

import os
import re
from urllib.parse import urlsplit

import attrs

from acebench.models.backends.prices import provider_at
from acebench.models.request import Api, ModelOptions


@attrs.frozen(kw_only=True)
class Provider:
    """`models` and `keys` are patterns for the names of its models, and for its keys.

    Its official client reads `url_variable`, to which `path` is added.
    """

    url: str
    key_variables: tuple[str, ...]
    keys: str
    models: str = "(?!)"
    url_variable: str = ""
    path: str = ""

    @property
    def host(self) -> str | None:
        return urlsplit(self.url).hostname

    @property
    def key_variable(self) -> str | None:
        """The first of its variables that is set."""
        return next((name for name in self.key_variables if _variable(name)), None)


OPENAI = Provider(
    url="https://api.openai.com/v1",
    key_variables=("OPENAI_API_KEY",),
    keys=r"sk-(proj|svcacct|admin)-|sk-\w+T3BlbkFJ",
    models=r"(gpt-\d|o\d|chatgpt-|text-embedding-(3|ada))",
    url_variable="OPENAI_BASE_URL",
)
ANTHROPIC = Provider(
    url="https://api.anthropic.com/v1",
    key_variables=("ANTHROPIC_API_KEY",),
    keys=r"sk-ant-",
    models=r"claude-",
    url_variable="ANTHROPIC_BASE_URL",
)
GEMINI = Provider(
    url="https://generativelanguage.googleapis.com/v1beta/openai",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    keys=r"AIza|AQ\.",
    models=r"(models/)?gemini-",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    path="/v1beta/openai",
)
DEEPSEEK = Provider(
    url="https://api.deepseek.com/v1",
    key_variables=("DEEPSEEK_API_KEY",),
    keys=r"sk-[0-9a-f]{32}$",
    models=r"deepseek-(?!r1|coder)[^/:]+$",  # the others are the names of open weights
)
OPENROUTER = Provider(
    url="https://openrouter.ai/api/v1", key_variables=("OPENROUTER_API_KEY",), keys=r"sk-or-"
)
PROVIDERS = (OPENAI, ANTHROPIC, GEMINI, DEEPSEEK, OPENROUTER)

_JUDGES_KEY = "JUDGE_API_KEY"
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0")
_PRIVATE = re.compile(r"(10|192\.168|172\.(1[6-9]|2\d|3[01]))\.[\d.]+|[^.]+|.*\.(local|internal)")
_REASONS = re.compile(r"gpt-([5-9]|\d\d)(?!.*(search|audio))|o\d")
# Their makers warn that these loop without end if they are not sampled, and name this temperature.
_NEVER_GREEDY = {r"qwen-?3|qwq|deepseek-r1": 0.6, r"gemini-([3-9]|\d\d)": 1.0}
_THINKS = re.compile(
    r"gpt-(5(?!\.[1-4])|[6-9]|oss)|\bo\d|claude-[a-z]+-[5-9]|gemini-(2\.5|[3-9])|qwen-?3|qwq"
    r"|deepseek-(?!chat|v3)"
)
_ONLY_IN_CHAT = {"seed", "stop", "logit_bias", "logprobs", "response_format", "prediction"}


@attrs.frozen(kw_only=True)
class Address:
    """A model's server. It holds no key: each process that connects reads its own environment.

    `provider` is None for a proxy, a server of the user's own, or a host that we do not know.
    """

    url: str
    provider: Provider | None = None
    own_variable: str | None = None

    @property
    def host(self) -> str:
        try:
            return urlsplit(self.url).hostname or ""
        except ValueError:
            return ""

    @property
    def is_private(self) -> bool:
        return bool(_LOOPBACK.fullmatch(self.host) or _PRIVATE.fullmatch(self.host))

    @property
    def is_a_makers_host(self) -> bool:
        """Whether it is a maker's own, and so neither a proxy nor a router."""
        return self.provider not in (None, OPENROUTER) and self.provider.host == self.host

    @property
    def key_variable(self) -> str:
        """Where its key is, or else where to put one."""
        if self.own_variable:
            return self.own_variable
        provider = self.provider or OPENAI
        if provider.key_variable is None and _issuer(_variable("OPENAI_API_KEY")) == provider:
            return "OPENAI_API_KEY"
        return provider.key_variable or provider.key_variables[0]

    @property
    def key(self) -> str:
        """A key that shows who issued it goes to no other provider."""
        key = _variable(self.key_variable)
        issuer = _issuer(key)
        if issuer is None or issuer.host == self.host:
            return key
        if any(provider.host == self.host for provider in PROVIDERS):
            return ""
        # DeepSeek's keys have no mark of their own, and any other host may be a proxy.
        return "" if issuer != DEEPSEEK and _is_a_provider(self.url) else key


def address_of(name: str, base_url: str | None, api: Api | None = None) -> Address:
    maker = maker_of(name)
    has_makers_key = maker not in (None, OPENAI) and maker.key_variable is not None
    if base_url is None and maker and has_makers_key and (own := _variable(maker.url_variable)):
        return Address(url=own.rstrip("/") + maker.path, provider=maker)
    url = (base_url or _variable("OPENAI_BASE_URL")).strip()
    address = Address(url=url)
    provider = next((known for known in PROVIDERS if known.host == address.host), None)
    is_anothers = provider not in (None, OPENROUTER) and maker not in (None, provider)
    if not url or (base_url is None and is_anothers):
        return Address(url=(maker or OPENAI).url, provider=maker or OPENAI)
    if provider is None and has_makers_key and not _is_a_provider(url):
        general = _variable("OPENAI_API_KEY")
        has_no_other_key = not general or _issuer(general) == OPENAI
        is_its_proxy = _LOOPBACK.fullmatch(address.host) and has_no_other_key
        if is_its_proxy or (api == "anthropic" and maker == ANTHROPIC):
            provider = maker
    return Address(url=url, provider=provider)


def judges_address(
    name: str, own_url: str | None, api: Api | None, model: Address, base_url: str | None
) -> Address:
    """A key that is meant for the model's server does not go to another for the judge."""
    address = address_of(name, own_url or _variable("JUDGE_BASE_URL") or base_url, api)
    is_elsewhere = address.host != model.host and address.key_variable == model.key_variable
    is_its_issuer = address.provider and _issuer(address.key) == address.provider
    if _variable(_JUDGES_KEY) or (is_elsewhere and not is_its_issuer):
        return attrs.evolve(address, own_variable=_JUDGES_KEY)
    return address


def maker_of(name: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if re.match(provider.models, name)), None)


def is_hosted(name: str, address: Address) -> bool:
    """Whether a provider runs the model, perhaps behind a proxy, and not the user."""
    return not address.is_private or maker_of(name.rpartition("/")[2]) is not None


def default_temperature(name: str) -> float:
    advised = (t for pattern, t in _NEVER_GREEDY.items() if re.search(pattern, name.lower()))
    return next(advised, 0.0)


def thinks_unasked(name: str) -> bool:
    return bool(_THINKS.search(name.lower()))


def api_for(name: str, address: Address, options: ModelOptions) -> Api:
    """Only Anthropic's own format has its cache, and only Responses has tools with reasoning."""
    if options.api is not None:
        return options.api
    if address.provider == ANTHROPIC:
        return "anthropic"
    reasons = address.provider == OPENAI and _REASONS.match(name)
    return "responses" if reasons and not options.extra.keys() & _ONLY_IN_CHAT else "chat"


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _issuer(key: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if re.match(provider.keys, key)), None)


def _is_a_provider(url: str) -> bool:
    return not Address(url=url).is_private and provider_at(url) is not None
