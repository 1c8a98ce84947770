"""The order of the steps for one ParameterSet whose files we write ourselves."""

from dataclasses import replace
from datetime import timedelta

from .._kube.journal import Action
from .._kube.objects import Kind, uid_of
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome
from .._loop.runner import naming_unfinished
from . import observe, report
from .act.delivery import assign, reload, unpin, write_files
from .act.restart import RestartSlots, evict, eviction_of, hold
from .decide import delivery, images, restart, rivals, stages, undo
from .decide.plan import ParameterPlan
from .decide.planner import make_plan, names_to_read, request_of
from .engines.session import DatabaseUnreachable
from .set_attempt import SetAttempt
from .spec import ParameterSetSpec
from .state import PodRestart, StoppedChange


class ParameterSetSync(SetAttempt):
    """One attempt at one ParameterSet. Each step observes, decides and acts, and the first with an outcome ends it."""

    def __init__(self, attempt: Attempt[ParameterSetSpec], pods: observe.PodServers, slots: RestartSlots) -> None:
        super().__init__(attempt, pods, slots)
        self.observed = images.with_copies(observe.observe_database(attempt), self.state)
        self._plan: ParameterPlan | None = None

    def run(self) -> Outcome:
        seen = self.observed
        paused = report.paused(self.attempt, (*seen.workloads, *seen.config_maps, *seen.pods))
        if hands_off := paused or delivery.owned_by_others(self.spec, seen):
            outcome = naming_unfinished(self.attempt, hands_off, report.unfinished)
            if not paused and outcome is hands_off:  # otherwise the warning about unfinished work has said it
                self.attempt.warn(outcome.message)
        else:
            outcome = self._settle(self._advance())
        return report.with_managers(self.attempt, outcome, (*seen.workloads, *self.observed.config_maps))

    def _advance(self) -> Outcome:
        namespace = self.attempt.subject.namespace
        for role in self.observed.roles:
            delivery.check_file_is_ours(role, namespace)
            if doubt := images.check_file_name(role):
                self.attempt.warn(doubt)
        self.state, abandoned = delivery.without_dropped_files(self.state, self.spec)
        if abandoned:
            self.slots.release_all(self.attempt)
            self.attempt.warn(abandoned)
            self.attempt.event("Abandoned", abandoned, warning=True)
        if asleep := delivery.idled(self.observed):
            self.state = replace(self.state, restart=None)
            return asleep
        return (
            (self.state.restart and self._follow_restart(self.state.restart))
            or self._follow_other_restarts()
            or self._take_back_without_servers()
            or (self.state.stopped and self._keep_stopped(self.state.stopped))
            or delivery.without_pods(self.observed, namespace)
            or self._await_servers()
            or self._with_later_restarts(self._deliver_or_take_back() or self._conclude() or self._restart_next_pods())
        )

    def _follow_restart(self, under_way: PodRestart) -> Outcome | None:
        spec, observed, now = self.spec, self.observed, self.attempt.now
        try:
            plan = self._planned() if restart.is_back(under_way, observed) else None
            verdict = self.pods.decide(restart.judge, spec, under_way, observed, plan, now)
        except DatabaseUnreachable:
            verdict = restart.judge(spec, under_way, observed, None, now, {})
        self.attempt.log_decision(
            f"the restart of {', '.join(under_way.pods)}: {verdict.reason if verdict else 'over'}"
        )
        if isinstance(verdict, Outcome):
            for workload in observed.workloads:
                hold(self.attempt, workload, max(timedelta(), under_way.began_at + spec.restart_timeout - now))
            return verdict
        self.state = replace(self.state, restart=None)
        if verdict:
            self._stop(verdict)
        return None

    def _follow_other_restarts(self) -> Outcome | None:
        if self.state.pending_restart and (
            stop := restart.judge_other_restarts(self.state, self.observed, self._change)
        ):
            self._stop(stop)
        return None

    def _take_back_without_servers(self) -> Outcome | None:
        roles = undo.unserved(self.observed.roles)
        if roles and self._change != (self.state.stopped or self.state).change:
            template = observe.template_of(self.attempt)
            self.state, stop = undo.take_back(self.state, [request_of(role, template, self.state) for role in roles])
            if stop:
                self.attempt.warn(stop.message)
                self._stop(stop)
        return None

    def _await_servers(self) -> Outcome | None:
        outcome = delivery.without_servers(self.observed, self._planned())
        return outcome and undo.with_way_back(outcome, self.state, self.observed.roles)

    def _keep_stopped(self, stop: StoppedChange) -> Outcome | None:
        """Finish taking a change back, and go on only for another change, or for ``retry_stopped``."""
        self._take_back(stop)
        if delivery.stays_stopped(stop, self._change, retries=self._retries):
            return report.taken_back(stop)
        self.state = replace(self.state, stopped=None)
        return None

    def _planned(self) -> ParameterPlan:
        """Return the plan, reading the servers if that has not been done since they last changed."""
        if self._plan is None:
            template, requests = observe.template_of(self.attempt), []
            for role in self.observed.roles:
                self.pods.find(role)
                requests.append(request_of(role, template, self.state))
            readings = self.pods.read(names_to_read(requests))
            self._plan = plan = self.pods.decide(make_plan, self.spec, self.state, self.observed, requests, readings)
            self.state = self.state.with_roles(role.name for role in plan.roles)
            for pod in plan.pods:
                self.attempt.log_decision(
                    f"{pod.name}: live {list(pod.live)}, restart {pod.static}, unpin {pod.pinned}"
                )
        return self._plan

    def _deliver_or_take_back(self) -> Outcome | None:
        try:
            return self._deliver(self._planned())
        except delivery.NotApplied as refusal:
            if not delivery.can_take_back(self.state):
                raise
            self._stop(stop := StoppedChange(change=self._change, reason=refusal.reason, message=refusal.message))
            self._take_back(stop)
            return report.taken_back(stop)

    def _deliver(self, plan: ParameterPlan) -> Outcome | None:
        attempt, servers = self.attempt, self.pods.servers
        delivery.check_other_files(plan)
        # A server that reloads says itself which file overrules ours.
        if not self.spec.engine.reloads_file and (values := rivals.new_values(plan)):
            rivals.refuse_taken(
                attempt.subject.identity, self.state, self.observed, values, observe.other_sets(attempt)
            )
        pending = self.pods.decide(restart.with_pending, self.state, plan)
        begun = delivery.begin(pending, self.observed, plan, self._change, attempt.now)
        self.state = undo.remember(begun.state, plan)
        for warning in (*begun.warnings, *images.overruled_at_start(plan)):
            attempt.warn(warning)
        if begun.is_new:
            self._save(self.state)
            attempt.event("Modifying", "Changing parameters")
        self.observed = write_files(attempt, self.observed, {role.name: role.entries for role in plan.roles})
        unpin(attempt.kube, servers, plan)
        assign(attempt.kube, servers, plan)
        self.state = delivery.after_resets(self.state, plan)
        stale = list(filter(delivery.needs_reload, plan.pods))
        late = [pod for pod in stale if not reload(attempt, servers[pod.name], pod)]
        if copying := images.found_copying(self.spec, self.state, late, attempt.now):
            attempt.warn(f"{', '.join(copying)} copies its configuration at start, so every change needs a restart.")
            self.state = replace(
                self.state, copying_images=[*self.state.copying_images, *copying], reloading_since=None
            )
            self.observed, self._plan = images.with_copies(self.observed, self.state), None
            return self._deliver(self._planned())
        self.state, outcome = delivery.after_reloads(self.spec, self.state, late, attempt.now)
        if stale and not late:
            self._plan = None
            delivery.check_reloaded(self._planned())
            self.state = self.pods.decide(restart.with_pending, self.state, self._planned())
        return outcome

    def _conclude(self) -> Outcome | None:
        self.state, outcome = delivery.conclude(self.state, self.observed, self._planned())
        return stages.next_rung(self._planned(), self.spec.engine) or outcome

    def _with_later_restarts(self, outcome: Outcome) -> Outcome:
        def evictions() -> list[Action]:
            restarts = self.pods.decide(restart.foreseen, self.spec, self._planned(), outcome, self.attempt.now)
            return [eviction_of(pod.pod, names) for pod, names in restarts]

        if not self.observed.not_ready:
            self.attempt.kube.foretell(evictions)
        return outcome

    def _restart_next_pods(self) -> Outcome:
        attempt, observed, plan, change = self.attempt, self.observed, self._planned(), self._change
        self.state, batch = self.pods.decide(restart.next_pods, self.spec, self.state, plan, attempt.now)
        if isinstance(batch, Outcome):
            return batch
        attempt.log_decision(f"next to restart: {', '.join(pod.name for pod in batch)}")
        budgets = attempt.kube.select(observe.DISRUPTION_BUDGET, attempt.subject.namespace)
        if blocked := restart.blocked_by_budget(batch[0], budgets):
            return blocked
        for pod in batch:
            kind = Kind.of(observed.workload_of[uid_of(pod.pod)])
            attempt.subject.reach.check_kind(kind, f"roles.{pod.role.name}.restart")
        if queued := self.slots.take(attempt, observed.workloads, self.spec.restart_timeout):
            return queued
        observe.check_pods_are_as_seen(attempt, observed)
        begun = self.pods.decide(restart.begin, observed, plan, batch, change, attempt.now)
        self._save(replace(self.state, phase="Restarting", restart=begun))
        if not (evicted := [pod for pod in batch if evict(attempt.kube, pod.pod, ", ".join(pod.static))]):
            self.state = replace(self.state, restart=None)
            return restart.over_budget(batch[0], "a PodDisruptionBudget")
        for pod in evicted:
            attempt.event("Restarting", f"Restarting {pod.name} for {', '.join(pod.static)}")
        return restart.under_way(begun)

    def _stop(self, stop: StoppedChange) -> None:
        self.memo.has_tried, self._plan = True, None
        self._save(delivery.stopped(self.state, stop))
        self.attempt.event(stop.reason, stop.message, warning=True)

    def _take_back(self, stop: StoppedChange) -> None:
        self.state = self.state.with_roles(role.name for role in self.spec.roles)
        previous = {name: role.previous_file for name, role in self.state.roles.items()}
        self.observed = write_files(self.attempt, self.observed, previous)
        for pod in restart.pods_to_replace(stop, self.observed):
            evict(self.attempt.kube, pod, "to start from the previous file")

    def _settle(self, outcome: Outcome) -> Outcome:
        self._save(report.settled(self.state, outcome, lambda: self._change))
        self.memo.pending_restart = self.state.pending_restart
        if self.state.restart is None:
            self.slots.release(self.attempt, self.observed.workloads)
        return outcome
