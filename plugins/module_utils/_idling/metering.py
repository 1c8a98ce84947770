"""Asks Prometheus about the traffic of namespaces."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import timedelta

from .._base.errors import Invalid, Problem
from .._base.times import format_duration
from .._kube.client import Client
from .._kube.errors import Forbidden
from .._kube.objects import INGRESS, SERVICE, Kind, Object
from .._loop.task import Task
from .._prometheus.client import Answer, Prometheus, Series
from . import presets
from .observed import Finding, TrafficReading
from .spec import NO_PROMETHEUS, IdleOptions
from .traffic_rule import TrafficRule

FRESH_FOR_SECONDS = 10.0
"""A long run asks again, rather than idle a namespace by what was true when the run began."""


@dataclass
class _RequestCounts:
    """One answer of Prometheus, about all namespaces."""

    by_owner: dict[str, list[Series]]
    """By namespace or, for Traefik, by each name that the namespace may have."""
    shared: TrafficReading
    """What holds for all of them."""
    taken: float = field(default_factory=time.monotonic)


class TrafficMeter:
    """Asks Prometheus. One query answers for all namespaces of a task, which share its answer or its failure."""

    def __init__(self, task: Task[IdleOptions]) -> None:
        self._task = task
        self._prometheus = task.keep_open(Prometheus(task.options.prometheus)) if task.options.prometheus else None
        self._asking = threading.Lock()
        self._answers: dict[tuple[object, ...], _RequestCounts | Problem] = {}

    def read(self, kube: Client, namespace: str, rule: TrafficRule, window: timedelta) -> TrafficReading:
        counts = self._counts(rule, format_duration(window))
        is_traefik = rule.preset == "traefik" and not rule.query
        series = _of_traefik(kube, namespace, counts) if is_traefik else counts.by_owner.get(namespace, [])
        routes = frozenset((each.labels.get("ingress", ""), each.labels.get("host", "")) for each in series)
        findings = counts.shared.findings.union(_finding(each, rule) for each in series)
        return replace(counts.shared, findings=findings, routes=routes)

    def _counts(self, rule: TrafficRule, window: str) -> _RequestCounts:
        if self._prometheus is None:
            raise Invalid(NO_PROMETHEUS)
        key = (rule.preset, rule.statuses, rule.query, rule.namespace_label, rule.liveness_query, window)
        with self._asking:
            known = self._answers.get(key)
            is_stale = isinstance(known, _RequestCounts) and time.monotonic() - known.taken > FRESH_FOR_SECONDS
            if known is None or is_stale:
                try:
                    known = self._take(self._prometheus, rule, window)
                except Problem as problem:
                    known = problem
                self._answers[key] = known
        if isinstance(known, Problem):
            raise Problem(known.message, reason=known.reason)
        return known

    def _take(self, prometheus: Prometheus, rule: TrafficRule, window: str) -> _RequestCounts:
        def ask(query: str) -> Answer:
            filled = query.replace("$window", window).replace("$matchers", ",".join(prometheus.matchers))
            return prometheus.query(filled, self._task.clock())

        counted = ask(rule.query or presets.preset_query(rule.preset, rule.statuses, prometheus.matchers, window))
        liveness = ask(rule.liveness_query) if rule.liveness_query else Answer([], [])
        warnings = counted.warnings + liveness.warnings
        if warnings:
            self._task.warn(f"Prometheus warns that its answer may be partial, so nothing is quiet: {warnings[0]}")
        by_owner = defaultdict(list)
        for series in counted.series:
            for owner in _owners_of(series, rule):
                by_owner[owner].append(series)
        is_nobodys = rule.query and by_owner.keys() == {""} and any(series.value for series in counted.series)
        shared = TrafficReading(
            findings=frozenset([Finding.UNREADABLE] if is_nobodys else []),
            is_partial=bool(warnings),
            is_live=bool(liveness.series) and all((series.value or 0) > 0 for series in liveness.series),
            has_any_counter=any(_finding(series, rule) == Finding.CURRENT for series in counted.series),
            has_router_counters=any("router" in series.labels for series in counted.series),
        )
        return _RequestCounts(by_owner, shared)


def _finding(series: Series, rule: TrafficRule) -> Finding:
    if not rule.query:
        return Finding(series.labels[presets.FINDING_LABEL])
    return Finding.UNREADABLE if series.value is None else Finding.BUSY if series.value > 0 else Finding.STILL


def _owners_of(series: Series, rule: TrafficRule) -> list[str]:
    if rule.query:
        return [series.labels.get(rule.namespace_label, "")]
    if rule.preset == "ingress-nginx":
        return [presets.label_of(series.labels, "namespace")]
    service = presets.label_of(series.labels, "service")
    return [service] if service == presets.TRAEFIK_DEFAULT_BACKEND else [*presets.traefik_owners(service)]


def _of_traefik(kube: Client, namespace: str, counts: _RequestCounts) -> list[Series]:
    alike = counts.by_owner.get(presets.traefik_name(namespace), [])
    services = kube.select(SERVICE, namespace) if alike else []
    named = ((presets.label_of(each.labels, "service"), each) for each in alike)
    own = [each for name, each in named if presets.is_traefik_service_of(name, namespace, services)]
    unnamed = counts.by_owner.get(presets.TRAEFIK_DEFAULT_BACKEND, [])
    if unnamed and presets.has_traefiks_default_backend(list_if_allowed(kube, INGRESS, namespace) or ()):
        return own + unnamed
    return own


def list_if_allowed(kube: Client, kind: Kind, namespace: str) -> list[Object] | None:
    with contextlib.suppress(Forbidden):
        return kube.select(kind, namespace)
    return None
