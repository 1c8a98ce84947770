"""Finds what is asleep or half done, from the stored formats alone: the specs may be in files that we never see."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...._base.errors import Invalid
from ...._formats.packing import DAMAGE, unpack
from ...._kube.names import GROUP, shortened
from ...._kube.objects import NAMESPACE, Kind, Object, annotations_of, dig, labels_of, name_of, namespace_of
from ...._workloads.claims import written_claim
from ...._workloads.idled import SLEEP_ANNOTATION, SleepNote, is_marked_idled, sleep_note
from ...._workloads.kinds import workload_kind
from . import marks
from .scope import ReleaseArea
from .topics import LooseEnd, Topic

_CHANGES = (Topic.ROLLOUT, Topic.SEARCH, Topic.PARAMETERS)
_UNREADABLE = (Invalid, AttributeError, LookupError, *DAMAGE)


def loose_ends(objects: Sequence[Object], area: ReleaseArea) -> list[LooseEnd]:
    ends, searches = [], _Searches(objects)
    for obj in (each for each in objects if not marks.is_copy(each)):
        try:
            ends += [*_of_sleeps(obj), *_of_claims(obj, area), *_of_children(obj), *_of_subjects(obj, searches)]
        except _UNREADABLE:
            ends.append(LooseEnd(Topic.UNREADABLE, obj, needs_a_person=True))
    at_work = {identity_of(end.obj): end for end in ends if end.topic in _CHANGES}
    return [kept for end in ends for kept in _unless_told_by_its_holder(end, at_work)]


def _unless_told_by_its_holder(end: LooseEnd, at_work: Mapping[str, LooseEnd]) -> Iterator[LooseEnd]:
    """A mark goes when its change is settled, so nobody should be told to take it off by hand meanwhile."""
    claim = written_claim(end.obj) if end.topic == Topic.DOUBTFUL_CLAIM else None
    note = _note(end.obj, "parameters") if end.topic == Topic.OPERATOR_CHANGE else {}
    holder = at_work.get(claim.holder if claim else note.get("holder", ""))
    if holder is None:
        yield end
    elif end.place not in (holder.place, *holder.reaches):
        yield replace(end, needs_a_person=False)


def without_crds(end: LooseEnd) -> LooseEnd:
    """Say what becomes of it if the CRDs are deleted first. An undo Secret goes with its Trial."""
    is_forfeited = end.topic in _CHANGES and Kind.of(end.obj).group == GROUP
    return replace(end, topic=Topic.FORFEITED) if is_forfeited else end


def identity_of(holder: Object) -> str:
    """Name the subject whose status a record or an object holds, as claims do."""
    if marks.is_record(holder):
        return str(dig(holder, "data", "subject"))
    return f"{Kind.of(holder).qualified}/{namespace_of(holder)}/{name_of(holder)}"


class _Searches:
    """What the Trials of searches have changed, beyond what a label tells."""

    def __init__(self, objects: Sequence[Object]) -> None:
        self.records: set[tuple[str, str]] = set()
        self.parameter_sets: set[str] = set()
        for obj in (each for each in objects if _subject_kind(each) == "experiment"):
            try:
                _kind, namespace, name = identity_of(obj).split("/")
                self.parameter_sets.update(_footprint(obj).get("clusterSets", ()))
            except _UNREADABLE:
                continue  # which is reported as a loose end of its own
            if marks.is_record(obj):
                self.records.add((namespace_of(obj), f"Trial.{GROUP}/{namespace}/{shortened(name, 200)}-trial"))

    def has_made(self, trial: Object) -> bool:
        return marks.SEARCH in labels_of(trial) or (namespace_of(trial), identity_of(trial)) in self.records


def _readable(document: Any) -> Object:
    if int(document.get("format", 1)) != 1:
        raise Invalid("It has a later format.")
    return dict(document)


def _note(obj: Object, name: str) -> Object:
    return _readable(json.loads(annotations_of(obj).get(f"{GROUP}/{name}", "{}")))


def _status(obj: Object) -> Object:
    if marks.is_record(obj):
        return _readable(json.loads(_readable(obj["data"])["status"]))
    return _readable(obj.get("status") or {}) if Kind.of(obj).group == GROUP else {}


def _subject_kind(obj: Object) -> str:
    return labels_of(obj)[marks.RECORD] if marks.is_record(obj) else str(obj["kind"]).lower()


def _footprint(experiment: Object) -> Object:
    search = _readable(_status(experiment).get("search") or _note(experiment, "search"))
    return dict(dig(search, "current", "footprint", default={}))


def _of_sleeps(obj: Object) -> Iterator[LooseEnd]:
    annotations = annotations_of(obj)
    if Kind.of(obj) == NAMESPACE and _note(obj, "idling").get("phase") in ("asleep", "waking"):
        yield LooseEnd(Topic.NAMESPACE_ASLEEP, obj)
    # Without our note on this very sleep, the markers are Aergia's.
    if SLEEP_ANNOTATION in annotations and is_marked_idled(obj) and (note := sleep_note(obj)) != SleepNote():
        yield LooseEnd(Topic.SWITCHED_OFF if note.switch else Topic.WORKLOAD_ASLEEP, obj)
    elif workload_kind(obj).rolls_out and marks.selects_no_node(obj):
        # A rollback to the revision of a sleep, or a copy, has the selector alone. No wake looks for that.
        is_marked = is_marked_idled(obj)
        yield LooseEnd(Topic.WORKLOAD_ASLEEP if is_marked else Topic.STRANDED, obj, needs_a_person=not is_marked)
    if f"{GROUP}/idle-hook" in annotations:
        yield LooseEnd(Topic.HOOKED, obj)
    if f"{GROUP}/waker" in annotations or marks.is_waker_slice(obj):
        yield LooseEnd(Topic.DIVERTED, obj)


def _of_claims(obj: Object, area: ReleaseArea) -> Iterator[LooseEnd]:
    if _note(obj, "parameters").get("change") is not None:
        yield LooseEnd(Topic.OPERATOR_CHANGE, obj, needs_a_person=True)
    if claim := written_claim(obj):
        home, row = claim.home[2] if claim.home else claim.holder.split("/")[1], workload_kind(obj)
        if home and not area.covers(home):
            yield LooseEnd(Topic.FOREIGN_CLAIM, obj, needs_a_person=True)
        elif row.rolls_out and row.rollout_problem(obj):
            yield LooseEnd(Topic.DOUBTFUL_CLAIM, obj, needs_a_person=True)
        else:
            yield LooseEnd(Topic.CLAIM, obj)


def _of_children(obj: Object) -> Iterator[LooseEnd]:
    labels = labels_of(obj)
    if labels.get(marks.PROOF) == "pending":
        yield LooseEnd(Topic.CHAIN, obj)
    if Kind.of(obj).group == GROUP:
        return
    if marks.is_disposable(obj):
        if marks.STEP in labels or marks.SEARCH in labels:
            yield LooseEnd(Topic.SCRATCH, obj)
    elif (owners := marks.owners_of_ours(obj)) and owners == obj["metadata"]["ownerReferences"]:
        yield LooseEnd(Topic.COLLECTED, obj)


def _of_subjects(obj: Object, searches: _Searches) -> Iterator[LooseEnd]:
    match _subject_kind(obj):
        case "trial":
            yield from _of_a_trial(obj, is_experimental=searches.has_made(obj))
        case "experiment" if _footprint(obj).get("declaredSets"):
            yield LooseEnd(Topic.DATABASE_SEARCH, obj, needs_a_person=True)
        case "parameterset" | "polardbxparameter" if _has_pending_parameters(obj, searches):
            yield LooseEnd(Topic.PARAMETERS, obj, needs_a_person=marks.is_record(obj))


def _of_a_trial(obj: Object, *, is_experimental: bool) -> Iterator[LooseEnd]:
    rollout = _readable(_status(obj).get("rollout") or _note(obj, "state").get("rollout") or {})
    stage = rollout.get("stage", "New")
    targets = unpack(rollout["targets"])[0] if "targets" in rollout else []
    leftovers = unpack(rollout["following"])[1] if "following" in rollout else []
    reaches = frozenset(str(ref[2]) for ref, *_progress in (*targets, *leftovers))
    if is_experimental and stage not in ("New", "Reverted"):
        yield LooseEnd(Topic.SEARCH, obj, reaches=reaches)
    elif leftovers or stage == "Reverting" or (stage == "Applying" and rollout.get("revision")):
        yield LooseEnd(Topic.ROLLOUT, obj, reaches=reaches)
    elif stage == "Deferred":
        yield LooseEnd(Topic.DEFERRED, obj)


def _has_pending_parameters(obj: Object, searches: _Searches) -> bool:
    status = _status(obj)
    work = _readable(json.loads(status["work"])) if "work" in status else _note(obj, "parameter-work")
    # A Trial that is taken back changes the spec, and the servers have yet to follow.
    is_behind = status.get("observedGeneration") != obj["metadata"].get("generation")
    return bool(
        status.get("phase") in ("Modifying", "Restarting", "PendingRestart")
        or any((status.get("restart"), status.get("pendingRestart"), work.get("updates"), work.get("restarts")))
        or (is_behind and f"{namespace_of(obj)}/{name_of(obj)}" in searches.parameter_sets)
    )
