"""Running independent attempts at once, under one limit for all cells."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Pool:
    """Daemon threads, unlike an executor's, do not hold up an interrupted run's exit."""

    def __init__(self, width: int = 1) -> None:
        self._width, self._slots = width, threading.Semaphore(width)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Results in order. After an error, work in hand finishes and no more is begun."""
        results: dict[int, R] = {}
        errors: list[BaseException] = []
        queue = iter(list(enumerate(items)))

        def drain() -> None:
            for index, item in queue:
                with self._slots:
                    if errors:
                        return
                    try:
                        results[index] = work(item)
                    except BaseException as error:
                        errors.append(error)

        helpers = min(self._width, len(items)) - 1
        threads = [threading.Thread(target=drain, daemon=True) for _ in range(helpers)]
        for thread in threads:
            thread.start()
        drain()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]
        return [results[index] for index in range(len(items))]

    def in_turn(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """One at a time, for work whose order must not matter."""
        return [work(item) for item in items]


class ReversedPool(Pool):
    """Does the last item first, to show that the order does not matter."""

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return self.in_turn(work, items)

    def in_turn(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return super().in_turn(work, items[::-1])[::-1]
