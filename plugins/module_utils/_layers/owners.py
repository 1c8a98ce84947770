"""Giving fields back to the field managers that we took them from.

The API server hands a field to whoever changes it, and restoring the value does not hand it back. Helm 4 and
``kubectl apply --server-side`` would then fail with a conflict. Only an edit of ``managedFields`` helps, and that
cannot travel with the value. So the annotation ``kubeloop.io/owners`` carries the work from request to request:

1. The write that takes fields notes their owners.
2. The write that restores them notes that they are due.
3. A write of ``managedFields`` gives them back, and drops the notes.

A field that is due and has no noted owner is left to nobody, so that anybody may set it. To guess would be worse: a
manager that is given a field which it never applied would delete it with its next apply.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .._kube.field_managers import FIELD_MANAGER, SLEEP_MANAGER, Member, is_ours, managed_fields, members_of, tree_of
from .._kube.names import OWNERS_ANNOTATION
from .._kube.objects import Object, annotations_of, joined
from .._kube.stored import Stored, in_annotation
from .edits import Path, PathStep, StoredPaths

ITSELF = ""
"""As the last step of a path, it means the map or list and not what is in it."""
_LARGEST_NOTE = 32 << 10
_MARK_SECTIONS = {("f:metadata", "f:annotations"), ("f:metadata", "f:labels")}
_THE_NOTE = ("f:metadata", "f:annotations", f"f:{OWNERS_ANNOTATION}")
_NO_SUCH_FIELD = ("f:metadata", "f:annotations", f"f:{OWNERS_ANNOTATION}-none")


class FieldOwner(NamedTuple):
    """What tells the entries of ``managedFields`` apart."""

    manager: str
    operation: str
    api_version: str
    subresource: str

    @classmethod
    def of(cls, entry: Object) -> "FieldOwner":
        return cls(*(entry.get(key) or "" for key in ("manager", "operation", "apiVersion", "subresource")))


FormerOwners = dict[Member, list[FieldOwner]]


@dataclass(frozen=True)
class _Share:
    manager: str
    operation: Literal["Apply", "Update"]
    api_version: str
    subresource: str = ""
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Note:
    shares: tuple[_Share, ...] = ()
    due: StoredPaths = ()


_NOTE = Stored(_Note, in_annotation(OWNERS_ANNOTATION), damage_counts_as_absent=True, is_read_often=True)


def owners_of(obj: Object, paths: Collection[Path], on_loan: Collection[Path] = ()) -> FormerOwners:
    """Return who owns the fields at these paths now. What we have only ``on_loan`` does not count as ours."""
    owners: FormerOwners = {}
    for entry in (each for each in managed_fields(obj) if each.get("manager") != SLEEP_MANAGER):
        fields = entry.get("fieldsV1")
        borrowed = set(_within(fields, on_loan)) if is_ours(entry) else ()
        for member in _within(fields, paths):
            if member not in borrowed:
                owners.setdefault(member, []).append(FieldOwner.of(entry))
    return owners


def managers_of(obj: Object, path: Path) -> set[str]:
    return {owner.manager for owners in owners_of(obj, [path]).values() for owner in owners}


def taking(obj: Object, paths: Collection[Path], held: Collection[Path]) -> Object:
    """Return the patch that goes with a change of these paths. ``held`` are those that we have changed already."""
    former, due = _read(obj)
    return _store(obj, former | owners_of(obj, paths, [*held, *due]), due)


def returning(obj: Object, paths: Collection[Path], held: Collection[Path], known: FormerOwners | None) -> Object:
    """Return the patch that goes with the restoring of these paths, of which some may stay ``held``.

    ``known`` has owners that the object has no note of. It is None for a change by a release that noted none, so that
    a note which names us can only have seen that change.
    """
    former, due = _read(obj)
    if known is None:
        mistaken = set(_within(tree_of(former), paths))
        former = {
            member: [each for each in owners if each.manager != FIELD_MANAGER or member not in mistaken]
            for member, owners in former.items()
        }
    free = (path for path in paths if not any(path[: len(each)] == each for each in held))
    return _store(obj, former | (known or {}) | owners_of(obj, paths, paths), tuple(dict.fromkeys((*due, *free))))


def keeping(obj: Object, held: Collection[Path], but: Collection[Path]) -> Object:
    """Return the patch by which all that is neither held nor due stays ours for good, ``but`` for these paths."""
    former, due = _read(obj)
    return _store(obj, _only(former, [*held, *due]), tuple(dict.fromkeys((*due, *but))))


def has_fields_due(obj: Object) -> bool:
    return OWNERS_ANNOTATION in annotations_of(obj) and bool(_read(obj)[1])


def handing_back(obj: Object, held: Collection[Path]) -> Object | None:
    """Return the patch that gives back what is due, or None if nothing is."""
    former, due = _read(obj)
    if not due:
        return None
    note, entries = _store(obj, _only(former, held), ()), {FieldOwner.of(each): each for each in managed_fields(obj)}
    members = {owner: set(members_of(entry.get("fieldsV1"))) for owner, entry in entries.items()}
    for ours in [owner for owner in entries if owner.manager == FIELD_MANAGER]:
        for member in _due_in(entries[ours], due, held):
            members[ours].discard(member)
            for owner in former.get(member, ()):
                members.setdefault(owner, set()).add(member)
        if members[ours] <= {*_MARK_SECTIONS, *([] if _only(former, held) else [_THE_NOTE])}:
            members[ours].clear()
    # What was declared empty, such as ``nodeSelector: {}``, is absent once it is restored, and so is not ours to give.
    for member in _only(former, due).keys() - _only(former, held).keys() - set().union(*members.values()):
        for owner in (each for each in former[member] if each.manager != FIELD_MANAGER):
            members.setdefault(owner, set()).add(member)
    rewritten = [_entry(owner, entries.get(owner, {}), fields) for owner, fields in members.items() if fields]
    if entries and not rewritten:
        # With no entry at all, the next apply would find every field owned by "before-first-apply", and conflict.
        rewritten = [_entry(next(iter(entries)), {}, [_NO_SUCH_FIELD])]
    return joined(note, {"metadata": {"managedFields": rewritten}})


def _due_in(entry: Object, due: Sequence[Path], held: Collection[Path]) -> set[Member]:
    fields = entry.get("fieldsV1")
    if entry.get("subresource") == "scale":  # its one field is wherever the kind keeps its size
        size = ("spec", "replicas")
        return set(members_of(fields)) if size in due and size not in held else set()
    return set(_within(fields, due)) - set(_within(fields, held))


def _entry(owner: FieldOwner, was: Object, members: Iterable[Member]) -> Object:
    identity = dict(zip(("manager", "operation", "apiVersion", "subresource"), owner, strict=True))
    return was | identity | {"fieldsType": "FieldsV1", "fieldsV1": tree_of(members)}


def _read(obj: Object) -> tuple[FormerOwners, tuple[Path, ...]]:
    note = _NOTE.read(obj) or _Note()
    former: FormerOwners = {}
    for share in note.shares:
        for member in members_of(share.fields):
            owner = FieldOwner(share.manager, share.operation, share.api_version, share.subresource)
            former.setdefault(member, []).append(owner)
    return former, note.due


def _store(obj: Object, former: FormerOwners, due: tuple[Path, ...]) -> Object:
    by_owner: dict[FieldOwner, list[Member]] = {}
    for member, owners in former.items():
        for owner in owners:
            by_owner.setdefault(owner, []).append(member)
    shares = tuple(_Share(**owner._asdict(), fields=tree_of(by_owner[owner])) for owner in sorted(by_owner))
    text = _NOTE.encode(_Note(shares, due)) if shares or due else None
    if shares and len(text or "") > _LARGEST_NOTE:
        return _store(obj, {}, due)  # annotations have little room, and a field without an owner stops nobody
    is_stored = text == annotations_of(obj).get(OWNERS_ANNOTATION)
    return {} if is_stored else {"metadata": {"annotations": {OWNERS_ANNOTATION: text}}}


def _only(former: FormerOwners, paths: Collection[Path]) -> FormerOwners:
    return {member: former[member] for member in _within(tree_of(former), paths)}


def _within(fields: Any, paths: Collection[Path], above: Member = ()) -> Iterator[Member]:
    """Yield the fields that a change at these paths takes: those at or below one, and indivisible ones above."""
    if not paths or not isinstance(fields, dict):
        return
    if above and (not fields or () in paths):
        yield from members_of(fields, above) if fields else [above]
        return
    if "." in fields and (ITSELF,) in paths:
        yield above
    for key, below in fields.items():
        if rests := [path[1:] for path in paths if path and _may_be(path[0], key)]:
            yield from _within(below, rests, (*above, key))


def _may_be(step: PathStep, key: str) -> bool:
    """Where we tell a list's items apart by another key than the server does, as with ports, any item may be meant."""
    if isinstance(step, str):
        return key == f"f:{step}"
    return key.startswith("k:") and (f'"{step[0]}":' not in key or f'"{step[0]}":{json.dumps(step[1])}' in key)
