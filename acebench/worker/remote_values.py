"""Calls between the tests' process and the answer's, in which only data is copied.

So no code of the answer's runs where the tests do, and it has no say in what is equal.
"""

import builtins
import collections
import datetime
import decimal
import fractions
import json
import operator
import socket
import sys
from collections.abc import Callable
from typing import Any, NoReturn

_COLLECTIONS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (list, tuple, set, frozenset, bytes, bytearray, collections.deque)
}
_MAPPINGS: dict[str, Any] = {
    kind.__name__: kind for kind in (collections.Counter, collections.OrderedDict, dict)
}
_NUMBERS: dict[str, Any] = {
    kind.__name__: kind for kind in (complex, fractions.Fraction, decimal.Decimal)
}
_TIMES: dict[str, Any] = {
    kind.__name__: kind for kind in (datetime.datetime, datetime.date, datetime.time)
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": operator.call,
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    "bool": bool,
    "len": len,
    "iter": iter,
    "next": next,
    "str": str,
}


class Uncopyable(BaseException):
    """The tests hold a value that the answer cannot be given. No `except Exception` hides it."""


class Peer:
    """One end of the connection. It calls `lost` if the other has gone, or talks nonsense.

    The `guarded` end is the tests'. It lends only functions, and lets them only be called.
    """

    def __init__(
        self, connection: socket.socket, lost: Callable[[], NoReturn], *, guarded: bool
    ) -> None:
        self._stream = connection.makefile("rwb")
        self._lost = lost
        self._guarded = guarded
        self._lent: dict[int, Any] = {}
        self._borrowed: dict[int, Remote] = {}
        self.last_result: list[Any] = []  # of the last call, if that returned

    def lend(self, number: int, value: Any) -> None:
        self._lent[number] = value

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Its result, or its exception. A list, set or dict that it changed is changed here."""
        sent = [self._packed(argument) for argument in arguments]
        self._send({"do": operation, "with": sent, "keywords": self._packed(keywords)})
        self.last_result = []
        reply = self.serve()
        try:
            for position, changed in reply["changed"]:
                _refill(arguments[position], self._unpacked(changed))
            error = _exception(*reply["error"]) if "error" in reply else None
            result = None if error else self._unpacked(reply["result"])
        except Exception:
            self._lost()
        if error:
            raise error
        if operation == "call":
            self.last_result = [result]
        return result

    def serve(self) -> Any:
        """Answer requests until something else comes, and return that."""
        while True:
            try:
                message = json.loads(self._stream.readline())
                if "do" not in message:
                    return message
                arguments = [self._unpacked(argument) for argument in message["with"]]
                keywords = self._unpacked(message["keywords"])
            except Exception:
                self._lost()
            if self._guarded and (message["do"] != "call" or not arguments):
                self._lost()
            self._send(self._reply(message, arguments, keywords))

    def _reply(self, request: Any, arguments: list[Any], keywords: Any) -> dict[str, Any]:
        try:
            result = _OPERATIONS[request["do"]](*arguments, **keywords)
            changed = []
            for position, argument in enumerate(arguments):
                is_mutable = isinstance(argument, list | set | dict)
                if is_mutable and (now := self._packed(argument)) != request["with"][position]:
                    changed.append([position, now])
            return {"result": self._packed(result), "changed": changed}
        except Exception as error:
            kind = next(k for k in type(error).__mro__ if k.__module__ == "builtins")
            return {"error": [kind.__name__, str(error)], "changed": []}

    def _send(self, message: dict[str, Any]) -> None:
        try:
            self._stream.write(f"{json.dumps(message)}\n".encode())
            self._stream.flush()
        except OSError:
            self._lost()

    def _packed(self, value: Any) -> Any:
        """As JSON. An instance of a subclass is copied as one of the plain class."""
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.ndarray):
            return ["array", self._packed(value.tolist())]
        if numpy and isinstance(value, numpy.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Remote):
            return ["yours", value._acebench_number]
        if isinstance(value, range):
            return ["range", [value.start, value.stop, value.step]]
        for name, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return [name, [self._packed(item) for item in value]]
        for name, kind in _MAPPINGS.items():
            if isinstance(value, kind):
                return [name, [[self._packed(k), self._packed(v)] for k, v in value.items()]]
        for name, kind in (_NUMBERS | _TIMES).items():
            if isinstance(value, kind):
                return [name, str(value)]
        if self._guarded and not callable(value):
            raise Uncopyable(type(value).__name__)
        self.lend(id(value), value)
        return ["mine", id(value)]

    def _unpacked(self, packed: Any) -> Any:
        if not isinstance(packed, list):
            return packed
        name, content = packed
        if name in _COLLECTIONS:
            return _COLLECTIONS[name](map(self._unpacked, content))
        if name in _MAPPINGS:
            return _MAPPINGS[name]({self._unpacked(k): self._unpacked(v) for k, v in content})
        if name in _NUMBERS:
            return _NUMBERS[name](content)
        if name in _TIMES:
            return _TIMES[name].fromisoformat(content)
        if name == "range":
            return range(*content)
        if name == "array":
            import numpy

            return numpy.array(self._unpacked(content))
        if name == "yours":
            return self._lent[content]
        return self._borrowed.setdefault(content, Remote(self, content))


class Remote:
    """Stands for an object in the other process. It equals only itself."""

    _acebench_peer: Peer
    _acebench_number: int

    def __init__(self, peer: Peer, number: int) -> None:
        vars(self).update(_acebench_peer=peer, _acebench_number=number)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._acebench_peer.ask("call", self, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # libraries look for their protocols
            raise AttributeError(name)
        return self._acebench_peer.ask("getattr", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._acebench_peer.ask("setattr", self, name, value)

    def __getitem__(self, key: Any) -> Any:
        return self._acebench_peer.ask("getitem", self, key)

    def __bool__(self) -> Any:
        return self._acebench_peer.ask("bool", self)

    def __len__(self) -> Any:
        return self._acebench_peer.ask("len", self)

    def __iter__(self) -> Any:
        return self._acebench_peer.ask("iter", self)

    def __next__(self) -> Any:
        return self._acebench_peer.ask("next", self)

    def __str__(self) -> Any:
        return self._acebench_peer.ask("str", self)

    def __repr__(self) -> str:
        return "<an object that is not plain data>"


def _refill(container: Any, content: Any) -> None:
    if isinstance(container, list):
        container[:] = content
    elif isinstance(container, set | dict):
        container.clear()
        container.update(content)


def _exception(name: str, message: str) -> Exception:
    """Of the built-in class, or of its nearest base that takes a message alone."""
    kind = getattr(builtins, name)
    if not issubclass(kind, Exception):
        raise TypeError(name)
    if issubclass(kind, UnicodeError):
        return UnicodeError(str(message))
    error: Exception = (Exception if kind is ExceptionGroup else kind)(str(message))
    return error
