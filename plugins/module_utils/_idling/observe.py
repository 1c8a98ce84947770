"""Reads the policies and the namespaces of a run, then what one namespace holds."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._base import schema
from .._base.budget import OverBudget
from .._base.clock import real_now
from .._base.errors import Invalid, Problem
from .._kube.client import Client
from .._kube.errors import Conflict, Forbidden
from .._kube.names import PAUSE_ANNOTATION
from .._kube.objects import (
    INGRESS,
    NAMESPACE,
    POD,
    SERVICE,
    Kind,
    Object,
    annotations_of,
    dig,
    is_terminating,
    name_of,
    title_of,
)
from .._loop.attempt import Attempt
from .._loop.options import FromCluster
from .._loop.sources import Sources
from .._loop.subjects import Subject
from .._loop.task import Task
from .._workloads.claims import written_claim
from .._workloads.holders import ClaimHolders
from .._workloads.idled import sleep_note
from .._workloads.kinds import HPA, workload_kind
from .._workloads.lookups import pods_of
from .._workloads.operators import OPERATOR_KINDS, OPERATORS
from .._workloads.switches import SwitchedKind
from .._workloads.workload_kind import WorkloadKind
from .kube_green import SLEEP_INFO
from .metering import TrafficMeter, list_if_allowed
from .observed import IdlePolicy, IdleWorkload, NotYetRead, ObservedNamespace, PolicyAssignment
from .sessions import count_sessions
from .spec import IDLE_POLICY, SLEEPING_KINDS, IdleOptions, IdleSpec, PolicyScope
from .state import AWAKE_UNTIL, NAMESPACE_NOTE, IdlePhase, NamespaceNote, has_markers, read_sleep
from .switch_kinds import DescribedKind


def read_policy(subject: Subject[IdleSpec]) -> IdlePolicy:
    """Read a subject's spec or, where that has a fault, as much as says which namespaces it covers."""
    scope: PolicyScope | None
    try:
        spec = subject.spec.within_reach(subject.reach)
        scope, fault = spec, None
    except Invalid as error:
        spec, scope, fault = IdleSpec(), None, error
        if not isinstance(error, OverBudget):
            with contextlib.suppress(Invalid):
                scope = schema.parse(PolicyScope, subject.manifest.get("spec") or {}, camel=True, strict=False)
    return IdlePolicy(
        namespace=subject.namespace,
        name=subject.name,
        title=subject.title,
        manifest=subject.manifest,
        reach=subject.reach,
        is_object=subject.has_own_status,
        is_task=not subject.has_manifest,
        spec=spec,
        scope=scope,
        fault=fault,
    )


def read_namespaces(task: Task[IdleOptions], names: list[str] | None) -> list[tuple[Object, Problem | None]]:
    """Read these namespaces, or all. One that cannot be read has a stand-in and its problem, so that it fails alone."""
    kube, options = task.cluster.client(), task.options

    def read(name: str) -> tuple[Object | None, Problem | None]:
        stand_in = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        try:
            found = kube.find(NAMESPACE, None, name)
        except Forbidden as problem:
            return stand_in, problem
        if found or options.from_cluster:  # an object may well outlive a namespace that it names
            return found, None
        return stand_in, Problem("It does not exist. Check the name.", reason="NotFound")

    if names is None:
        task.cluster.allow_cluster_wide_lists()
        listed = kube.select(NAMESPACE, None)
        return [(each, None) for each in listed if not (options.protects(name_of(each)) or is_terminating(each))]
    for name in filter(options.protects, () if options.only_namespaces else names):
        task.warn(f"Namespace {name} is never idled. Take it out of the namespaces.")
    results = task.workers.map(read, [name for name in names if not options.protects(name)])
    return [(each, problem) for each, problem in results if each and not is_terminating(each)]


def read_rivals(
    task: Task[IdleOptions], own: set[tuple[str, str]], names: list[str]
) -> tuple[list[IdlePolicy], set[str]]:
    """Return the policies that a narrowed run left out, and the namespaces where it may not look for them."""
    kube, wanted, hidden = task.cluster.client(), task.options.from_cluster, set[str]()
    if not (wanted and (wanted.namespaces or task.options.picks_policies)):
        return [], hidden

    def rivals_in(home: str) -> list[IdlePolicy]:
        options = replace(task.options, from_cluster=FromCluster(api_version=wanted.api_version, namespaces=[home]))
        try:
            subjects = Sources(options, (IDLE_POLICY, SLEEP_INFO), ()).subjects(kube, IdleSpec, {}, needs_name=False)
        except Forbidden:
            hidden.add(home)
            return []
        others = (each for each in subjects if (each.namespace, each.name) not in own)
        return [read_policy(each) for each in others if not is_terminating(each.manifest)]

    found = task.workers.map(rivals_in, [task.options.admin_namespace, *names])
    return [rival for rivals in found for rival in rivals], hidden


def read_namespace(attempt: Attempt[PolicyAssignment], obj: Object, sizes: dict[str, int]) -> ObservedNamespace:
    """Read the note, and list all that may be asleep, whatever the spec selects today."""
    kube, spec, note = attempt.kube, attempt.spec.spec, NAMESPACE_NOTE.read(obj) or NamespaceNote()
    listed, unlisted = list[tuple[Kind, Object, bool]](), []
    switched = {kind: OPERATOR_KINDS[kind] for kind in note.switched if kind in OPERATOR_KINDS}
    switched |= {each.named: DescribedKind(each) for each in note.switch_kinds} | attempt.spec.switched_kinds

    def kinds() -> Iterator[Kind]:
        yield from dict.fromkeys((*SLEEPING_KINDS, *sorted(spec.extra_kinds | note.kinds | switched.keys())))
        # Should the note be lost, a sleeper at a floor still leads to the HPA that was lowered for it.
        is_noted = note.phase != IdlePhase.AWAKE or HPA in note.kinds
        if not is_noted and any(sleep_note(each).level for _, each, _ in listed):
            yield HPA

    for kind in kinds():
        try:
            if kube.serves(kind):
                (_check_switchable if kind in switched else _check_scalable)(kube, kind)
                living = (each for each in kube.select(kind, name_of(obj)) if not is_terminating(each))
                listed += [(kind, each, _is_paused(attempt, each)) for each in living]
        except (Forbidden, Invalid) as problem:
            unlisted += [problem] if kind not in SLEEPING_KINDS or spec.idles(kind) else []
    with contextlib.suppress(Forbidden, Invalid):  # which the listing has met as well
        for warning in _unserved(kube, spec):
            attempt.task.warn(warning)

    def workload(kind: Kind, each: Object) -> IdleWorkload:
        row = _switched_row(switched[kind], each, kind in note.kinds) if kind in switched else workload_kind(kind)
        return _workload(kube, kind, each, row)

    return ObservedNamespace(
        assignment=attempt.spec,
        obj=obj,
        now=attempt.now,
        real_time=real_now(),
        marker_prefix=attempt.task.options.marker_prefix,
        note=note,
        awake_until=annotations_of(obj).get(AWAKE_UNTIL),
        workloads=[workload(kind, each) for kind, each, is_paused in listed if not is_paused],
        paused=[workload(kind, each) for kind, each, is_paused in listed if is_paused],
        unlisted=unlisted,
        sizes_before_pause=dict(sizes),
    )


def look_up(attempt: Attempt[Any], meter: TrafficMeter, seen: ObservedNamespace, need: NotYetRead) -> ObservedNamespace:
    """Return the namespace with the answer to what a decision has asked."""
    kube, name, spec = attempt.kube, name_of(seen.obj), seen.spec
    answer: object = None
    match need.question:
        case "sizes":
            sized = {each: replace(each, size=_scale_of(kube, each.obj)) for each in need.about}
            return replace(seen, workloads=[sized.get(each, each) for each in seen.workloads])
        case "traffic" if spec.traffic:
            answer = meter.read(kube, name, spec.traffic, need.about)
        case "autoscalers":
            seen = with_hpas(attempt, seen, are_needed=need.about)
        case "hpa refusals":
            answer = {hpa.label: said for hpa, level in need.about.items() if (said := _refusal(kube, hpa, level))}
        case "entrances" | "services":
            answer = list_if_allowed(kube, SERVICE if need.question == "services" else INGRESS, name)
        case "pods":
            answer = [pods_of(kube, workload.obj) for workload in need.about]
        case "solo pods":
            answer = {workload.label: pods_of(kube, workload.obj) for workload in need.about}
        case "sessions":
            answer = {name_of(pod): count_sessions(kube, pod) for pod in need.about}
        case "void claims":
            holders, claims = ClaimHolders(attempt.task), (written_claim(each.obj) for each in seen.everything)
            answer = [claim for claim in claims if claim and holders.absence_of(claim)]
        case "builds":
            answer = kube.select(POD, name, having=str(spec.build_selector))
        case "ingresses":
            answer = _ingresses(attempt, seen)
    return replace(seen, answers={**seen.answers, need.question: answer})


def _ingresses(attempt: Attempt[Any], seen: ObservedNamespace) -> list[Object]:
    # Without a rule, who may not list Ingresses has hooked none.
    with contextlib.nullcontext() if seen.spec.ingress_rule else contextlib.suppress(Forbidden):
        return [each for each in attempt.kube.select(INGRESS, name_of(seen.obj)) if not _is_paused(attempt, each)]
    return []


def with_hpas(attempt: Attempt[Any], seen: ObservedNamespace, *, are_needed: bool) -> ObservedNamespace:
    """Add the HPAs to the workloads. None stands in the way of a sleep at zero, so that needs no right to list them."""
    listed, known = list[Object](), {each.label for each in seen.everything}
    with contextlib.nullcontext() if are_needed else contextlib.suppress(Forbidden):
        listed = attempt.kube.select(HPA, name_of(seen.obj))
    hpas = (_workload(attempt.kube, HPA, each, workload_kind(HPA)) for each in listed if not is_terminating(each))
    new = [each for each in hpas if each.label not in known]
    paused = [each for each in new if _is_paused(attempt, each.obj)]
    workloads = [*seen.workloads, *(each for each in new if each not in paused)]
    return replace(seen, workloads=workloads, paused=[*seen.paused, *paused])


def _refusal(kube: Client, hpa: IdleWorkload, level: int) -> str | None:
    """Try to lower an HPA by a dry run, since not every runner has been given that right."""
    try:
        kube.preview(hpa.obj, hpa.row.resized(level))
    except Forbidden as problem:
        return problem.message
    return None


def _is_paused(attempt: Attempt[Any], obj: Object) -> bool:
    return PAUSE_ANNOTATION in annotations_of(obj) and attempt.is_paused(obj)


def _check_scalable(kube: Client, kind: Kind) -> None:
    if not workload_kind(kind).sleeps:
        kube.reach.check_kind(kind, "scale_kinds")
        resource = kube.resource(kind)
        if not resource.namespaced or "scale" not in resource.subresources:
            raise Invalid(f"scale_kinds: {kind.qualified} is not a namespaced kind with /scale. Remove it.")


def _check_switchable(kube: Client, kind: Kind) -> None:
    """The spec of a known operator's kind was checked when it slept, and what we began is always finished."""
    if kind not in OPERATOR_KINDS:
        kube.reach.check_kind(kind, "switch_kinds")
    if not kube.resource(kind).namespaced:
        raise Invalid(f"switch_kinds: {kind.qualified} is not a namespaced kind. Remove it.")


def _unserved(kube: Client, spec: IdleSpec) -> Iterator[str]:
    described = [each.named for each in spec.switch_kinds or ()]
    for option, kinds in (("scale_kinds", spec.extra_kinds), ("switch_kinds", described)):
        for kind in (each for each in kinds if not kube.serves(each)):
            yield f"{option}: the cluster has no {kind.kind} in {kind.api_version}. Check both."
    for name in spec.operators or ():
        if not any(kube.serves(row.kind) for row in OPERATORS[name]):
            kinds_wanted = ", ".join(f"{row.kind.kind} in {row.kind.api_version}" for row in OPERATORS[name])
            yield f"operators: the cluster has none of the kinds of {name}: {kinds_wanted}."


def _switched_row(row: SwitchedKind, obj: Object, may_be_scaled: bool) -> WorkloadKind:
    """A sleeper wakes the way that it fell asleep, whatever the spec says today."""
    note = sleep_note(obj)
    if note.switch and row.using(note.switch).size(obj) == note.level:
        return row.using(note.switch)
    if may_be_scaled and has_markers(obj) and not note.switch:
        return workload_kind(row.kind)
    return row.using(row.switch.as_found(obj))


def _workload(kube: Client, kind: Kind, obj: Object, row: WorkloadKind) -> IdleWorkload:
    """Read a workload. Its ``/scale`` takes a request, so that is read now only where there are markers to check."""
    is_marked = has_markers(obj)
    sleep = read_sleep(obj) if is_marked else None
    size = row.size(obj) if row.sleeps else _scale_of(kube, obj) if is_marked else None
    sleep = sleep if sleep and sleep.level == size else None
    return IdleWorkload(obj, kind, row, f"{kind.kind}/{name_of(obj)}", size, sleep)


def _scale_of(kube: Client, obj: Object) -> int:
    scale = kube.get(Kind.of(obj), obj["metadata"]["namespace"], name_of(obj), "scale")
    if scale is None:
        raise Conflict(f"{title_of(obj)} went away while it was being read. Run again.", 409)
    return int(dig(scale, "spec", "replicas", default=0))
