"""Prometheus as the history of some namespaces: the selectors, and batches that shrink to fit the server."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from ..._base.errors import listing
from ..._prometheus import promql
from ..._prometheus.client import Answer, Prometheus, PrometheusError, QueryTooLarge, Series
from ..usage import CPU_METRIC, MEMORY_METRIC, HistoryWindow

Item = TypeVar("Item")
BY_CONTAINER = "by (namespace,pod,container)"
_MOST_STEPS = 11_000


class ContainerPlace(NamedTuple):
    namespace: str
    pod: str
    container: str


def place_of(series: Series) -> ContainerPlace:
    return ContainerPlace(*(series.labels.get(label, "") for label in ContainerPlace._fields))


def span(length: timedelta) -> str:
    return f"[{length // timedelta(seconds=1)}s]"


def open_span(length: timedelta) -> str:
    """Write a range without its left edge, which Prometheus 2 would include."""
    return f"[{length // timedelta(milliseconds=1) - 1}ms]"


def steps(length: timedelta, step: timedelta) -> str:
    """Write a subquery's range a second short, since Prometheus 2 includes its left edge and Prometheus 3 does not."""
    return f"[{length // timedelta(seconds=1) - 1}s:{step // timedelta(seconds=1)}s]"


@dataclass(frozen=True)
class HistorySource:
    """Builds and sends the queries about some namespaces and one window."""

    prometheus: Prometheus
    namespaces: Sequence[str]
    window: HistoryWindow
    accept_partial_data: bool = False
    accepted_warnings: list[str] = field(default_factory=list)

    def within(self, namespaces: Iterable[str]) -> "HistorySource":
        return replace(self, namespaces=sorted(set(namespaces)))

    def selector(self, metric: str, *matchers: str) -> str:
        names = self.namespaces
        place = promql.one_of("namespace", names) if len(names) > 1 else promql.equals("namespace", names[0])
        return self.prometheus.selector(metric, place, *matchers)

    def containers(self, metric: str, pods: str) -> str:
        """Select the pods' real containers, without the sandbox container and the pod's own total."""
        return self.selector(metric, 'container!=""', 'container!="POD"', pods)

    def highest(self, by: str, metric: str, *matchers: str) -> str:
        """Return an expression for a metric's highest value in the window."""
        return f"max by (namespace,{by}) (max_over_time({self.selector(metric, *matchers)}{span(self.window.length)}))"

    def use(self, resource: str, pods: Sequence[str], look_back: timedelta) -> str:
        """Return an expression for what each container uses at a moment. A series scraped twice counts once."""
        return f"max {BY_CONTAINER} ({self.use_by_series(resource, promql.one_of('pod', pods), look_back)})"

    def use_by_series(self, resource: str, pods: str, look_back: timedelta) -> str:
        if resource == "cpu":
            return f"irate({self.containers(CPU_METRIC, pods)}{span(look_back)})"
        # Each server has its own idea of how long a bare selector looks back.
        return f"last_over_time({self.containers(MEMORY_METRIC, pods)}{span(look_back)})"

    def at_end(self, expression: str) -> list[Series]:
        return self.at(self.window.end, expression)

    def at(self, moment: datetime, expression: str) -> list[Series]:
        return self._whole(self.prometheus.query(expression, moment))

    def each(self, expression: str, step: timedelta, count: int, end: datetime | None = None) -> list[Series]:
        """Evaluate at ``count`` moments up to the end. If that takes several queries, series come in pieces."""
        last, found = end or self.window.end, []
        for skipped in range(0, count, _MOST_STEPS):
            first = last - step * (min(count, skipped + _MOST_STEPS) - 1)
            found += self._whole(self.prometheus.query_range(expression, first, last - step * skipped, step))
        return found

    def each_period(self, expression: str) -> list[Series]:
        return self.each(expression, self.window.period, self.window.periods)

    def by_period(self, series: Series) -> dict[int, float]:
        """Return the values of a series from ``each_period``, the oldest period being 0."""
        window = self.window
        end, seconds, last = window.end.timestamp(), window.period.total_seconds(), window.periods - 1
        return {max(0, last - int((end - at) // seconds)): value for at, value in series.samples}

    def _whole(self, answer: Answer) -> list[Series]:
        if answer.warnings and not self.accept_partial_data:
            raise PrometheusError(
                f"Prometheus has only part of the history of {listing(self.namespaces)}: {answer.warnings[0][:200]}. "
                "Mend the store that it names, or set accept_partial_data.",
                reason="PartialData",
            )
        self.accepted_warnings.extend(answer.warnings[:1])
        return answer.series


def in_batches(items: Sequence[Item], ask: Callable[[Sequence[Item]], None], most: int | None = None) -> None:
    """Ask about all items at once, or ``most`` at a time. Each refusal halves this batch and those after it."""
    done, size = 0, max(1, most or len(items))
    while batch := items[done : done + size]:
        try:
            ask(batch)
        except QueryTooLarge as error:
            if len(batch) == 1:
                raise QueryTooLarge(
                    f"{error.message} It cannot be split further. Shorten history, lengthen step or raise that limit."
                ) from error
            size = math.ceil(len(batch) / 2)
        else:
            done += len(batch)
