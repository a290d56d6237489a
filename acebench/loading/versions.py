"""A first-party agent or dataset has the option `version` once its behaviour has changed."""

from typing import Any

from acebench.loading.options import options_of
from acebench.loading.registry import Plugin
from acebench.runlog.config import Component


def version_in(part: Component, plugin: Plugin) -> dict[str, Any]:
    """The option that makes the plugin act as in a run. One that records no version had 1."""
    has_versions = plugin.first_party and "version" in options_of(plugin.factory)
    if has_versions and part.name == plugin.name:
        return {"version": part.options.get("version", 1)}
    return {}
