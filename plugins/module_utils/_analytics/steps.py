"""The order of the steps of a round, in which each selected workload is advised once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .._base import schema
from .._base.errors import Problem, Scope
from .._kube.names import digest
from .._kube.objects import Object
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome, done
from .._loop.subjects import Subject
from .._prometheus.client import Prometheus, PrometheusUnavailable
from . import act, report
from .advice import Address, Advice, AdviceTarget, ByTarget, Recommendations
from .decide import groups, recommendations, rounds, selection, targets
from .decide.selection import WorkloadSelection
from .measuring import Adviser
from .observe import cluster
from .spec import AnalyticsSpec
from .state import Round, RoundProgress, stored_skips
from .upstream import with_config
from .usage import HistoryWindow


@dataclass
class _Measured:
    """Advice by spec digest and namespace. A conflict on the status would otherwise cost every query again."""

    advice: dict[str, dict[str, list[Advice]]] = field(default_factory=dict)


class AnalyticsAttempt:
    """One attempt at one Analytics, and the advice that it has gathered so far."""

    def __init__(self, attempt: Attempt[AnalyticsSpec], prometheus: Callable[[], Prometheus]) -> None:
        self.attempt, self.options, self.prometheus = attempt, attempt.task.options, prometheus
        self.spec, self.warnings = with_config(attempt.spec)
        self.period = self.spec.completion_strategy.period
        self.window = HistoryWindow(attempt.now.replace(second=0, microsecond=0), self.spec.history, self.spec.step)
        self.digest = _digest_of(attempt.subject)
        self.progress = cluster.read_progress(attempt)
        self.measured = attempt.subject.memo(_Measured).advice.setdefault(self.digest, {})
        self.unmeasured: dict[str, Problem] = {}
        self.own: Recommendations | None = None
        self.advice: dict[str, list[Advice]] = {}

    def run(self) -> Outcome:
        attempt = self.attempt
        due = rounds.due_round(self.progress, self.digest, self.period, attempt.now, force=self.options.force)
        if due is None:
            return self._rest()
        self.prometheus()  # without one, fail before anything is read or written
        selected = self._select_for_round()
        if attempt.subject.name and attempt.holder is None:
            self._save(due)  # the record owns the Recommendations, so it comes first
        self.own = cluster.read_recommendations(attempt, self.spec.type)
        plan = rounds.plan_round(due, list(selected.targets), self.period, attempt.now)
        self._recall(selected, sorted(selected.targets.keys() - set(plan.pending)))
        while plan.batch:
            attempt.log_decision(f"advise {len(plan.batch)} of the {len(plan.pending)} namespaces left in the round")
            failures = self._advise(selected, plan)
            is_outage = any(isinstance(each, PrometheusUnavailable) for each in failures.values())
            plan = rounds.after_batch(plan, failures, is_outage=is_outage)
            if self.own and plan.needs_checkpoint:
                self._save(plan.round)
        if self.own and not plan.is_abandoned:
            self._delete_orphans(self.own, selected)
        return self._end(plan)

    def _rest(self) -> Outcome:
        """Report that no round is due. Only a task's own subject has somebody waiting for its standing advice."""
        self.advice = dict(self.measured)
        if not (self.attempt.subject.has_manifest or self.advice):
            selected = self._select()
            self.own = cluster.read_recommendations(self.attempt, self.spec.type)
            self._recall(selected, list(selected.targets))
        act.show_ready(self.attempt)
        next_at = rounds.next_round_at(self.progress, self.period)
        return done("NotDue", "No round is due.", requeue_at=next_at, payload=self._all_advice())

    def _select_for_round(self) -> WorkloadSelection:
        """Select and warn. A failure that is neither the spec's nor the whole task's gets Crane's reason."""
        try:
            selected = self._select()
        except Problem as problem:
            if problem.scope < Scope.TASK and not problem.is_terminal:
                problem.reason = "FailedSelectResource"
            raise
        for warning in self.warnings:
            self.attempt.warn(warning)
        return selected

    def _select(self) -> WorkloadSelection:
        subject, spec = self.attempt.subject, self.spec
        selectors = selection.resource_selectors(spec, subject.reach)
        home = subject.namespace if subject.has_manifest else None
        namespaces = selection.namespace_selector(spec, home, subject.reach, self.options.admin_namespace)
        kinds = sorted({each.selected_kind for each in selectors})
        selected = selection.select(spec, selectors, *cluster.list_workloads(self.attempt, spec, kinds, namespaces))
        for warning in selected.warnings():
            self.attempt.warn(warning)
        return selected

    def _recall(self, selected: WorkloadSelection, namespaces: Sequence[str]) -> None:
        """Gather the advice that stands for these namespaces. Where none is kept, it is measured again."""
        spec, own, skips = self.spec, self.own, stored_skips(self.attempt.status)

        def standing(target: AdviceTarget) -> Advice:
            measured_at = None if self.progress.round else self.progress.last_update_time
            return targets.recall(target, skips.get(Address.of(target.workload)), spec, self.window, measured_at)

        adviser = self._adviser(selected, own.by_target if own else {})
        if own is None:
            self._measure(adviser, namespaces)

        def recall(namespace: str) -> list[Advice]:
            if problem := self.unmeasured.get(namespace):
                raise problem
            return self.measured[namespace] if namespace in self.measured else adviser.recall(namespace, standing)

        self.advice |= zip(namespaces, self.attempt.task.workers.map(recall, namespaces), strict=True)

    def _advise(self, selected: WorkloadSelection, plan: rounds.RoundPlan) -> dict[str, Problem]:
        """Measure the batch and publish its advice. Return a problem for each namespace that has to be tried again."""
        published = self.own.by_target if self.own and not plan.round.after_edit else {}
        if any(name not in self.measured and name not in self.unmeasured for name in plan.batch):
            sizes = {name: len(selected.targets[name]) for name in plan.pending}
            ahead = groups.measured_with(plan.batch, plan.pending[len(plan.batch) :], sizes)
            self._measure(self._adviser(selected, published), ahead)
        failures = {name: self.unmeasured[name] for name in plan.batch if name in self.unmeasured}
        for name in plan.batch:
            failed = [_failure(each, failures[name]) for each in selected.targets[name] if name in failures]
            self.advice[name] = failed or list(self.measured.get(name, ()))
        if self.own:
            fresh = [(name, *each) for name in plan.batch for each in enumerate(self.advice[name]) if each[1].value]
            problems = act.publish_all(self.attempt, self.own, [advice for name, index, advice in fresh])
            for (name, index, advice), problem in zip(fresh, problems, strict=True):
                if problem:
                    failures.setdefault(name, problem)
                    self.advice[name][index] = _failure(advice.workload, problem)
        return failures

    def _measure(self, adviser: Adviser, namespaces: Sequence[str]) -> None:
        """Measure those that this attempt has not yet tried."""
        if due := [name for name in namespaces if name not in self.measured and name not in self.unmeasured]:
            for name, result in adviser.measure(self.prometheus(), due).items():
                if isinstance(result, Problem):
                    self.unmeasured[name] = result
                else:
                    self.measured[name] = result

    def _adviser(self, selected: WorkloadSelection, published: ByTarget) -> Adviser:
        return Adviser(self.attempt, self.spec, self.window, selected, published)

    def _delete_orphans(self, own: Recommendations, selected: WorkloadSelection) -> None:
        doubtful = list(filter(selected.covers, recommendations.unselected(own, selected)))
        orphans = recommendations.orphans(own, selected, cluster.look_up(self.attempt, doubtful))
        self.attempt.log_decision(f"delete {len(orphans)} of {len(own.listed)} Recommendations")
        self.attempt.task.workers.map(self.attempt.kube.delete, orphans)

    def _end(self, plan: rounds.RoundPlan) -> Outcome:
        """Store how far the round has come, and report it. After any problem it stays open."""
        attempt = self.attempt
        self._save(plan.round, finished=plan.first_problem is None)
        if plan.first_problem is None:
            next_at = attempt.now + self.period if self.period and attempt.subject.name else None
            return report.round_finished(self._all_advice(), next_at)
        outcome = report.round_failed(self._all_advice(), plan.first_problem, attempt.now)
        act.show_ready(attempt, outcome)
        attempt.event(outcome.reason, outcome.message, warning=True)
        return outcome

    def _save(self, current: Round, *, finished: bool = False) -> None:
        opened, ended = (None, self.attempt.now) if finished else (current, self.progress.last_update_time)
        missions = report.missions(self._all_advice(), self.own.by_target if self.own else {}, current.start_time)
        act.save_progress(self.attempt, RoundProgress(self.digest, opened, ended), missions)

    def _all_advice(self) -> list[Advice]:
        return [advice for namespace in sorted(self.advice) for advice in self.advice[namespace]]


def _failure(workload: Object, problem: Problem) -> Advice:
    return Advice(workload, "failed", problem.message, problem.reason)


def _digest_of(subject: Subject[AnalyticsSpec]) -> str:
    """Digest the spec, without the defaults that Ansible fills in: a new option would else look like an edit."""
    written = subject.manifest.get("spec")
    return digest(written if subject.has_manifest else schema.without_defaults(AnalyticsSpec, written))
