"""Points the Services of a sleeping namespace at the waker, and takes that back as they wake."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._base.errors import Problem, Scope, listing
from ..._kube.errors import Conflict, Forbidden, NotFound
from ..._kube.objects import INGRESS, NAMESPACE, POD, SERVICE, Object, dig, labels_of, name_of
from ..._loop.attempt import Attempt
from ..decide.plan import IdlePlan, PutToSleep
from ..observe import read_namespace
from ..observed import ObservedNamespace, PolicyAssignment
from ..state import IdlePhase
from .decide import Diversion, plan_diversion, sets_diversion_up, still_needed, wants_diversion
from .routes import HTTP_ROUTE, routes_of
from .slices import mending, service_of, unserved_services, waker_addresses
from .state import (
    ENDPOINT_SLICE,
    INSTALLATION_LABEL,
    KUBERNETES_SLICES,
    OUR_SLICES,
    VISITED,
    WAKER_NOTE,
    WAKER_PODS,
    has_waker_note,
)

_HANDOVER_SECONDS = 10


def divert(attempt: Attempt[PolicyAssignment], seen: ObservedNamespace) -> None:
    """Bring the note and the slices in line with the namespace. Where the waker is not used, this sends nothing."""
    if not _is_concerned(attempt, seen.obj):
        return
    kube, namespace, stored = attempt.kube, seen.obj, WAKER_NOTE.read(seen.obj)
    slices = _our_slices(attempt, seen)
    wanted = _wanted(attempt, seen, slices)
    if wanted.note and wanted.note != stored:
        namespace = kube.patch(namespace, WAKER_NOTE.patch(wanted.note), bookkeeping=True, detail="told the waker")
        if wanted.gaps:
            attempt.warn(f"Not every request can wake it: {listing(wanted.gaps, '; ')}.")
    _write_slices(attempt, slices, wanted.slices)
    kept = set(map(name_of, wanted.slices))
    if spent := [each for each in slices if name_of(each) not in kept]:
        _delete_slices(attempt, replace(seen, obj=namespace), spent)
    if not wanted.note and has_waker_note(namespace):
        kube.patch(namespace, WAKER_NOTE.patch(None), bookkeeping=True, detail="released from the waker")
    elif wanted.note and sets_diversion_up(seen) and kube.journal.actions:
        _refuse_if_overtaken(attempt, namespace)


def refuse_stale_sleep(attempt: Attempt[PolicyAssignment], plan: IdlePlan) -> None:
    """What a pass finds running in a namespace that it read as asleep may be what the waker has just started."""
    if has_waker_note(plan.seen.obj) and any(isinstance(step, PutToSleep) for step in plan.steps):
        _refuse_if_overtaken(attempt, plan.seen.obj)


@contextlib.contextmanager
def diverting_after_failure(attempt: Attempt[PolicyAssignment]) -> Iterator[None]:
    """A sleep or a wake that fails has still stopped or started some workloads, and their Services must follow."""
    try:
        yield
    except Problem as problem:
        if problem.scope == Scope.TARGET:
            with contextlib.suppress(Problem):  # the first failure is the one to report
                namespace = attempt.kube.find(NAMESPACE, None, attempt.subject.name)
                if namespace and _is_concerned(attempt, namespace):
                    divert(attempt, read_namespace(attempt, namespace, {}))
        raise


def _is_concerned(attempt: Attempt[PolicyAssignment], namespace: Object) -> bool:
    return attempt.spec.spec.wake_on_request or has_waker_note(namespace)


def _our_slices(attempt: Attempt[PolicyAssignment], seen: ObservedNamespace) -> list[Object]:
    try:
        return attempt.kube.select(ENDPOINT_SLICE, name_of(seen.obj), having=OUR_SLICES)
    except Forbidden as problem:
        if seen.spec.wake_on_request:
            message = f"wake_on_request needs the rights that install_waker grants. {problem.message}"
            raise Forbidden(message, problem.status) from problem
    # The role install takes the slices away together with this right.
    attempt.warn("It may not list EndpointSlices, so any that lead to the waker are left to the waker.")
    return []


def _wanted(attempt: Attempt[PolicyAssignment], seen: ObservedNamespace, slices: Sequence[Object]) -> Diversion:
    if not wants_diversion(seen):
        return Diversion()
    kube, name = attempt.kube, name_of(seen.obj)
    services, pods = {name_of(each): each for each in kube.select(SERVICE, name)}, kube.select(POD, name)
    if not sets_diversion_up(seen):
        # A task that only serves a trigger may not have been told the admin namespace.
        home = labels_of(slices[0]).get(INSTALLATION_LABEL) if slices else None
        return still_needed(seen, slices, services, pods, _waker_addresses(attempt, home) if home else [])
    entrances = (each for kind in (INGRESS, HTTP_ROUTE) if kube.serves(kind) for each in kube.select(kind, name))
    routes, home = [route for each in entrances for route in routes_of(each)], attempt.task.options.admin_namespace
    return plan_diversion(seen, routes, services, pods, (home, _waker_addresses(attempt, home)))


def _waker_addresses(attempt: Attempt[PolicyAssignment], home: str) -> list[str]:
    """Find the waker's pods, which are beyond a tenant's reach. No spec has a say in where they are looked for."""
    kube = attempt.task.cluster.client(fresh=attempt.kube.fresh)
    if not (addresses := waker_addresses(kube.select(POD, home, having=WAKER_PODS))):
        attempt.task.warn(
            f"No waker is ready in {home}, so no request wakes anything. Check its pods, or install_waker."
        )
    return addresses


def _write_slices(attempt: Attempt[PolicyAssignment], slices: Sequence[Object], wanted: Sequence[Object]) -> None:
    live = {name_of(each): each for each in slices}
    for each in wanted:
        if (present := live.get(name_of(each))) is None:
            attempt.kube.create(each, detail="leads to the waker")
        elif patch := mending(present, each):
            with contextlib.suppress(NotFound):  # a wake has taken it away
                attempt.kube.patch(present, patch, detail="follows the waker")


def _delete_slices(attempt: Attempt[PolicyAssignment], seen: ObservedNamespace, slices: Sequence[Object]) -> None:
    """After a visit, first let Kubernetes list the ready pods, or a proxy would have no server for a moment."""
    kube, services = attempt.kube, set(map(service_of, slices))

    def are_served() -> bool:
        own = list(kube.scan(ENDPOINT_SLICE, name_of(seen.obj), KUBERNETES_SLICES))
        return services.isdisjoint(unserved_services(own))

    if seen.note.woke_for == VISITED and seen.note.phase != IdlePhase.ASLEEP:
        attempt.task.poll(are_served, _HANDOVER_SECONDS)
    _refuse_if_overtaken(attempt, seen.obj)  # they may be those of a sleep that began since
    for each in slices:
        kube.delete(each, detail="led to the waker")


def _refuse_if_overtaken(attempt: Attempt[PolicyAssignment], namespace: Object) -> None:
    """A pass and the waker work side by side. Whichever has read the namespace too early must decide again."""
    current = attempt.kube.get(NAMESPACE, None, name_of(namespace))
    if dig(current, "metadata", "resourceVersion") != dig(namespace, "metadata", "resourceVersion"):
        raise Conflict(f"Namespace {name_of(namespace)} has changed meanwhile. Run again.", 409)
