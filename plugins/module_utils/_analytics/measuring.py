"""Gives advice on namespaces, from one reading of the cluster and of Prometheus. Each namespace fails alone."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .._base.errors import Problem
from .._kube.objects import POD
from .._loop.attempt import Attempt
from .._prometheus.client import Prometheus, PrometheusError
from . import report
from .advice import Address, Advice, AdviceTarget, ByTarget
from .decide import groups, targets
from .decide.selection import WorkloadSelection
from .observe import cluster
from .observe.attribution import key_of
from .observe.history import NamespaceHistory
from .observe.source import HistorySource
from .observe.together import Inhabitants, read_together
from .spec import AnalyticsSpec
from .usage import HistoryWindow

_Screened = list[tuple[AdviceTarget, Advice | None]]
"""The targets of a namespace, each with why it is skipped, if it is."""
Measurement = list[Advice] | Problem


@dataclass(frozen=True)
class Adviser:
    attempt: Attempt[AnalyticsSpec]
    spec: AnalyticsSpec
    window: HistoryWindow
    selected: WorkloadSelection
    published: ByTarget

    def recall(self, namespace: str, standing: Callable[[AdviceTarget], Advice]) -> list[Advice]:
        return self._give(namespace, self._screen(namespace), standing)

    def measure(self, prometheus: Prometheus, namespaces: Sequence[str]) -> dict[str, Measurement]:
        grouped = groups.in_groups({name: len(self.selected.targets[name]) for name in namespaces})
        measured = self.attempt.task.workers.map(lambda group: self._measure_group(prometheus, group), grouped)
        return {name: result for each in measured for name, result in each.items()}

    def _measure_group(self, prometheus: Prometheus, group: Sequence[str]) -> dict[str, Measurement]:
        workers, spec, window = self.attempt.task.workers, self.spec, self.window
        observed = dict(zip(group, workers.try_each(self._observe, group), strict=True))
        found = {name: each[1] for name, each in observed.items() if not isinstance(each, Problem) and each[1].targets}
        shared: dict[str, NamespaceHistory] = {}
        if len(found) > 1:
            # A refusal or a warning does not say whose it is. Each namespace then asks by itself.
            with contextlib.suppress(PrometheusError):
                shared = self._read(HistorySource(prometheus, sorted(found), window), found)

        def advise(name: str) -> list[Advice]:
            if isinstance(seen := observed[name], Problem):
                raise seen
            source = HistorySource(prometheus, [name], window, self.attempt.task.options.accept_partial_data)
            history = shared.get(name) or (self._read(source, {name: seen[1]})[name] if name in found else None)
            histories = history.finish(source, spec) if history else {}
            advice = self._give(
                name, seen[0], lambda each: targets.advise(each, histories[key_of(each.workload)], spec, window)
            )
            for warning in report.weak_evidence(name, advice, source.accepted_warnings):
                self.attempt.warn(warning)
            return advice

        return dict(zip(group, workers.try_each(advise, group), strict=True))

    def _observe(self, namespace: str) -> tuple[_Screened, Inhabitants]:
        screened = self._screen(namespace)
        eligible = [each.workload for each, skip in screened if not skip]
        pods = self.attempt.kube.select(POD, namespace) if eligible else []
        return screened, Inhabitants(eligible, self.selected.listed[namespace], pods)

    def _read(self, source: HistorySource, found: Mapping[str, Inhabitants]) -> dict[str, NamespaceHistory]:
        options = self.attempt.task.options
        return read_together(source, self.spec, found, timeline=options.timeline, throttling=options.throttling)

    def _screen(self, namespace: str) -> _Screened:
        attempt, retry = self.attempt, self.attempt.task.options.retry
        found = cluster.read_targets(attempt, self.spec, namespace, self.selected.targets[namespace], self.published)
        return [(each, targets.skip(each, self.spec, attempt.now, retry=retry)) for each in found]

    def _give(self, namespace: str, screened: _Screened, give: Callable[[AdviceTarget], Advice]) -> list[Advice]:
        """Give advice on those that are not skipped. Quotas are read only once there is a patch for them to bound."""
        advice = [skip or give(each) for each, skip in screened]
        if not any(each.patch for each in advice) or (quotas := cluster.read_quotas(self.attempt, namespace)) == []:
            return advice
        skips = {Address.of(each.workload): skip for each, skip in screened}
        found = [each for each, skip in screened]
        return targets.within_quotas(found, quotas, lambda each: skips[Address.of(each.workload)] or give(each))
