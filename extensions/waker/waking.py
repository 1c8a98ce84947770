"""One namespace's wake, a step at a time, through the code of idle_namespace."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal, NamedTuple

from ansible_collections.kubeloop.core.plugins.module_utils._idling.controller import IdleNamespace
from ansible_collections.kubeloop.core.plugins.module_utils._idling.decide.plan import IdlePlan
from ansible_collections.kubeloop.core.plugins.module_utils._idling.decide.stages import is_started
from ansible_collections.kubeloop.core.plugins.module_utils._idling.diverting.decide import judge_visit
from ansible_collections.kubeloop.core.plugins.module_utils._idling.diverting.state import (
    VISITED,
    WakerNote,
    waker_note,
)
from ansible_collections.kubeloop.core.plugins.module_utils._idling.metering import TrafficMeter
from ansible_collections.kubeloop.core.plugins.module_utils._idling.observe import read_policy
from ansible_collections.kubeloop.core.plugins.module_utils._idling.observed import (
    IdlePolicy,
    IdleWorkload,
    ObservedNamespace,
    PolicyAssignment,
)
from ansible_collections.kubeloop.core.plugins.module_utils._idling.spec import (
    DEFAULT_SPEC,
    IDLE_POLICY,
    IdleOptions,
    IdleSpec,
)
from ansible_collections.kubeloop.core.plugins.module_utils._idling.state import SleepCause
from ansible_collections.kubeloop.core.plugins.module_utils._idling.steps import reconcile_namespace
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import NAMESPACE, Object
from ansible_collections.kubeloop.core.plugins.module_utils._kube.reach import Reach
from ansible_collections.kubeloop.core.plugins.module_utils._loop.outcomes import Outcome
from ansible_collections.kubeloop.core.plugins.module_utils._loop.runner import Runner
from ansible_collections.kubeloop.core.plugins.module_utils._loop.subjects import Subject
from ansible_collections.kubeloop.core.plugins.module_utils._loop.task import Task
from ansible_collections.kubeloop.core.plugins.module_utils._workloads.workload_kind import count

WakeState = Literal["waking", "queued", "ready", "failed", "paused", "force-scaled", "ignored"]
_STAYS_ASLEEP: dict[str, WakeState] = {"Paused": "paused", SleepCause.FORCE_SCALED.value: "force-scaled"}


class WorkloadProgress(NamedTuple):
    label: str
    ready: int
    wanted: int


@dataclass(frozen=True)
class WakeProgress:
    state: WakeState
    workloads: tuple[WorkloadProgress, ...] = ()


class NamespaceWake:
    """Each wake is a task of its own, so that it sees CRDs that came after the waker started. All here blocks."""

    def __init__(self, options: IdleOptions, name: str) -> None:
        self._name = name
        self.task = Task(IdleNamespace.module, options, {}, check_mode=False, diff_mode=False)
        self.has_begun = False
        """Whether it has set out to wake the namespace, rather than found it waking or not to be woken."""
        self._workloads: tuple[WorkloadProgress, ...] = ()

    def step(self, *, is_new: bool) -> tuple[Outcome, WakeProgress]:
        def judge(seen: ObservedNamespace) -> IdlePlan:
            plan = judge_visit(seen, is_new=is_new)
            self._workloads = progress_of(seen) or self._workloads
            self.has_begun = self.has_begun or (plan.verdict.reason == VISITED and plan.verdict.is_new_request)
            return plan

        self.task.begin_round()
        meter, assignment = TrafficMeter(self.task), self._assignment()
        subject = Subject.standing_for(assignment.namespace, assignment, assignment.reach)
        (report,) = Runner(self.task, lambda attempt: reconcile_namespace(attempt, meter, judge)).run([subject])
        outcome = report.outcome
        if outcome.reason in _STAYS_ASLEEP:
            return outcome, WakeProgress(_STAYS_ASLEEP[outcome.reason])
        return outcome, WakeProgress("failed" if outcome.state == "failed" else "waking", self._workloads)

    def _assignment(self) -> PolicyAssignment:
        """Without rules, nothing is put to sleep and no slice is made."""
        stand_in: Object = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._name}}
        namespace = self.task.cluster.client().find(NAMESPACE, None, self._name) or stand_in
        note = waker_note(namespace)
        return PolicyAssignment(
            namespace=namespace,
            policy=self._policy(note.policy) if note else None,
            is_covered=False,
            has_rules=False,
            overruled=(),
            spec=replace(_spec_in(note) if note else DEFAULT_SPEC, wake_on_request=True),
            reach=Reach(),
            is_ours=True,
            has_lost_its_policy=False,
            unreadable=None,
            serves_requests=False,
        )

    def _policy(self, key: str) -> IdlePolicy | None:
        """Read the IdlePolicy, of which only a pause matters here."""
        kube, (home, _, name) = self.task.cluster.client(), key.partition("/")
        manifest = kube.find(IDLE_POLICY.kind, home, name) if name and kube.serves(IDLE_POLICY.kind) else None
        return read_policy(Subject.standing_for(manifest, DEFAULT_SPEC, Reach())) if manifest else None


def _spec_in(note: WakerNote) -> IdleSpec:
    return IdleSpec(
        wake_for=timedelta(seconds=note.wake_for),
        max_awake=timedelta(seconds=note.max_awake),
        stateful_head_start=timedelta(seconds=note.stateful_head_start),
        ready_timeout=timedelta(seconds=note.ready_timeout),
    )


def progress_of(seen: ObservedNamespace) -> tuple[WorkloadProgress, ...]:
    """List the workloads that the wake waits for, those that hold data first."""
    woken = (
        each for each in seen.workloads if (each.sleep and not each.sleep.is_solo) or each.label in seen.note.awaited
    )
    awaited = (each for each in woken if each.row.holds_data or each.row.reports_ready_replicas(each.obj))
    return tuple(_progress(seen, each) for each in sorted(awaited, key=lambda each: not each.row.holds_data))


def _progress(seen: ObservedNamespace, workload: IdleWorkload) -> WorkloadProgress:
    """An operator's cluster counts as one, since each tells of its pods in its own way."""
    if not workload.row.reports_ready_replicas(workload.obj):
        return WorkloadProgress(workload.label, int(not workload.sleep and is_started(seen, workload)), 1)
    if workload.sleep:
        return WorkloadProgress(workload.label, 0, workload.sleep.waking_size)
    wanted = workload.size or 0
    return WorkloadProgress(workload.label, min(count(workload.obj, "readyReplicas"), wanted), wanted)
