"""release_info says what a removed runner leaves behind. release_sweep removes what is ours, once all is settled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from ..._base.errors import Problem, listing
from ..._kube.names import PAUSE_ANNOTATION
from ..._kube.objects import Kind, Object, annotations_of, labels_of, name_of, namespace_of, title_of
from ..._kube.reach import Reach
from ..._loop.attempt import Attempt
from ..._loop.controller import Controller
from ..._loop.kinds import ManagedKind
from ..._loop.options import SOURCES, TaskOptions
from ..._loop.outcomes import Outcome, deferred, done, failed
from ..._loop.runner import Runner
from ..._loop.subjects import Subject, SubjectReport
from .act import SweepWrites
from .decide import marks
from .decide.loose_ends import identity_of, loose_ends, without_crds
from .decide.scope import crd_refusals, misspellings, scope_refusals
from .decide.topics import LooseEnd, Topic, in_words, place_of
from .observe import Inventory, crds_of_others, objects_outside, take_inventory
from .spec import ReleaseOrder, ReleaseQuestion, ReleaseScope

Scope = TypeVar("Scope", bound=ReleaseScope)

_CLUSTER_WIDE = {"apiVersion": "", "kind": "Cluster", "metadata": {"name": "objects"}}
_SLEEPS = (Topic.NAMESPACE_ASLEEP, Topic.WORKLOAD_ASLEEP, Topic.SWITCHED_OFF, Topic.HOOKED)
_GIVEN_UP = (Topic.DEFERRED, Topic.CLAIM, Topic.CHAIN)


class _ReleaseStep(Controller[Scope, TaskOptions]):
    kinds = (ManagedKind(Kind("", "Release"), "", ReleaseScope),)
    needs_name = False
    not_offered = (*SOURCES, "name", "namespace", "state_namespace", "shard", "allowed_kinds")

    def _refusals(self, scope: Scope, seen: Inventory) -> list[str]:
        """Say why nothing may be released."""
        if seen.unread:
            return _unknowns(seen)
        has_work = bool(SweepWrites(seen.objects, restarts_pods=False))
        return [*scope_refusals(seen.area, seen.namespaces, has_work=has_work), *self._crd_refusals(scope, seen)]

    def _crd_refusals(self, scope: Scope, seen: Inventory) -> list[str]:
        if not scope.removes_crds:
            return []
        return list(crd_refusals(seen.area, objects_outside(self.task.cluster.client(), seen.area)))


class ReleaseInfo(_ReleaseStep[ReleaseQuestion]):
    module = "release_info"
    spec_type = ReleaseQuestion

    def reconcile(self, attempt: Attempt[ReleaseQuestion]) -> Outcome:
        seen = take_inventory(self.task, attempt.spec.namespaces)
        ends, refusals = loose_ends(seen.objects, seen.area), self._refusals(attempt.spec, seen)
        if attempt.spec.warn:
            self._warn(attempt, seen, ends)
        if attempt.spec.removes_crds and (staying := crds_of_others(attempt.kube)):
            attempt.warn(
                f"install_remove_crds: these stay, since the role did not install them: "
                f"{listing(sorted(map(name_of, staying)))}. Delete them with whatever did."
            )
        facts = {"refusals": refusals, "left": list(map(_entry, ends)), **_errands(seen, ends)}
        return done("Unchanged", f"{len(ends)} things are left.", payload=facts)

    def _warn(self, attempt: Attempt[ReleaseQuestion], seen: Inventory, ends: Sequence[LooseEnd]) -> None:
        asleep = {end.place for end in ends if end.topic == Topic.NAMESPACE_ASLEEP}
        named = (end for end in ends if end.topic != Topic.WORKLOAD_ASLEEP or end.place not in asleep)
        scope = attempt.spec
        doubts = _unknowns(seen) or [*misspellings(seen.area, seen.namespaces), *self._crd_refusals(scope, seen)]
        for text in (*in_words(map(without_crds, named) if scope.removes_crds else named), *doubts):
            attempt.warn(text)

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        return {key: value for report in reports for key, value in (report.outcome.payload or {}).items()}


def _unknowns(seen: Inventory) -> list[str]:
    causes = listing([problem.message for problem in seen.unread], " ", most=2)
    remedy = "Use an administrator's login, and mend or delete any APIService that is not available."
    return [f"Not all of the cluster can be read, so what is left is unknown. {causes} {remedy}"] if causes else []


def _entry(end: LooseEnd) -> Object:
    address = {"kind": end.obj["kind"], "namespace": namespace_of(end.obj), "name": name_of(end.obj)}
    return address | {"topic": end.topic.name.lower()}


def _errands(seen: Inventory, ends: Sequence[LooseEnd]) -> Object:
    """Return the options for the modules that wake and settle."""
    ends = [end for end in ends if not end.needs_a_person]
    rollouts = [
        {"subject": identity_of(end.obj), "is_experimental": end.topic == Topic.SEARCH}
        | ({"state_namespace": end.place} if marks.is_record(end.obj) else {})
        for end in ends
        if end.topic in (Topic.ROLLOUT, Topic.SEARCH)
    ]
    return {
        "namespaces": None if seen.area.is_everything else sorted(filter(seen.area.covers, seen.namespaces)),
        "asleep": sorted({end.place for end in ends if end.topic in _SLEEPS}),
        "rollouts": rollouts,
        "parameter_sets": [
            {"api_version": end.obj["apiVersion"], "namespaces": [end.place], "name": name_of(end.obj)}
            for end in ends
            if end.topic == Topic.PARAMETERS
        ],
    }


class ReleaseSweep(_ReleaseStep[ReleaseOrder]):
    """Its subjects are namespaces. One in which anything is unsettled keeps all that it has."""

    module = "release_sweep"
    spec_type = ReleaseOrder

    def run(self, subjects: Sequence[Subject[ReleaseOrder]]) -> list[SubjectReport]:
        order = subjects[0].spec
        self._seen = seen = take_inventory(self.task, order.namespaces)
        if refusals := self._refusals(order, seen):
            raise Problem(" ".join(refusals), reason="NotReleased")
        for other in sorted(set(seen.area.others.values())) if order.namespaces is None else ():
            self.task.warn(f"What the installation in {other} serves is left as it is.")
        self._objects, self._ends = defaultdict[str, list[Object]](list), defaultdict[str, list[LooseEnd]](list)
        for obj in seen.objects:
            self._objects[place_of(obj)].append(obj)
        for end in loose_ends(seen.objects, seen.area):
            for place in filter(seen.area.covers, {end.place, *end.reaches}):
                self._ends[place].append(end)
        places = [place for place, objects in self._objects.items() if self._has_work(order, place, objects)]
        self._unreleased: list[SubjectReport] = []
        reports = self._sweep(order, [place for place in places if place != seen.area.home])
        self._unreleased = [report for report in reports if report.outcome.state != "done"]
        reports += self._sweep(order, [place for place in places if place == seen.area.home])
        if kept := [title_of(obj) for obj in seen.objects if not order.restart_pods and marks.restart_marks(obj)]:
            self.task.warn(
                f"A mark stays on the pod template of {listing(kept)}, since taking it off would replace the pods. "
                "It does nothing. To remove it, run with install_release_restart_pods=true."
            )
        return reports

    def _has_work(self, order: ReleaseOrder, place: str, objects: Sequence[Object]) -> bool:
        return any(end.topic.way_out for end in self._ends[place]) or bool(_writes(order, objects))

    def _sweep(self, order: ReleaseOrder, places: Sequence[str]) -> list[SubjectReport]:
        subjects = [Subject.standing_for(self._seen.namespaces.get(p, _CLUSTER_WIDE), order, Reach()) for p in places]
        runner = Runner(self.task, self.reconcile, when_paused=lambda attempt, _: _paused([attempt.subject.manifest]))
        return runner.run(subjects)

    def reconcile(self, attempt: Attempt[ReleaseOrder]) -> Outcome:
        place = place_of(attempt.subject.manifest)
        objects, ends = self._read_again(attempt.spec, place) if attempt.kube.fresh else self._as_read(place)
        writes, open_ends = _writes(attempt.spec, objects), [end for end in ends if end.topic.way_out]
        paused = [obj for obj in (*writes.staying, *writes.going) if _has_a_pause(obj) and attempt.is_paused(obj)]
        suspects = (obj for end in open_ends for obj in (end.obj, attempt.subject.manifest))
        if paused := paused or list(filter(_has_a_pause, suspects)):
            return _paused(paused)
        if open_ends or self._unreleased:
            last = "It goes last, since its records may serve other namespaces."
            message = " ".join(in_words(open_ends, after_release=True)) or last
            if any(end.needs_a_person for end in open_ends):
                return failed("NotReleased", message)
            attempt.kube.foretell(writes.foreseen)
            return deferred("NotReleased", message)
        writes.send(attempt)
        for text in in_words(end for end in ends if end.topic in _GIVEN_UP):
            self.task.warn(text)
        children = sum(marks.PARENT in labels_of(obj) for obj in writes.staying)
        counts = f"cleared: {len(writes.staying) - children}, deleted: {len(writes.going)}, children kept: {children}"
        return done("Released", f"Released ({counts}).")

    def _as_read(self, place: str) -> tuple[list[Object], list[LooseEnd]]:
        return self._objects[place], self._ends[place]

    def _read_again(self, order: ReleaseOrder, place: str) -> tuple[list[Object], list[LooseEnd]]:
        seen = take_inventory(self.task, order.namespaces, only=place)
        if seen.unread:
            raise seen.unread[0]
        objects = [obj for obj in seen.objects if place_of(obj) == place]
        return objects, [*loose_ends(objects, seen.area), *(end for end in self._ends[place] if end.place != place)]


def _writes(order: ReleaseOrder, objects: Sequence[Object]) -> SweepWrites:
    return SweepWrites(objects, restarts_pods=order.restart_pods)


def _has_a_pause(obj: Object) -> bool:
    return annotations_of(obj).get(PAUSE_ANNOTATION, "").lower() not in ("", "false") and not marks.is_copy(obj)


def _paused(objects: Sequence[Object]) -> Outcome:
    names = listing(sorted(set(map(title_of, objects))))
    return failed("Paused", f"Paused: {names}. Remove the annotation {PAUSE_ANNOTATION}.")
