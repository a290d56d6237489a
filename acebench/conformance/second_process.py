"""A second process that has run nothing else.

For a plugin that runs in the harness's process, it also has another hash seed and a shifted clock.
"""

import contextlib
import os
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Any

from acebench.canonical import converter
from acebench.conformance.conditions import Conditions
from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.transcript import Moment, Transcript
from acebench.conformance.fixtures.world import World
from acebench.contracts import Sample
from acebench.errors import Crash, Error, Halt, blame
from acebench.execution.process import Processes
from acebench.execution.sandbox import CAN_FORK, NO_FORK, Trusted
from acebench.loading.registry import Plugin, load_plugin
from acebench.loading.traits import dataset_traits
from acebench.worker.channel import Channel

_SHIFT_SECONDS = 400 * 86_400 + 5 * 3_600 + 7 * 60 + 11  # backwards, so that no cache expires


class Unavailable(Exception):
    """The second process could not do its part. That is not held against the plugin."""


def play_in_new_process(subject: PluginUnderCheck, worlds: Sequence[World]) -> list[Transcript]:
    if subject.isolated:
        with blame("It"), subject.in_a_new_process():
            return [subject.play(world) for world in worlds]
    played = _ask(subject.processes, "play", subject.plugin, subject.values, worlds)
    return [Transcript(events={Moment(*at): text for at, text in events}) for events in played]


def load_in_new_process(
    processes: Processes, plugin: Plugin, values: Mapping[str, Any], splits: Sequence[str]
) -> list[list[Sample]]:
    return converter.structure(_ask(processes, "load", plugin, values, splits), list[list[Sample]])


def _ask(
    processes: Processes, job: str, plugin: Plugin, values: Mapping[str, Any], items: Any
) -> Any:
    if plugin.source is None:
        raise Unavailable("only an installed plugin or a --plugin file loads in one")
    if not CAN_FORK:
        raise Unavailable(NO_FORK)
    other_seed = 1 if os.environ.get("PYTHONHASHSEED") == "0" else 0
    process = processes.start(SecondProcess, Trusted(), hash_seed=other_seed)
    with contextlib.closing(process):
        try:
            return process.call(job, plugin.address, dict(values), items)
        except Crash as crash:
            raise Unavailable(crash.cause or f"it {crash.story}") from None
        except (Error, Halt, TypeError) as error:
            raise Unavailable(str(error).splitlines()[-1]) from None


class SecondProcess:
    """Answers the calls `play` and `load` in the second process."""

    def __init__(self, channel: Channel, gateway: socket.socket) -> None:
        import time_machine

        time_machine.travel(time.time() - _SHIFT_SECONDS).start()

    def play(self, address: list[Any], values: Any, worlds: Any) -> list[Any]:
        plugin, conditions = load_plugin(*address), Conditions(placement="unpinned")
        subject = PluginUnderCheck(plugin, values, conditions, Processes())
        played = map(subject.play, converter.structure(worlds, list[World]))
        return [list(each.events.items()) for each in played]

    def load(self, address: list[Any], values: Any, splits: Any) -> list[Any]:
        plugin = load_plugin(*address)
        dataset = plugin.build(values)
        with contextlib.closing(dataset_traits(plugin.name, dataset)):
            return [list(dataset.load(split)) for split in splits]
