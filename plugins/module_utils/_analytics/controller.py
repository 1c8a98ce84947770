"""analytics_round: advises workloads on their size."""

from collections.abc import Sequence
from typing import Any

from .._base.errors import Invalid, Problem
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.outcomes import Outcome
from .._loop.subjects import Subject, SubjectReport
from .._loop.task import Task
from .._prometheus.client import Prometheus
from . import report
from .spec import ANALYTICS, RECOMMENDATION, AnalyticsOptions, AnalyticsSpec
from .upstream import CRANE_ANALYTICS


class AnalyticsRound(Controller[AnalyticsSpec, AnalyticsOptions]):
    """Advises workloads on their size, from their history in Prometheus."""

    module = "analytics_round"
    options_type = AnalyticsOptions
    spec_type = AnalyticsSpec
    kinds = (ANALYTICS, CRANE_ANALYTICS)
    companions = (RECOMMENDATION,)
    needs_name = False

    def __init__(self, task: Task[AnalyticsOptions]) -> None:
        super().__init__(task)
        self._client = task.keep_open(Prometheus(self.options.prometheus)) if self.options.prometheus else None
        self._returns: dict[str, Any] = {}

    def reconcile(self, attempt: Attempt[AnalyticsSpec]) -> Outcome:
        from .steps import AnalyticsAttempt

        # Only the status can conflict, and that has been read again. Nothing is gained by reading every target again.
        attempt.trust_earlier_reads()
        return AnalyticsAttempt(attempt, self._prometheus).run()

    def show_problem(self, attempt: Attempt[AnalyticsSpec], problem: Problem) -> None:
        from . import act
        from .observe import cluster

        if attempt.subject.has_upstream_status:
            cluster.read_progress(attempt)  # raises if a later release has stored it, whose object is left as it is
            act.show_ready(attempt, problem)

    def run(self, subjects: Sequence[Subject[AnalyticsSpec]]) -> list[SubjectReport]:
        reports = super().run(subjects)
        self._returns = report.build_returns(reports, everything=self.options.report == "all")
        if omitted := self._returns["totals"]["omitted"]:
            self.task.warn(f"The advice and patches for {omitted} workloads did not fit. For all, set report: all.")
        return reports

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        return self._returns

    def _prometheus(self) -> Prometheus:
        if self._client is None:
            raise Invalid("A round is due, and the task has no prometheus. Set prometheus.url.", reason="NoPrometheus")
        return self._client
