"""Which signal and which decoy each table has."""

import hashlib

import attrs

SPLITS = {"train": 60, "dev": 20, "test": 100, "shifted": 100}


@attrs.frozen
class Regime:
    """The planted feature, whose lag `{n}` varies by table, and the column that only seems to."""

    signal: str
    decoy: str


@attrs.frozen
class Family:
    """Tables from one kind of source, which share their columns and their regime."""

    source: str
    columns: tuple[str, ...]
    usual: Regime
    shifted: Regime


FAMILIES = (
    Family(
        "a shop",
        ("adverts", "discount", "footfall", "reviews", "stock"),
        Regime("discount * lag(footfall, {n})", "reviews"),
        Regime("reviews / lag(stock, {n})", "discount"),
    ),
    Family(
        "a power grid",
        ("demand", "imports", "outages", "reserve", "wind"),
        Regime("demand - lag(wind, {n})", "imports"),
        Regime("outages * lag(imports, {n})", "demand"),
    ),
    Family(
        "a port",
        ("arrivals", "berths", "crews", "fuel", "tide"),
        Regime("lag(arrivals, {n}) / crews", "tide"),
        Regime("fuel - lag(fuel, {n})", "crews"),
    ),
    Family(
        "a web service",
        ("deploys", "errors", "latency", "queue", "sessions"),
        Regime("queue - lag(queue, {n})", "deploys"),
        Regime("latency + lag(errors, {n})", "queue"),
    ),
)


@attrs.frozen(kw_only=True)
class Recipe:
    """All that is needed to generate one table."""

    id: str
    family: Family
    signal: str
    decoy: str
    seed: int


def recipes(split: str) -> list[Recipe]:
    """A split's tables, with the families in equal shares."""
    made = []
    for index in range(SPLITS[split]):
        digest = hashlib.sha256(f"features {split} {index}".encode()).digest()
        family = FAMILIES[index % len(FAMILIES)]
        regime = family.shifted if split == "shifted" else family.usual
        made.append(
            Recipe(
                id=digest[:8].hex(),
                family=family,
                signal=regime.signal.format(n=1 + digest[8] % 3),
                decoy=regime.decoy,
                seed=int.from_bytes(digest[-4:]),
            )
        )
    return made
