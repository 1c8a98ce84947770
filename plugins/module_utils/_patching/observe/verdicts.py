"""Reading what a verdict on a target or a gate needs."""

import contextlib
from dataclasses import replace

from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._kube.objects import (
    EVENT,
    POD,
    Kind,
    Object,
    annotations_of,
    controller_of,
    dig,
    labels_of,
    merged,
    namespace_of,
    uid_of,
)
from ..._workloads.idled import is_idled
from ..._workloads.kinds import WORKLOAD_KINDS, workload_kind
from ..._workloads.lookups import pods_of
from ..._workloads.pods import pod_selector
from ..._workloads.workload_kind import PodRevision, is_observed
from ..decide.diagnosis import refusal_in_events
from ..decide.doubts import can_prove
from ..decide.proposals import as_patched
from ..decide.readiness import (
    TIMED_OUT,
    PodsNeeded,
    as_borrower,
    judge_by_borrowers,
    judge_gate,
    judge_target,
    pods_needed,
)
from ..plan import Depth, GateCheck, ReadinessCheck
from ..targets import PatchTarget, Unproved, Unready, Verdict, Watch
from .targets import read_again

_BORROWING_KINDS = [row for row in WORKLOAD_KINDS.values() if row.borrows_templates]


def target_verdict(kube: Client, target: PatchTarget, watch: Watch) -> Verdict:
    """Have a target judged, as it is since our write."""
    if target.generation < watch.generation and target.must_prove_itself:
        read_again(kube, target)
    verdict = judge_target(target, _pods_of_target(kube, target, watch), watch)
    if isinstance(verdict, Unproved) and (
        borrowers := [as_borrower(target, each) for each in _borrowers(kube, target)]
    ):
        return judge_by_borrowers(target, [(each, _pods_of_target(kube, each, watch)) for each in borrowers], watch)
    if isinstance(verdict, Unready) and verdict.final_reason == TIMED_OUT and (said := _refusal(kube, target, watch)):
        return replace(verdict, message=f"{verdict.message}; {said}")
    return verdict


def is_fit_for_a_canary(kube: Client, target: PatchTarget) -> bool:
    if (patched := as_patched(target)) is None or is_idled(target.live or {}):
        return False
    return can_prove(target, patched) or any(can_prove(target, each) for each in _borrowers(kube, target))


def gate_verdict(kube: Client, gate: GateCheck, watch: Watch) -> Verdict:
    objects = gate_objects(kube, gate) if watch.elapsed >= gate.check.delay else []
    return judge_gate(gate, [(obj, _pods(kube, obj, [gate.check], watch)) for obj in objects], watch)


def gate_objects(kube: Client, gate: GateCheck) -> list[Object]:
    if gate.kind and gate.name:
        return list(kube.find_all(gate.kind, gate.namespace, [gate.name]).values())
    return kube.select(gate.kind, gate.namespace, gate.selector) if gate.kind else []


def _borrowers(kube: Client, lender: PatchTarget) -> list[Object]:
    """Return the workloads that run the target's pod template. Without the right to look, it stays unproved."""
    ref, found = lender.ref, []
    if lender.depth == Depth.POD_TEMPLATE and workload_kind(ref.kind).lends_template:
        for row in _BORROWING_KINDS:
            with contextlib.suppress(Forbidden):
                for workload in kube.select(row.kind, ref.namespace) if kube.serves(row.kind) else ():
                    if (source := row.borrowed_template(workload)) and source[:2] == (ref.kind_name, ref.name):
                        found.append(workload)
    return found


def _refusal(kube: Client, target: PatchTarget, watch: Watch) -> str | None:
    if target.live and watch.written_at and workload_kind(target.ref.kind).tells_refusals_in_events:
        with contextlib.suppress(Forbidden):
            return refusal_in_events(target.live, kube.select(EVENT, target.ref.namespace), watch.written_at)
    return None


def _pods_of_target(kube: Client, target: PatchTarget, watch: Watch) -> list[Object]:
    return _pods(kube, target.live, target.checks, watch, target.depth) if target.live else []


def _pods(
    kube: Client, obj: Object, checks: list[ReadinessCheck], watch: Watch, depth: Depth | None = None
) -> list[Object]:
    needed = max((pods_needed(obj, check, watch.elapsed, depth) for check in checks), default=PodsNeeded.NOT_AT_ALL)
    try:
        return _new_pods(kube, obj) if needed else []
    except Forbidden:
        if needed == PodsNeeded.TO_DECIDE:
            raise
        return []  # the deadline still decides


def _new_pods(kube: Client, obj: Object) -> list[Object]:
    """Return the pods of the current revision. Older ones are what the patch may be curing."""
    if Kind.of(obj) == POD:
        return [obj]
    if (revision := workload_kind(obj).pod_revision(obj)) is None:
        return pods_of(kube, obj)
    if not is_observed(obj):
        return []
    value = _value_on_pod_owner(kube, obj, revision) if revision.owner_annotation else revision.value
    if value and pod_selector(obj) is None:  # it has borrowed that along with its template
        obj = merged(obj, {"spec": {"selector": {"matchLabels": {revision.label: value}}}})
    return [pod for pod in pods_of(kube, obj) if value and labels_of(pod).get(revision.label) == value]


def _value_on_pod_owner(kube: Client, workload: Object, revision: PodRevision) -> str | None:
    between, key = workload_kind(workload).pod_owner, revision.owner_annotation
    for owner in kube.select(between.kind, namespace_of(workload), pod_selector(workload)) if between else ():
        is_own = dig(controller_of(owner), "uid") == uid_of(workload)
        if is_own and annotations_of(owner).get(key) == annotations_of(workload).get(key):
            return labels_of(owner).get(revision.label)
    return None
