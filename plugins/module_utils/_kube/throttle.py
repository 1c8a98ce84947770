"""Holds the requests in flight to the limit, and gathers the replies from which that limit follows."""

import threading
import time
from collections.abc import Hashable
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
        self._changed = threading.Condition(threading.Lock())
        self._in_flight = self._pausing = self._overloads = self._refused = 0
        self._best_seconds: dict[Hashable, float] = {}
        self._served: list[tuple[int, float, Hashable]] = []

    def useful_threads(self) -> int:
        """A thread that sits out a pause leaves its place to another, unless the server has just been overloaded."""
        pace = self.pace
        return max(pace.limit, USUAL_CONCURRENCY) + (0 if pace.resting else min(self._pausing, _MOST_PLACES_LENT))

    def depart(self) -> Departure:
        """Wait for a place. Whoever gets one must call ``arrive``."""
        with self._changed:
            while self._in_flight >= self.pace.limit:
                self._changed.wait()
            self._in_flight += 1
            return Departure(time.monotonic(), self._in_flight, self._overloads)

    def arrive(self, departure: Departure, sort: Hashable | None) -> None:
        """Requests of one ``sort`` take about equally long. None stands for one that the server did not take on."""
        seconds = max(time.monotonic() - departure.time, 1e-6)
        with self._changed:
            self._in_flight -= 1
            if departure.overloads == self._overloads:  # else it tells of a limit that has been cut since
                self._count(departure.in_flight, seconds, sort)
            self._changed.notify(self.pace.limit - self._in_flight)

    def pause(self, seconds: float) -> None:
        with self._changed:
            self._pausing += 1
        try:
            time.sleep(seconds)
        finally:
            with self._changed:
                self._pausing -= 1

    def _count(self, in_flight: int, seconds: float, sort: Hashable | None) -> None:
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
