"""Holds the requests in flight to the limit, and gathers the replies from which that limit follows."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from .._base.log import log
from .pacing import USUAL_CONCURRENCY, Pace, ReplyBatch

_MOST_PLACES_LENT = 100


class Departure(NamedTuple):
    time: float
    in_flight: int
    overloads: int


class Throttle:
    def __init__(self, concurrency: int | None) -> None:
        self.pace = Pace.at_first(concurrency)
        self._lock = threading.Lock()
        self._waiting: deque[threading.Event] = deque()
        self._in_flight = self._pausing = self._overloads = self._refused = 0
        self._best_seconds: dict[Hashable, float] = {}
        self._served: list[tuple[int, float, Hashable]] = []

    def useful_threads(self) -> int:
        """One that sits out a refusal leaves its place to another, unless the server has just been overloaded."""
        pace = self.pace
        return max(pace.limit, USUAL_CONCURRENCY) + (0 if pace.resting else min(self._pausing, _MOST_PLACES_LENT))

    def depart(self) -> Departure:
        """Wait for a place, in the order of coming. Whoever gets one must call ``arrive``."""
        with self._lock:
            turn = None
            if self._waiting or self._in_flight >= self.pace.limit:
                self._waiting.append(turn := threading.Event())
            else:
                self._in_flight += 1
        if turn:
            turn.wait()
        return Departure(time.monotonic(), self._in_flight, self._overloads)

    def arrive(self, departure: Departure, *, served: Hashable = None, refused: bool = False) -> None:
        """``served`` names the sort of requests that take as long as this one. With neither, it tells nothing."""
        seconds = max(time.monotonic() - departure.time, 1e-6)
        with self._lock:
            self._in_flight -= 1
            # What departed before a cut tells of a limit that is gone.
            if (refused or served) and departure.overloads == self._overloads:
                self._count(departure.in_flight, seconds, served)
            while self._waiting and self._in_flight < self.pace.limit:
                self._in_flight += 1
                self._waiting.popleft().set()

    @contextlib.contextmanager
    def stepping_aside(self) -> Iterator[None]:
        with self._lock:
            self._pausing += 1
        try:
            yield
        finally:
            with self._lock:
                self._pausing -= 1

    def _count(self, in_flight: int, seconds: float, sort: Hashable) -> None:
        if sort is None:
            self._refused += 1
        else:
            self._served.append((in_flight, seconds, sort))
            self._best_seconds[sort] = min(seconds, self._best_seconds.get(sort, seconds))
        is_overload, size = self.pace.is_overload(self._refused), len(self._served) + self._refused
        if is_overload or size >= self.pace.batch_size:
            # Medians, since some requests have first had to open a connection.
            in_flights = [count for count, _, _ in self._served]
            slowdowns = [took / self._best_seconds[each] for _, took, each in self._served]
            batch = ReplyBatch(size, self._refused, _median(in_flights), _median(slowdowns))
            before, self.pace = self.pace.limit, self.pace.after(batch)
            self._served, self._refused, self._overloads = [], 0, self._overloads + is_overload
            if self.pace.limit != before:
                said = "pace: %d requests at once, after %d of %d were refused and the rest took %.1f times their best"
                log.debug(said, self.pace.limit, batch.refused, size, batch.slowdown)


def _median(values: list[int] | list[float]) -> float:
    return sorted(values)[len(values) // 2] if values else 1
