"""The order of the steps for a PolarDBXParameter."""

import contextlib
from dataclasses import replace
from datetime import timedelta

from ..._kube.objects import Kind, name_of
from ..._loop.attempt import Attempt
from ..._loop.outcomes import Outcome, done, skipped
from ..._workloads.lookups import Managers
from .. import report
from ..act.restart import RestartSlots
from ..spec import PolarDBXOptions
from ..state import PendingPod
from . import act
from .decide import steps
from .decide.plan import NodePlan, check_operator_would_deliver, involves_stores, plan_nodes
from .observe import ClusterReader
from .spec import CLUSTER, OVERRIDES_KEY, PolarDBXSpec
from .state import SNAPSHOT, SNAPSHOT_KEY, NodeRestart, read_work

_CLAIM = timedelta(minutes=30)


class PolarDBXSync:
    """One attempt at one PolarDBXParameter. The first step with an outcome ends it."""

    def __init__(self, attempt: Attempt[PolarDBXSpec], slots: RestartSlots) -> None:
        self.attempt, self.spec, self.slots, subject = attempt, attempt.spec, slots, attempt.subject
        self.options = attempt.task.options.polardbx or PolarDBXOptions()
        self.reader = ClusterReader(attempt, self.options)
        self.cluster, self.memo = self.reader.cluster, subject.memo(report.ParameterMemo)
        self.state = read_work(subject.manifest if subject.has_own_status else None, attempt.status)
        self.applied = SNAPSHOT.read(attempt.status) if attempt.status.get(SNAPSHOT_KEY) else None

    def run(self) -> Outcome:
        try:
            with contextlib.closing(self.reader):
                outcome = self._hands_off() or self._advance(self._plan())
        finally:
            owed = sorted(self.state.restarts.items(), key=lambda each: (each[1].role == "cn", each[0]))
            self.memo.pending_restart = [
                PendingPod(role=it.role, pod=name, parameters=it.parameters) for name, it in owed
            ]
        managers = Managers(self.attempt.kube).of(self.cluster)
        return replace(outcome, extra={"managed_by": managers} if managers else {}, omits_writes=True)

    def _advance(self, nodes: list[NodePlan]) -> Outcome:
        # No restart is asked for until every XStore has its file, since an XStore would serve the restart first.
        return steps.held_up(self.state, nodes) or self._deliver(nodes) or self._restart(nodes) or self._finish()

    def _hands_off(self) -> Outcome | None:
        if self.reader.is_paused_by_operator():
            return skipped("Paused", "The annotation pause on the PolarDB-X operator's pod covers this namespace.")
        if paused := report.paused(self.attempt, [self.cluster]):
            return paused
        if not steps.is_at_rest(self.cluster):
            return steps.busy(self.cluster, is_our_doing=name_of(self.cluster) in self.state.restarts)
        steps.refuse_rivals(self.spec, self.reader.other_parameters())
        return None

    def _plan(self) -> list[NodePlan]:
        attempt, spec, reader = self.attempt, self.spec, self.reader
        self.state = steps.with_managed(self.state, spec, self.applied)
        template, stores = reader.template(), []
        if involves_stores(self.state):
            if warning := check_operator_would_deliver(spec, self.cluster, is_object=attempt.subject.has_own_status):
                attempt.warn(warning)
            stores = reader.stores()
        nodes = reader.decide(plan_nodes, spec, self.state, template, self.cluster, stores)
        for node in nodes:
            attempt.log_decision(f"{node.name}: differing {list(node.differing)}, restart {node.needs_restart}")
        return nodes

    def _deliver(self, nodes: list[NodePlan]) -> Outcome | None:
        attempt, kube, reader = self.attempt, self.attempt.kube, self.reader
        retries = attempt.task.options.retry_stopped and not self.memo.has_tried
        self.state = steps.with_changes(self.state, nodes, retries=retries)
        if self.state.updates or self.state.restarts or any(node.differing for node in nodes):
            act.store_state(attempt, self.state)
            attempt.set_status({"phase": "Creating" if self.options.beside_operator else "Modifying"})
            attempt.save()
        for node in (each for each in nodes if each.role == "cn"):
            server, config_map = reader.metadata(), reader.config_map(node.obj)
            act.store_rows(kube, server, node)
            act.edit_file(kube, config_map, "cn", dict.fromkeys(self.state.managed["cn"]) | node.wanted)
        self.state, due, failure = steps.next_updates(self.state, nodes)
        for node in due:
            # The operator only ever adds to the overrides.
            act.edit_file(kube, reader.config_map(node.obj), OVERRIDES_KEY, node.resets)
            if kept := sorted((node.differing.keys() & node.resets.keys()) - set(node.needs_restart)):
                attempt.warn(f"The {node.role} pods keep their values of {', '.join(kept)} until they next start.")
            act.set_flags(kube, node.obj, {"updateConfigMap": True})
            self.memo.has_tried = True
        if failure or not due:
            return failure
        act.store_state(attempt, self.state)
        return steps.busy(due[0].obj)

    def _restart(self, nodes: list[NodePlan]) -> Outcome | None:
        """Restart one XStore at a time, so that the shards are never all down together."""
        for node in (each for each in nodes if each.name in self.state.restarts):
            restart, pods = self.state.restarts[node.name], self.reader.pod_uids(node.obj)
            if not steps.was_asked(restart, pods):
                queued = self.slots.take(self.attempt, [self.cluster], _CLAIM)
                return queued or self._ask_restart(node, replace(restart, pods=pods))
            # This round's list may be from before another run set the flag.
            current = self.attempt.kube.get(Kind.of(node.obj), self.reader.namespace, node.name)
            if current and not steps.is_at_rest(current):
                return steps.busy(current)
            left = {name: each for name, each in self.state.restarts.items() if name != node.name}
            self.state = replace(self.state, restarts=left)
        return None

    def _ask_restart(self, node: NodePlan, restart: NodeRestart) -> Outcome:
        kube = self.attempt.kube
        self._store_restart(node, restart)
        obj = kube.find(CLUSTER, self.reader.namespace, node.name) if node.role == "cn" else node.obj
        if obj is None or not steps.is_at_rest(obj):
            return steps.busy(node.obj)
        style = "restart" if self.spec.of(node.role).restart_type == "restart" else "rollingRestart"
        act.set_flags(kube, obj, {"restarting": True, "restartingType": style})
        self._store_restart(node, replace(restart, is_asked=True))
        self.attempt.event("Restarting", f"Restarting {node.name} for {', '.join(restart.parameters)}")
        return steps.busy(obj)

    def _store_restart(self, node: NodePlan, restart: NodeRestart) -> None:
        self.state = replace(self.state, restarts=self.state.restarts | {node.name: restart})
        act.store_state(self.attempt, self.state)

    def _finish(self) -> Outcome:
        attempt = self.attempt
        attempt.set_status(steps.finished(attempt.status, self.spec, self.applied, attempt.now))
        attempt.save()
        act.store_state(attempt, None)
        self.slots.release(attempt, [self.cluster])
        return done("InSync", "The metadata database and every XStore's configuration have their values.")
