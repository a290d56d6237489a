"""BFCL's tasks, read from its wheel. Installing that would bring torch and an old numpy."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

import acebench

NAME = "bfcl_eval-2026.3.23-py3-none-any.whl"
FILES = acebench.PinnedFiles(
    name="bfcl",
    address="https://files.pythonhosted.org/packages/ba/41/"
    "ed458527c770c50225b60bae3b0c3444b26804ee455fa2d8f187018d2cb2",
    checksums={NAME: "3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a"},
)
# By the class of a simulated API, the file that describes its tools.
DOMAINS = {
    "GorillaFileSystem": "gorilla_file_system",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}
APIS = DOMAINS | {
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TicketAPI": "ticket_api",
    "TwitterAPI": "posting_api",
}

_TASKS = "BFCL_v4_multi_turn_base.json"
_JSON_TYPES = {"dict": "object", "float": "number"}


@attrs.frozen(kw_only=True)
class Entry:
    """A task. `requests` are the user's, and `gold` has the calls that answer each.

    `scenario` is what BFCL's code needs to know of it. `tools` are in OpenAI's shape.
    """

    id: str
    domain: str
    requests: list[str]
    tools: list[dict[str, Any]]
    scenario: dict[str, Any]
    gold: list[list[str]]


def read_entries(wheel: Path) -> list[Entry]:
    with zipfile.ZipFile(wheel) as archive:

        def rows(name: str) -> list[dict[str, Any]]:
            return list(map(json.loads, archive.read(f"bfcl_eval/data/{name}").splitlines()))

        gold = {row["id"]: row["ground_truth"] for row in rows(f"possible_answer/{_TASKS}")}
        tools = {
            api: list(map(_tool, rows(f"multi_turn_func_doc/{file}.json")))
            for api, file in APIS.items()
        }
        return [_entry(row, tools, gold[row["id"]]) for row in rows(_TASKS)]


def _entry(
    row: Mapping[str, Any], tools: Mapping[str, list[dict[str, Any]]], gold: list[list[str]]
) -> Entry:
    """A row's `path` lists the gold tools, and is left behind."""
    apis = row["involved_classes"]
    excluded = row.get("excluded_function", ())
    return Entry(
        id=row["id"],
        domain=next(api for api in apis if api in DOMAINS),
        requests=[message["content"] for (message,) in row["question"]],
        tools=[t for api in apis for t in tools[api] if t["function"]["name"] not in excluded],
        scenario={key: row[key] for key in ("id", "initial_config", "involved_classes")},
        gold=gold,
    )


def _tool(row: Mapping[str, Any]) -> dict[str, Any]:
    function = {
        "name": row["name"],
        "description": row["description"],
        "parameters": _json_schema(row["parameters"]),
    }
    return {"type": "function", "function": function}


def _json_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """BFCL names its types as Python does."""
    converted = {**schema, "type": _JSON_TYPES.get(schema["type"], schema["type"])}
    if "properties" in schema:
        converted["properties"] = {k: _json_schema(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _json_schema(schema["items"])
    return converted
