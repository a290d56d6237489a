"""The house rules: the usual ones, or others drawn from a seed."""

import functools
import random

import attrs

TOPICS = ("billing", "delivery", "login", "fault")

_AMOUNTS = range(5, 2000)
_THRESHOLDS = range(200, 1801, 50)
_DESK_NAMES = "acacia alder aspen beech birch cypress elm hazel hemlock hickory juniper larch"
_DESK_NAMES += " laurel linden magnolia poplar redwood rowan spruce sycamore teak walnut yew"
# By topic and list of words in the wording files: what those words have in common.
_CONDITIONS = {
    "delivery": {
        "european_cities": "the city is in Europe",
        "asian_cities": "the city is in Asia",
        "african_cities": "the city is in Africa",
        "canadian_cities": "the city is in Canada",
    },
    "login": {
        "business_accounts": "the account belongs to a business",
        "sports_accounts": "the account belongs to a sports club",
        "religious_accounts": "the account belongs to a religious body",
        "government_accounts": "the account belongs to a government",
    },
    "fault": {
        "battery_products": "the product has a battery",
        "musical_products": "the product is a musical instrument",
        "kitchen_products": "the product is for cooking",
        "garden_products": "the product is a garden tool",
    },
}
_PLAIN_WORDS = {"delivery": "cities", "login": "accounts", "fault": "products"}


@attrs.frozen
class Rule:
    """A topic's desk, and the other desk that takes its tickets under a `condition`.

    `usual` and `exceptional` are what those tickets mention: amounts, or names of lists of words.
    """

    desk: str
    other_desk: str
    condition: str
    usual: range | tuple[str, ...]
    exceptional: range | tuple[str, ...]

    def desk_for(self, *, exception: bool) -> str:
        return self.other_desk if exception else self.desk


@functools.lru_cache(16)  # every score asks for them
def rules_for(seed: int | None) -> dict[str, Rule]:
    """By topic. Each exception borrows another topic's desk."""
    if seed is None:
        return _usual_rules()
    rng = random.Random(f"helpdesk rules {seed}")
    desks = rng.sample(_DESK_NAMES.split(), len(TOPICS))
    rules = {}
    for topic, desk in zip(TOPICS, desks, strict=True):
        other = rng.choice([each for each in desks if each != desk])
        if topic == "billing":
            threshold, large = rng.choice(_THRESHOLDS), rng.random() < 0.5
            rules[topic] = _by_amount(desk, other, threshold, large=large)
        else:
            conditions = _CONDITIONS[topic]
            kind = rng.choice(list(conditions))
            usual = (_PLAIN_WORDS[topic], *(each for each in conditions if each != kind))
            rules[topic] = Rule(desk, other, conditions[kind], usual, (kind,))
    return rules


def _usual_rules() -> dict[str, Rule]:
    abroad = "the city is outside the United States"
    business = _CONDITIONS["login"]["business_accounts"]
    battery = _CONDITIONS["fault"]["battery_products"]
    return {
        "billing": _by_amount("maple", "cedar", 500, large=True),
        "delivery": Rule("cedar", "willow", abroad, ("cities",), ("foreign_cities",)),
        "login": Rule("willow", "oak", business, ("accounts",), ("business_accounts",)),
        "fault": Rule("oak", "maple", battery, ("products",), ("battery_products",)),
    }


def _by_amount(desk: str, other: str, threshold: int, *, large: bool) -> Rule:
    below, rest = range(_AMOUNTS.start, threshold), range(threshold, _AMOUNTS.stop)
    if large:
        return Rule(desk, other, f"the amount is ${threshold} or more", below, rest)
    return Rule(desk, other, f"the amount is under ${threshold}", rest, below)
