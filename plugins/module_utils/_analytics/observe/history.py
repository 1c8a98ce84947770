"""The history of one namespace's workloads: what is known of their pods, and the queries that it cannot share."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from ..._base.clock import real_now
from ..._base.times import time_or_none
from ..._kube.conditions import find_condition
from ..._kube.objects import Object, controller_of, dig, name_of
from ..._prometheus.promql import literal, one_of
from ..._workloads.idled import is_idled
from ..._workloads.pod_names import Key, pod_shape
from ..._workloads.pods import is_ready
from ..advice import declared_pods
from ..spec import AnalyticsSpec, Sizing
from ..usage import (
    CPU_METRIC,
    LONGEST_SILENCE,
    RESOURCES,
    TILE,
    Histogram,
    HistoryWindow,
    Load,
    PodUsage,
    Usage,
    WorkloadHistory,
)
from .attribution import Attribution, key_of
from .kills import read_kills
from .load import LoadQueries
from .source import HistorySource, in_batches, place_of, span

_CRANE_LOOK_BACK = timedelta(minutes=3)
_MOST_SERVER_POINTS = 20_000_000
_MOST_FETCHED_POINTS = 300_000


def batch_size(items: int, lives: timedelta, step: timedelta, most_points: int = _MOST_SERVER_POINTS) -> int:
    """Estimate how many items hold this many points, rather than find the server's limit by hitting it."""
    return max(1, int(items * most_points / ((lives + TILE) / step)))


class NamespaceHistory:
    """``read_together`` fills in the pods and their use. ``finish`` then reads the rest."""

    def __init__(
        self,
        targets: list[Object],
        neighbours: list[Object],
        live_pods: list[Object],
        owners: dict[Key, Key | None],
    ) -> None:
        self._targets, self._live_pods = targets, live_pods
        self.usage: dict[Key, dict[str, Usage]] = {key_of(target): defaultdict(Usage) for target in targets}
        self.pods: dict[str, dict[str, PodUsage]] = defaultdict(dict)
        self.suspects: set[str] = set()
        """The pods that show an OOM kill, which may be from before the window."""
        self._workloads: dict[str, list[Key]] = {}
        owners = owners | {("Pod", name_of(pod)): _owner_of(pod) for pod in live_pods}
        self.attribution = Attribution(neighbours, owners)
        shapes = {key: [pod_shape(*key)] for key in self.usage}
        for pod in sorted(name for kind, name in owners if kind == "Pod"):
            for key in self.attribution.workloads_of(pod):
                if key in shapes and not re.fullmatch(shapes[key][0], pod):
                    shapes[key].append(literal(pod))
        self.shapes = ["|".join(patterns) for patterns in shapes.values()]
        """For each workload, an expression for the names of its pods."""

    def finish(self, source: HistorySource, spec: AnalyticsSpec) -> dict[Key, WorkloadHistory]:
        """Send the queries that depend on this namespace's scrape interval, or that few namespaces need."""
        loads = defaultdict(Load) if spec.type == "Resource" else self._read_loads(source, spec)
        if spec.type != "Replicas" and spec.strategy != "peak":
            for resource in RESOURCES:
                self._read_histograms(source, resource, spec.sizing(resource))
        if spec.type == "Resource":
            self._read_scrape_interval(
                source, [key_of(each) for each in self._targets if declared_pods(each) is None or is_idled(each)]
            )
        if spec.type == "Resource" and spec.oom.enabled:
            self._read_kills(source)
        silences = self._find_silences(source.window)
        return {key: WorkloadHistory(usage, loads[key], *silences.get(key, ())) for key, usage in self.usage.items()}

    @property
    def lives(self) -> timedelta:
        """How long all containers have run, added up."""
        return sum((pod.life for containers in self.pods.values() for pod in containers.values()), timedelta())

    def add_pod(self, name: str, container: str, memory_peak: float) -> PodUsage | None:
        """Note a container, unless its pod belongs to none of the workloads."""
        if name not in self._workloads:
            self._workloads[name] = [key for key in self.attribution.workloads_of(name) if key in self.usage]
        for key in self._workloads[name]:
            self.usage[key][container].pods[name] = self.pods[name].setdefault(container, PodUsage(memory_peak))
        return self.pod(name, container)

    def pod(self, name: str, container: str) -> PodUsage | None:
        return self.pods.get(name, {}).get(container)

    def usages(self, name: str, container: str) -> Iterator[Usage]:
        if self.pod(name, container):
            yield from (self.usage[key][container] for key in self._workloads[name])

    def _read_loads(self, source: HistorySource, spec: AnalyticsSpec) -> dict[Key, Load]:
        """Read the totals of the workloads whose pods were found."""
        names = {key: sorted({pod for each in own.values() for pod in each.pods}) for key, own in self.usage.items()}
        pods = {key: found for key, found in names.items() if found}
        size = batch_size(len(pods), self.lives, source.window.step)
        return LoadQueries(source, pods, size, self._look_back).read(spec)

    @property
    def _look_back(self) -> timedelta:
        """How long a sample stands for its pod: through one missed scrape, but not long after the pod has gone."""
        spacings = (pod.least_spacing for containers in self.pods.values() for pod in containers.values())
        return max(_CRANE_LOOK_BACK, 3 * max(spacings, default=timedelta())) + timedelta(seconds=1)

    def _read_scrape_interval(self, source: HistorySource, workloads: Sequence[Key]) -> None:
        """Measure the time between samples, for workloads whose pods are counted by the time that they ran."""
        usages = [usage for key in workloads for usage in self.usage[key].values()]
        seconds: list[float] = []

        def ask(pods: Sequence[str]) -> None:
            samples = source.containers(CPU_METRIC, one_of("pod", pods)) + span(source.window.period)
            # The last rise of a counter, divided by its rate, is the time between its last two samples.
            spacing = f"quantile(0.5, (idelta({samples}) > 0) / irate({samples}))"
            seconds.extend(value for series in source.each_period(spacing) for at, value in series.samples)

        in_batches(sorted({pod for usage in usages for pod in usage.pods}), ask)
        for usage in usages if seconds else ():
            usage.scrape_interval = timedelta(seconds=statistics.median_low(seconds))

    def _find_silences(self, window: HistoryWindow) -> dict[Key, tuple[list[str], bool]]:
        """Name each workload's pods that serve unwatched, and say whether all of its other pods are silent too."""
        unwatched = defaultdict(list)
        since = min(window.end, real_now()) - LONGEST_SILENCE  # a rehearsal of tomorrow has no samples yet

        def is_silent(pods: Iterable[PodUsage]) -> bool:
            return (window.last_seen(pods) or since) <= since

        for pod in filter(is_ready, self._live_pods):
            ready_at = time_or_none(dig(find_condition(pod["status"], "Ready"), "lastTransitionTime"))
            if ready_at and ready_at <= since and is_silent(self.pods.get(name_of(pod), {}).values()):
                for key in self.attribution.workloads_of(name_of(pod)):
                    unwatched[key].append(name_of(pod))
        return {
            key: (unwatched[key], is_silent(pod for usage in self.usage[key].values() for pod in usage.pods.values()))
            for key in unwatched.keys() & self.usage.keys()
        }

    def _read_histograms(self, source: HistorySource, resource: str, sizing: Sizing) -> None:
        window, look_back = source.window, self._look_back

        def ask(pods: Sequence[str]) -> None:
            use = source.use(resource, pods, look_back)
            for series in source.each(use, window.step, window.length // window.step + 1):
                for usage in self.usages(*place_of(series)[1:]):
                    histogram = usage.histograms.setdefault(resource, Histogram(resource, sizing))
                    histogram.add(value for at, value in series.samples)

        in_batches(sorted(self.pods), ask, batch_size(len(self.pods), self.lives, window.step, _MOST_FETCHED_POINTS))

    def _read_kills(self, source: HistorySource) -> None:
        """Mark the containers that were killed. One that is killed as it starts may never have been scraped."""
        for (name, container), allowed in read_kills(source, self.suspects, self._live_pods).items():
            if pod := self.pod(name, container) or self.add_pod(name, container, 0):
                pod.killed_at = allowed


def _owner_of(pod: Object) -> Key | None:
    owner = controller_of(pod)
    return (owner["kind"], owner["name"]) if owner else None
