"""Parallel work under one bound, however deeply it nests."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from .errors import Problem, Scope

Item = TypeVar("Item")
Value = TypeVar("Value")


class Workers:
    """At most ``bound`` threads work at once, the one that made this included.

    A caller works through its items itself and is helped only while a place is free, so nesting cannot deadlock.
    A bound that is a function is asked again before each item.
    """

    def __init__(self, bound: int | Callable[[], int]) -> None:
        self._bound = bound if callable(bound) else lambda: bound
        self._at_work, self._returning = 1, 0
        self._place_left = threading.Condition(threading.Lock())

    def map(self, work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Work on every item and return the results in order, or raise an error once all have been tried."""
        if len(items := list(items)) < 2:
            return [work(item) for item in items]
        results: list[Any] = self.try_each(work, items, tolerate=None)
        return results

    def try_each(
        self, work: Callable[[Item], Value], items: Iterable[Item], *, tolerate: Scope | None = Scope.TARGET
    ) -> list[Value | Problem]:
        """Like ``map``, but a Problem of at most the scope ``tolerate`` takes the place of its item's result."""
        queue = deque(enumerate(items))
        results: list[Any] = [None] * len(queue)
        errors: dict[int, Exception] = {}

        def work_on(index: int, item: Item) -> None:
            try:
                results[index] = work(item)
            except Exception as error:  # it belongs to the caller's thread
                results[index] = errors[index] = error

        self._drain(queue, work_on)
        # A bug is raised ahead of any Problem, and a wide Problem ahead of a narrow one.
        scopes = {index: each.scope if isinstance(each, Problem) else Scope.TASK + 1 for index, each in errors.items()}
        if scopes and max(scopes.values()) > (tolerate or 0):
            raise errors[max(sorted(scopes), key=scopes.__getitem__)]
        return results

    def _drain(self, queue: deque[tuple[int, Item]], work_on: Callable[[int, Item], None]) -> None:
        helpers: deque[threading.Thread] = deque()

        def work_on_next() -> bool:
            try:
                index, item = queue.popleft()
            except IndexError:
                return False
            if queue and self._take_spare_place():
                helper = threading.Thread(target=help_out, daemon=True)
                helper.start()
                helpers.append(helper)
            work_on(index, item)
            return True

        def help_out() -> None:
            try:
                while work_on_next() and self._spare_places() >= 0:
                    pass
            finally:
                self._leave_place()

        try:
            while work_on_next():
                pass
        finally:
            queue.clear()  # after Ctrl-C, the helpers begin nothing more
        if helpers:
            self._leave_place()  # lent to whoever has work while this thread only waits
            while helpers:
                helpers.popleft().join()
            self._take_place_back()

    def _spare_places(self) -> int:
        return self._bound() - self._at_work - self._returning

    def _take_spare_place(self) -> bool:
        with self._place_left:
            is_spare = self._spare_places() > 0
            self._at_work += is_spare
            return is_spare

    def _take_place_back(self) -> None:
        """Work that has begun goes before work that has not."""
        with self._place_left:
            self._returning += 1
            self._place_left.wait_for(lambda: self._at_work < self._bound())
            self._returning -= 1
            self._at_work += 1

    def _leave_place(self) -> None:
        with self._place_left:
            self._at_work -= 1
            self._place_left.notify_all()


def in_background(work: Callable[[], Value]) -> Future[Value]:
    """Start work that nobody has to wait for, not even at exit."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # it belongs to whoever asks for the result
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
