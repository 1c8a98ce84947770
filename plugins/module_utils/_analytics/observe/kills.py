"""Finds the OOM kills within the window: in kube-state-metrics, and in what live pods remember."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..._base.times import time_or_none
from ..._kube.objects import Object, dig, name_of
from ..._kube.quantities import parse_quantity
from ..._prometheus.promql import matches, one_of
from ..._workloads.pods import running_containers
from .source import ContainerPlace, HistorySource, in_batches, place_of, span

Kills = dict[tuple[str, str], float]
"""By pod and container: the limit that it was killed at, else its request, else 0."""
_REASON, _LAST_REASON, _RESTARTS = "status_terminated_reason", "status_last_terminated_reason", "status_restarts_total"
_BEFORE_THE_WINDOW = timedelta(hours=1)


def find_suspects(source: HistorySource, pods: str) -> list[ContainerPlace]:
    """Find the containers that show a kill. Most namespaces have none, and are spared the costly questions."""
    return [place_of(series) for series in source.at_end(_KillQueries(source, pods).flagged())]


def read_kills(source: HistorySource, suspects: Collection[str], live_pods: list[Object]) -> Kills:
    """Find the kills in one namespace, given the pods that show one."""
    kills: Kills = {}

    def confirm(pods: Sequence[str]) -> None:
        for series in source.at_end(_KillQueries(source, one_of("pod", pods)).allowed_at_recent_kills()):
            kills[series.labels["pod"], series.labels["container"]] = series.value or 0

    in_batches(sorted(suspects), confirm)
    for key, allowed, ends in _terminations(live_pods):
        recent = [end for end in ends if _is_after(end, source.window.start)]
        if any(end.get("reason") == "OOMKilled" for end in recent):
            kills[key] = max(allowed, kills.get(key, 0))
        elif not recent:
            kills.pop(key, None)  # it has not ended since, however long the metrics have repeated the reason
    return kills


@dataclass(frozen=True)
class _KillQueries:
    """Expressions about the containers of some pods. The UID tells apart pods that have had one name."""

    source: HistorySource
    pods: str

    def flagged(self) -> str:
        return f"{self._flag(_LAST_REASON)} or {self._flag(_REASON)}"

    def allowed_at_recent_kills(self) -> str:
        start = int(self.source.window.start.timestamp())
        ended_before = f"{self._over('max', 'status_last_terminated_timestamp')} <= {start}"
        kills = f"max by (pod,container) (({self._new(_LAST_REASON)} unless {ended_before}) or {self._new(_REASON)})"
        sizes = (self._over("max", f"resource_{each}", 'resource="memory"') for each in ("limits", "requests"))
        allowed = " or ".join(f"max by (pod,container) ({each})" for each in sizes)
        return f"(({allowed}) and {kills}) or {kills} * 0"

    def _new(self, metric: str) -> str:
        """A reason is repeated for as long as its pod lives. One from before the window needs a restart to count."""
        earlier = f"{span(_BEFORE_THE_WINDOW)} offset {self.source.window.length // timedelta(seconds=1)}s"
        has_restarted = f"{self._over('max', _RESTARTS)} > {self._over('min', _RESTARTS)}"
        return f"({self._flag(metric)} unless ({self._flag(metric, earlier)} unless {has_restarted}))"

    def _flag(self, metric: str, when: str = "") -> str:
        return "(" + self._over("max", metric, 'reason="OOMKilled"', when=when) + " > 0)"

    def _over(self, extreme: str, metric: str, *matchers: str, when: str = "") -> str:
        # A native sidecar is reported among the init containers.
        either = matches("__name__", f"kube_pod_(init_)?container_{metric}")
        samples = self.source.selector("", either, self.pods, *matchers) + (when or span(self.source.window.length))
        return f"{extreme} by (namespace,pod,container,uid) ({extreme}_over_time({samples}))"


def _terminations(pods: list[Object]) -> Iterator[tuple[tuple[str, str], float, list[Object]]]:
    """Yield each container that has ever ended, with the memory that it is allowed and the ends that it remembers."""
    for pod in pods:
        resources = {each["name"]: each.get("resources") for each in running_containers(pod["spec"])}
        for group in ("containerStatuses", "initContainerStatuses"):
            for status in dig(pod, "status", group, default=()):
                if ends := [end for state in ("state", "lastState") if (end := dig(status, state, "terminated"))]:
                    own = resources.get(status["name"])
                    allowed = dig(own, "limits", "memory") or dig(own, "requests", "memory", default=0)
                    yield (name_of(pod), status["name"]), float(parse_quantity(allowed)), ends


def _is_after(end: Object, since: datetime) -> bool:
    at = time_or_none(end.get("finishedAt"))
    return at is None or at > since
