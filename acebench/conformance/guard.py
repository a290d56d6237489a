"""Stopping a plugin under check from opening a connection of its own."""

import contextlib
import functools
import ipaddress
import socket
import sys
import threading
from collections.abc import Collection, Iterator
from typing import Any

import attrs

from acebench.conformance.outcomes import fault
from acebench.errors import Error, Halt

_GRACE_SECONDS = 0.05
_REMEDY = "Make every model call through the `model` argument. Download any files beforehand."


@attrs.frozen(eq=False)
class _Watch:
    rule: str
    bystanders: Collection[threading.Thread]
    errors: list[Error] = attrs.Factory(list)


_watches: list[_Watch] = []


@contextlib.contextmanager
def guarded(rule: str, bystanders: Collection[threading.Thread]) -> Iterator[None]:
    """Block connections, and raise even if the plugin swallowed the error or lost it in a thread.

    `bystanders` are the host program's threads, which may connect as they like.
    """
    _install()
    watch, usual = _Watch(rule, bystanders), threading.excepthook

    def keep(thread: threading.ExceptHookArgs) -> None:
        if isinstance(thread.exc_value, Halt) and thread.thread not in bystanders:
            watch.errors.append(thread.exc_value.error)
        else:
            usual(thread)

    threading.excepthook = keep
    _watches.append(watch)
    earlier = set(threading.enumerate())
    try:
        yield
    finally:
        # Work left running must not outlast the watch. Daemons and pool workers may idle for ever.
        for thread in set(threading.enumerate()) - earlier:
            if thread.is_alive() and not thread.daemon and "Executor" not in thread.name:
                thread.join(_GRACE_SECONDS)
        _watches.remove(watch)
        threading.excepthook = usual
        if watch.errors:
            raise watch.errors[0]


@functools.cache
def _install() -> None:
    """An audit hook cannot be removed, so it does nothing while there is no watch."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or not event.startswith("socket."):
        return
    for watch in _watches:
        if threading.current_thread() not in watch.bystanders and (
            target := _target(event, arguments)
        ):
            evidence = f"It tried to reach {target}, and was blocked."
            watch.errors.append(fault(watch.rule, "opens its own connection", evidence, _REMEDY))
            raise Halt(watch.errors[-1])


def _target(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        sock, address = arguments
        # On Windows an event loop wakes itself through a loopback connection.
        paired = sys._getframe(2).f_code.co_name.endswith("socketpair")
        if address and sock.family in (socket.AF_INET, socket.AF_INET6) and not paired:
            return f"{address[0]}:{address[1]}"
    # Without a network, a look-up fails before any connection is tried.
    if event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
        try:
            ipaddress.ip_address(host)
        except ValueError:
            return None if host in ("localhost", socket.gethostname()) else str(host)
    return None
