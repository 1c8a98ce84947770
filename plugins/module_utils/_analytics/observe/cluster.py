"""Reads the cluster: the stored progress, the workloads and what is around them, and the Recommendations."""

from ..._kube.errors import Forbidden
from ..._kube.names import PAUSE_ANNOTATION, shortened
from ..._kube.objects import NAMESPACE, Kind, Object, dig, namespace_of, uid_of
from ..._kube.selectors import Requirement, Selector
from ..._loop.attempt import Attempt
from ..._workloads.kinds import HPA
from ..._workloads.lookups import Managers, autoscalers, pods_of
from ..advice import Address, AdviceTarget, ByTarget, NamespaceScope, Recommendations, target_of
from ..spec import AnalyticsSpec, matches_any
from ..state import PROGRESS, ROUND_NOTE, RoundProgress
from .attribution import key_of

_LIMIT_RANGE = Kind("v1", "LimitRange")
_RESOURCE_QUOTA = Kind("v1", "ResourceQuota")


def read_progress(attempt: Attempt[AnalyticsSpec]) -> RoundProgress:
    """Read it from the status and, on Crane's objects, from the annotation."""
    progress = PROGRESS.read(attempt.status) or RoundProgress()
    note = ROUND_NOTE.read(attempt.holder) if attempt.subject.has_upstream_status else None
    return RoundProgress(note.spec_digest, note.round, progress.last_update_time) if note else progress


def list_workloads(
    attempt: Attempt[AnalyticsSpec], spec: AnalyticsSpec, kinds: list[Kind], namespace_selector: Selector | None
) -> tuple[dict[str, list[Object]], NamespaceScope]:
    """List every workload of these kinds, by namespace. A kind that the spec does not name need not be served."""
    attempt.task.cluster.discover_ahead([*kinds, HPA, NAMESPACE])
    kinds = [kind for kind in kinds if spec.resource_selectors is not None or attempt.kube.serves(kind)]
    found = attempt.namespaces(spec.namespaces, namespace_selector)
    namespaces = [name for name in found if not matches_any(name, spec.exclude_namespaces)]

    def listed(namespace: str) -> list[Object]:
        return [workload for kind in kinds for workload in attempt.kube.select(kind, namespace)]

    workloads = dict(zip(namespaces, attempt.task.workers.map(listed, namespaces), strict=True))
    # A list in a namespace that does not exist is merely empty, and a selector passes such a name over.
    named = spec.namespaces or ([] if namespace_selector else found)
    doubtful = [name for name in named if not (workloads.get(name) or matches_any(name, spec.exclude_namespaces))]
    return workloads, NamespaceScope(found, [name for name in doubtful if _is_missing(attempt, name)])


def _is_missing(attempt: Attempt[AnalyticsSpec], namespace: str) -> bool:
    if attempt.subject.has_own_status and namespace == attempt.subject.namespace:
        return False
    try:
        return attempt.kube.find(NAMESPACE, None, namespace) is None
    except Forbidden:
        return False  # unknown, and it is still reported as having no workload


def read_quotas(attempt: Attempt[AnalyticsSpec], namespace: str) -> list[Object] | None:
    """List the ResourceQuotas, or return None without the right to."""
    try:
        return attempt.kube.select(_RESOURCE_QUOTA, namespace)
    except Forbidden:
        return None


def read_targets(
    attempt: Attempt[AnalyticsSpec], spec: AnalyticsSpec, namespace: str, workloads: list[Object], published: ByTarget
) -> list[AdviceTarget]:
    """Add to the workloads of one namespace what else their advice depends on."""
    kube = attempt.kube
    hpas, limit_ranges, managers = autoscalers(kube, namespace), kube.select(_LIMIT_RANGE, namespace), Managers(kube)
    return [
        AdviceTarget(
            workload,
            [] if spec.type == "Resource" else pods_of(kube, workload),
            hpas.get(key_of(workload)),
            limit_ranges,
            managers.of(workload),
            dig(published.get(Address.of(workload)), "status", "recommendedValue"),
            PAUSE_ANNOTATION if not spec.excludes(workload) and attempt.is_paused(workload) else None,
        )
        for workload in workloads
    ]


def read_recommendations(attempt: Attempt[AnalyticsSpec], advice_type: str) -> Recommendations | None:
    """List the subject's own, or return None where advice is not kept: a record needs no CRD, nor a task a name."""
    subject, owner = attempt.subject, attempt.holder
    kind = Kind(subject.kind.api_version, "Recommendation")
    if not (owner and (subject.has_own_status or attempt.kube.serves(kind))):
        return None
    prefix, uid = f"{kind.group}/analytics", uid_of(owner)
    labels = {f"{prefix}-name": shortened(subject.name), f"{prefix}-uid": uid, f"{prefix}-type": advice_type}
    listed = attempt.kube.select(kind, namespace_of(owner), Selector((Requirement(f"{prefix}-uid", "In", (uid,)),)))
    by_target: ByTarget = {}
    for found in sorted(listed, key=lambda each: each["metadata"]["creationTimestamp"]):
        by_target.setdefault(target_of(found.get("spec")), found)
    return Recommendations(kind, owner, subject.namespace, subject.name, advice_type, labels, listed, by_target)


def look_up(attempt: Attempt[AnalyticsSpec], addresses: list[Address]) -> dict[Address, Object | None]:
    """Ask the server for each workload. Those of a kind that it does not serve are left out."""
    kube, kinds = attempt.kube, {each: Kind(each.api_version, each.kind) for each in addresses}
    return {
        each: kube.get(kind, each.namespace, each.name) if each.name else None
        for each, kind in kinds.items()
        if kube.serves(kind)
    }
