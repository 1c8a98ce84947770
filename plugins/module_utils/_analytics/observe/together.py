"""The queries that the namespaces of one subject share. Each is reduced on the server, and split if it is too large.

A query names its namespaces and its pods apart, so it may also find a namesake that nobody asked about. Every series
says which namespace it is from, and counts only there.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from fractions import Fraction
from typing import NamedTuple

from ..._kube.objects import Object
from ..._prometheus.client import Series
from ..._prometheus.promql import matches, one_of
from ..._workloads.kinds import JOB, REPLICA_SET
from ..._workloads.pod_names import Key
from ..spec import AnalyticsSpec
from ..usage import CPU_METRIC, MEMORY_METRIC, TILE, PodUsage
from .history import NamespaceHistory, batch_size
from .kills import find_suspects
from .source import BY_CONTAINER, ContainerPlace, HistorySource, in_batches, open_span, place_of, span, steps
from .throttling import read_periods

# irate uses only the last two samples, so a long look back blurs nothing and suits any scrape interval.
_LOOK_BACK = timedelta(minutes=10)
_OWNER_METRICS = {
    "Pod": ("kube_pod_owner", "pod"),
    REPLICA_SET.kind: ("kube_replicaset_owner", "replicaset"),
    JOB.kind: ("kube_job_owner", "job_name"),
}
# More than the samples of any period, so that one number can carry both its tiles and its samples.
_A_TILE = 1_000_000
_EARLY_PERIODS = 3
_Named = tuple[str, str]
"""A namespace, and in it the name of a pod or an expression for such names."""
_Ask = Callable[[HistorySource, str], None]
"""Sends a query, given a matcher of pods."""
_AskMerged = Callable[[HistorySource, str, str], list[Series]]
"""Also takes what merges the series of a container, to be put before a parenthesis. That may be nothing."""


class Inhabitants(NamedTuple):
    """What the cluster holds in a namespace."""

    targets: list[Object]
    workloads: list[Object]
    pods: list[Object]


def read_together(
    source: HistorySource, spec: AnalyticsSpec, found: Mapping[str, Inhabitants], *, timeline: bool, throttling: bool
) -> dict[str, NamespaceHistory]:
    """Send the queries that the spec's type of advice and strategy call for."""
    owners = _read_owners(source)
    histories = {name: NamespaceHistory(*each, owners[name]) for name, each in found.items()}
    queries = _SharedQueries(source, histories)
    queries.read_peaks()
    queries.read_coverage()
    if spec.type != "Replicas" and spec.strategy == "peak":
        queries.read_cpu_percentiles(spec.percentile("cpu"))
    if spec.type == "Resource" and spec.oom.enabled:
        queries.read_suspects()
    if spec.type == "Resource" and timeline:
        queries.read_timelines(spec.percentile("cpu"))
    if spec.type == "Resource" and throttling:
        queries.read_throttling()
    return histories


def _read_owners(source: HistorySource) -> dict[str, dict[Key, Key | None]]:
    parts = [
        source.highest(f"{label},owner_kind,owner_name", metric, 'owner_is_controller!="false"')
        for metric, label in _OWNER_METRICS.values()
    ]
    by_namespace: dict[str, dict[Key, Key | None]] = defaultdict(dict)
    for series in source.at_end(" or ".join(parts)):
        owners = by_namespace[place_of(series).namespace]
        owner = series.labels.get("owner_kind", ""), series.labels.get("owner_name", "")
        for kind, names in _OWNER_METRICS.items():
            if name := series.labels.get(names[1]):
                # An object that was orphaned for a while has both kinds of series.
                owners[kind, name] = owners.get((kind, name)) if owner[0] in ("", "<none>") else owner
    return by_namespace


class _SharedQueries:
    def __init__(self, source: HistorySource, histories: Mapping[str, NamespaceHistory]) -> None:
        self._source, self._window, self._histories = source, source.window, histories
        self._in_pieces: set[_Named] = set()
        """The pods in which a container has several series: it has restarted, or is scraped twice."""
        self._periods_with_memory: dict[ContainerPlace, set[int]] = {}

    def read_peaks(self) -> None:
        """Find the pods, their memory peaks, and the periods in which they have a memory sample.

        Peaks are over raw samples, since a subquery would step over a short spike. The two edges of the window are
        asked for apart: its periods may begin before it, and a query frontend moves them back to multiples of the step.
        """
        window = self._window
        early = window.length - window.period * max(window.periods - _EARLY_PERIODS, 0)
        edges = ((window.start + early, early), (window.end, min(window.period, window.length)))

        def ask(source: HistorySource, pods: str) -> None:
            memory, peaks = source.containers(MEMORY_METRIC, pods), defaultdict[ContainerPlace, list[float]](list)
            for end, length in edges:
                at_edge = source.at(end, f"max_over_time({memory}{span(length)})")
                for place, found in self._by_container(at_edge).items():
                    peaks[place] += [series.value for series in found if series.value is not None]
            # The tiles that coverage counts for a period may begin one tile before it.
            by_period = source.each_period(f"max_over_time({memory}{span(window.period + TILE)})")
            for place, found in self._by_container(by_period).items():
                values = [pair for series in found for pair in source.by_period(series).items()]
                peaks[place] += [value for number, value in values if number >= _EARLY_PERIODS]
                self._periods_with_memory[place] = {number for number, value in values}
            for place in filter(peaks.get, peaks):
                self._histories[place.namespace].add_pod(place.pod, place.container, max(peaks[place]))

        self._ask_about_shapes(ask)

    def read_coverage(self) -> None:
        def ask(source: HistorySource, pods: str, merge: str) -> list[Series]:
            cpu = f"{merge}(count_over_time({source.containers(CPU_METRIC, pods)}{open_span(TILE)}))"
            return source.each_period(f"sum_over_time(({cpu} + {_A_TILE}){steps(self._window.period, TILE)})")

        for place, series in self._one_for_each_container(ask):
            if pod := self._pod(place):
                with_memory = self._periods_with_memory.pop(place, ())
                sums = {at: value for at, value in self._source.by_period(series).items() if at in with_memory}
                pod.tiles = {number: value // _A_TILE for number, value in sums.items()}
                pod.samples = int(sum(value % _A_TILE for value in sums.values()))

    def read_cpu_percentiles(self, share: Fraction) -> None:
        def ask(source: HistorySource, pods: str, merge: str) -> list[Series]:
            return source.at_end(_cpu_percentile(source, pods, merge, share, self._window.length))

        for place, series in self._one_for_each_container(ask, self._batch_size()):
            if pod := self._pod(place):
                pod.cpu_percentile = series.value

    def read_suspects(self) -> None:
        def ask(source: HistorySource, pods: str) -> None:
            for place in find_suspects(source, pods):
                if history := self._histories.get(place.namespace):
                    history.suspects.add(place.pod)

        self._ask_about_shapes(ask)

    def read_timelines(self, cpu_share: Fraction) -> None:
        period = self._window.period

        def keep_highest(resource: str, place: ContainerPlace, series: Series) -> None:
            values = self._source.by_period(series)
            for usage in self._histories[place.namespace].usages(place.pod, place.container):
                timeline = usage.timelines.setdefault(resource, {})
                timeline |= {number: max(value, timeline.get(number, 0)) for number, value in values.items()}

        def ask_cpu(source: HistorySource, pods: str, merge: str) -> list[Series]:
            return source.each_period(_cpu_percentile(source, pods, merge, cpu_share, period))

        def ask_memory(source: HistorySource, pods: str) -> None:
            peaks = f"max {BY_CONTAINER} (max_over_time({source.containers(MEMORY_METRIC, pods)}{span(period)}))"
            for place, found in self._by_container(source.each_period(peaks)).items():
                keep_highest("memory", place, found[0])

        for place, series in self._one_for_each_container(ask_cpu, self._batch_size()):
            keep_highest("cpu", place, series)
        self._ask_about_pods(self._pods(), ask_memory)

    def read_throttling(self) -> None:
        def ask(source: HistorySource, pods: str) -> None:
            for place, periods in read_periods(source, pods).items():
                if pod := self._pod(place):
                    pod.throttled_periods, pod.cpu_periods = periods

        self._ask_about_pods(self._pods(), ask)

    def _one_for_each_container(self, ask: _AskMerged, most: int | None = None) -> list[tuple[ContainerPlace, Series]]:
        """Ask about all pods, and have series merged only where there are several.

        A merge at each step of a subquery costs the server more than all else together, and most containers have one
        series, which it leaves as it is.
        """
        answers: dict[ContainerPlace, Series] = {}

        def merged_by(merge: str) -> _Ask:
            def send(source: HistorySource, pods: str) -> None:
                found = self._by_container(ask(source, pods, merge))
                answers.update((place, each[0]) for place, each in found.items() if len(each) == 1)

            return send

        self._ask_about_pods([pod for pod in self._pods() if pod not in self._in_pieces], merged_by(""), most)
        self._ask_about_pods(
            [pod for pod in self._pods() if pod in self._in_pieces], merged_by(f"max {BY_CONTAINER} "), most
        )
        return list(answers.items())

    def _by_container(self, found: list[Series]) -> dict[ContainerPlace, list[Series]]:
        """Sort an answer, and note the pods that turn out to be in pieces."""
        grouped = defaultdict(list)
        for series in found:
            if (place := place_of(series)).namespace in self._histories:
                grouped[place].append(series)
        self._in_pieces.update((place.namespace, place.pod) for place, each in grouped.items() if len(each) > 1)
        return grouped

    def _pods(self) -> list[_Named]:
        return [(name, pod) for name, history in self._histories.items() for pod in sorted(history.pods)]

    def _pod(self, place: ContainerPlace) -> PodUsage | None:
        history = self._histories.get(place.namespace)
        return history.pod(place.pod, place.container) if history else None

    def _batch_size(self) -> int:
        lives = sum((history.lives for history in self._histories.values()), timedelta())
        return batch_size(len(self._pods()), lives, self._window.step)

    def _ask_about_pods(self, pods: Sequence[_Named], ask: _Ask, most: int | None = None) -> None:
        in_batches(pods, lambda batch: ask(self._within(batch), one_of("pod", {pod for name, pod in batch})), most)

    def _ask_about_shapes(self, ask: _Ask) -> None:
        def send(batch: Sequence[_Named]) -> None:
            ask(self._within(batch), matches("pod", "|".join(dict.fromkeys(shape for name, shape in batch))))

        in_batches([(name, shape) for name, history in self._histories.items() for shape in history.shapes], send)

    def _within(self, batch: Sequence[_Named]) -> HistorySource:
        return self._source.within(name for name, pod in batch)


def _cpu_percentile(source: HistorySource, pods: str, merge: str, share: Fraction, length: timedelta) -> str:
    step = source.window.step
    use = source.use_by_series("cpu", pods, max(_LOOK_BACK, 2 * step))
    return f"quantile_over_time({float(share)}, ({merge}({use})){steps(length, min(step, length))})"
