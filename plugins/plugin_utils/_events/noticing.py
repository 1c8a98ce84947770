"""Decides, from metadata alone, whether a change to an object calls for a pass. Our own writes do not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from ...module_utils._cron.children.manifest import RUN_NOW
from ...module_utils._experiments.spec import RETRY_ANNOTATION
from ...module_utils._idling.decide.rules import READ_ON_NAMESPACES
from ...module_utils._idling.state import AWAKE_UNTIL, NOTE_ANNOTATION, REQUEST_LABEL, TRIGGERS, under_each_prefix
from ...module_utils._kube.field_managers import is_ours, managed_fields
from ...module_utils._kube.names import GROUP, PAUSE_ANNOTATION, digest, is_name
from ...module_utils._kube.objects import Object, annotations_of, dig, is_terminating, labels_of, name_of, namespace_of

Mark = tuple[str, str]
"""``labels`` or ``annotations``, and a key."""

_TRIGGER_LABELS = frozenset([REQUEST_LABEL, *under_each_prefix(*TRIGGERS)])
_OUR_LABELS = (f"{GROUP}/", *under_each_prefix(""))
_USERS_ANNOTATIONS = READ_ON_NAMESPACES | {PAUSE_ANNOTATION, RETRY_ANNOTATION, RUN_NOW}


class Role(Enum):
    SUBJECT = auto()
    NAMESPACE = auto()
    WORKLOAD = auto()
    """It is seen only while it has the label that asks for a wake or a sleep."""


@dataclass(frozen=True)
class Sighting:
    """What is remembered of an object."""

    address: Mapping[str, str]
    """Its kind, and its namespace and name where they are legal names. No other text leaves the source."""
    version: str
    generation: int
    is_terminating: bool
    marks: Mapping[Mark, str]
    """A digest of each label and annotation that a pass obeys or selects by."""
    our_marks: frozenset[Mark]
    """Those that we were the last to write."""
    has_our_spec: bool
    """Nobody else has written to its spec, as with a Trial that a schedule or a search has made."""
    our_traces: str
    """A digest that changes with nearly every write of ours, but for those to a status."""


def sighting_of(obj: Object, role: Role) -> Sighting:
    names = {"namespace": namespace_of(obj), "name": name_of(obj)}
    entries = [each for each in managed_fields(obj) if not each.get("subresource")]
    ours = [each for each in entries if is_ours(each)]
    marks = {mark: digest(value) for mark, value in _marks(obj, role).items()}
    spec_writers = [each for each in entries if dig(each, "fieldsV1", "f:spec") is not None]
    return Sighting(
        address={"kind": obj["kind"]} | {key: name for key, name in names.items() if is_name(name)},
        version=obj["metadata"]["resourceVersion"],
        generation=obj["metadata"].get("generation", 0) if role is Role.SUBJECT else 0,
        is_terminating=is_terminating(obj),
        marks=marks,
        our_marks=frozenset(mark for mark in marks if any(_owns(each, mark) for each in ours)),
        has_our_spec=role is Role.SUBJECT and bool(spec_writers) and all(map(is_ours, spec_writers)),
        our_traces=digest([[each.get("time") for each in ours], annotations_of(obj).get(NOTE_ANNOTATION)]),
    )


def calls_for_a_pass(role: Role, before: Sighting | None, after: Sighting | None, *, is_one_write: bool) -> bool:
    """None stands for an object that is not there. Where it is unclear who wrote, one pass too many is the answer."""
    if after is None:
        return role is Role.SUBJECT and before is not None and not before.has_our_spec
    if before is None:
        return not after.has_our_spec
    if not is_one_write:  # a trigger may have been taken off and put on again meanwhile
        return after.version != before.version
    we_wrote = after.our_traces != before.our_traces
    if role is Role.SUBJECT and after.is_terminating != before.is_terminating:
        return not after.has_our_spec
    if after.generation != before.generation and not (we_wrote or after.has_our_spec):
        return True
    written = {mark for mark, value in after.marks.items() if before.marks.get(mark) != value} - after.our_marks
    removed = {key for _, key in before.marks.keys() - after.marks.keys()}
    # Field managers do not tell who has removed a field. A pass takes triggers off, and may end a stay as it does.
    if we_wrote or removed & _TRIGGER_LABELS:
        removed.discard(AWAKE_UNTIL)
    return bool(written or removed - _TRIGGER_LABELS)


def _marks(obj: Object, role: Role) -> dict[Mark, str]:
    if role is Role.WORKLOAD:
        return {("labels", REQUEST_LABEL): labels_of(obj).get(REQUEST_LABEL, "")}
    labels = {
        ("labels", key): value
        for key, value in labels_of(obj).items()
        if key in _TRIGGER_LABELS or not key.startswith(_OUR_LABELS)
    }
    annotations = {
        ("annotations", key): value for key, value in annotations_of(obj).items() if key in _USERS_ANNOTATIONS
    }
    return labels | annotations


def _owns(entry: Object, mark: Mark) -> bool:
    return dig(entry, "fieldsV1", "f:metadata", *(f"f:{part}" for part in mark)) is not None
