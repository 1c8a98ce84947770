"""How our changes to one object lie on each other, so that any of them can be taken out in any order.

The owner's values lie at the bottom. Each subject's change is a layer on them, and a sleep lies on top of all. Where
two layers hold one field, the upper one shows.

The annotation ``kubeloop.io/layers`` has the order of the layers and the fields of each, and changes in the same
request as they do. The old values stay with each subject. Only a layer that is taken out from under another leaves
there what it could not restore, for the upper layer to restore when that goes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

from .._base.errors import Problem
from .._base.schema import Parsed
from .._formats.packing import compact_json
from .._kube.field_managers import FIELD_MANAGER
from .._kube.names import LAYERS_ANNOTATION
from .._kube.objects import POD, SECRET, Kind, Object, annotations_of, joined, merged, without_bookkeeping
from .._kube.stored import Stored, in_annotation
from .._workloads.idled import is_idled, is_marked_idled
from .._workloads.kinds import workload_kind
from .._workloads.workload_kind import WorkloadKind
from . import owners
from .edits import Edit, Path, StoredPaths, merge_patch, overlap, undo
from .sleep import (
    has_slept,
    lift_sleep,
    may_be_a_sleeps_zero,
    overwritten_sleep,
    put_sleep_back,
    sleep_paths,
)

_MOST_LAYERS = 16
_MOST_FIELDS = 100
_LARGEST_INHERITANCE = 64 << 10
_MAY_BE_A_SLEEPS = "spec.replicas (its old value, 0, may be that of a sleep)"

_Edits = Annotated[tuple[Edit, ...], Parsed(lambda stored: tuple(map(Edit.from_json, stored)), list[Any])]


@dataclass(frozen=True)
class Layer:
    """One subject's change to an object."""

    holder: str
    """The identity of the subject."""
    asked: str = ""
    """When the change was asked for, as text that sorts. Of two that want one field, the later has the say."""
    fields: StoredPaths = ()
    inherited: _Edits = ()
    """From layers that were taken out beneath it, oldest first."""

    lost: StoredPaths = ()
    """Those of its fields that another manager had taken over when a later layer, or a sleep, came upon them."""

    @property
    def held(self) -> list[Path]:
        return [path for path in (*self.fields, *_paths(self.inherited)) if path not in self.lost]

    def covers(self, path: Path) -> bool:
        return any(overlap(path, held) for held in (*self.fields, *(edit.path for edit in self.inherited)))


@dataclass(frozen=True)
class _Stack:
    layers: tuple[Layer, ...] = ()
    """Lowest first."""
    orphans: _Edits = ()
    """Old values that lie under a change which a release without layers made, and which is therefore not listed."""


_STACK = Stored(_Stack, in_annotation(LAYERS_ANNOTATION), damage_counts_as_absent=True, is_read_often=True)


class Buried(Problem):
    """The old values cannot be left on the object, so the layers have to go from the top."""

    reason = "Buried"


class Removal(NamedTuple):
    """What takes a layer out, and which fields do not get their old values by it."""

    patch: Object
    """A merge patch, which is empty if there is nothing to do."""
    changes_content: bool
    left_alone: list[str]
    """The fields that somebody else has changed since."""
    held_above: dict[str, str]
    """The fields that keep another subject's value until that is taken out too, each with the subject."""


def visible_content(obj: Object) -> Object:
    """Return what the layers make of an object: as it would be awake, and without our bookkeeping."""
    return lift_sleep(without_bookkeeping(obj))


def patch_towards(obj: Object, content: Object) -> Object:
    """Return the merge patch that gives an object this visible content. A sleeping one stays asleep."""
    stored = without_bookkeeping(obj)
    return merge_patch(stored, put_sleep_back(stored, content))


def holders_of(obj: Object) -> list[str]:
    return [layer.holder for layer in _read(obj).layers]


def stronger_rival(obj: Object, ours: Layer, edits: Sequence[Edit]) -> tuple[str, Edit] | None:
    """Name a subject that holds one of these fields and was asked for later, with the edit that it rules out."""
    for layer in reversed(_read(obj).layers):
        if layer.holder != ours.holder and (layer.asked, layer.holder) > (ours.asked, ours.holder):
            for edit in edits:
                if edit.sets_a_value and any(overlap(edit.path, held) for held in layer.fields):
                    return layer.holder, edit
    return None


def cede(obj: Object, holder: str, earlier: Sequence[Edit]) -> tuple[Object, list[Edit]]:
    """Return the patch that passes up the holder's covered old values, and the edits that it then no longer has.

    This goes before the holder's next change, which puts its layer on top.
    """
    stack, below, own, above = _split(obj, holder)
    passed, _heirs, above = _pass_up(obj, [*own.inherited, *earlier], above)
    own = replace(own, inherited=tuple(edit for edit in own.inherited if edit not in passed))
    return (_store(obj, replace(stack, layers=(*below, own, *above))) if passed else {}), passed


def lay_on(obj: Object, ours: Layer, edits: Sequence[Edit]) -> Object:
    """Return the patch, to be sent together with these edits, that puts our layer on top."""
    stack, below, own, above = _split(obj, ours.holder)
    kept = (path for path in own.fields if not any(layer.covers(path) for layer in above))
    top = replace(ours, fields=_summary([*kept, *_paths(edits)]), inherited=own.inherited)
    paths = _touched(edits)
    layers = (*_with_losses(obj, [*below, *above], paths), top)
    return joined(_store(obj, replace(stack, layers=layers)), owners.taking(obj, paths, _held(obj, stack)))


def owners_before(obj: Object, edits: Sequence[Edit]) -> owners.FormerOwners:
    """Return who owns the fields of these edits, for a task without a name, which notes nothing on the object."""
    return owners.owners_of(obj, _touched(edits), held_paths(obj))


def held_paths(obj: Object) -> list[Path]:
    """Return the fields that a layer or a sleep holds."""
    return _held(obj, _read(obj))


def hand_back(obj: Object) -> Object | None:
    """Return the patch that must follow a removal or a wake, or None once it has been sent."""
    return owners.handing_back(obj, held_paths(obj)) if owners.has_fields_due(obj) else None


def take_out(
    obj: Object,
    holder: str | None,
    edits: Sequence[Edit],
    kept: Sequence[Edit] = (),
    *,
    predates_layers: bool = False,
    former_owners: owners.FormerOwners | None = None,
) -> Removal:
    """Take the holder's edits back, but not its older ones that are ``kept``. Doing it twice does no harm.

    Without a holder, the edits are those of a task without a name, which has no layer and lies above all that do.
    Such a task has to remember the ``former_owners`` itself.
    """
    stack, below, own, above = _split(obj, holder)
    staying = tuple(each for each in own.inherited if any(overlap(each.path, edit.path) for edit in kept))
    inherited = [each for each in own.inherited if each not in staying]
    passed, heirs, above = _pass_up(obj, [*inherited, *edits], above)
    before = visible_content(obj)
    content, left = undo(before, [edit for edit in edits if edit not in passed])
    content = undo(content, [edit for edit in inherited if edit not in passed])[0]
    if predates_layers:
        content, orphans = _restore_orphans(content, [*stack.orphans, *overwritten_sleep(obj)])
        unrestored = [edit for edit in edits if edit.place in left and edit not in orphans]
        orphans = [edit for edit in stack.orphans if edit in orphans] + unrestored
        stack = replace(stack, orphans=tuple(orphans) if _may_show(obj, orphans) else ())
        if may_be_a_sleeps_zero(before, content):
            kind = workload_kind(obj)
            content, left = merged(content, kind.resized(kind.size(before))), [*left, _MAY_BE_A_SLEEPS]
    remaining = [replace(own, fields=_summary(_paths(kept)), inherited=staying)] if kept and own in stack.layers else []
    patch = patch_towards(obj, content) if content != before else {}
    stack = replace(stack, layers=(*below, *remaining, *above))
    # A pod's sizes have gone back by a request of their own, and without a layer nothing else says that they are due.
    if (bookkeeping := _store(obj, stack)) or patch or (former_owners and Kind.of(obj) == POD):
        freed = (*own.fields, *_touched([*inherited, *edits]))
        known = None if predates_layers else former_owners or {}
        bookkeeping = joined(bookkeeping, owners.returning(obj, freed, _held(obj, stack), known))
    return Removal(joined(patch, bookkeeping), bool(patch), left, heirs)


def make_final(obj: Object, holder: str, *, hands_back: bool = False) -> Object:
    """Return the patch that forgets the holder's layer, so that its values count as the owner's.

    With ``hands_back``, ``hand_back`` must follow. Where the owner has come to declare our very value, we then do not
    stay beside them, to conflict with their next one.
    """
    stack, _below, own, _above = _split(obj, holder)
    stack = replace(stack, layers=tuple(layer for layer in stack.layers if layer.holder != holder))
    adopted = [path for path in own.held if hands_back and owners.managers_of(obj, path) > {FIELD_MANAGER}]
    return joined(_store(obj, stack), owners.keeping(obj, _held(obj, stack), adopted))


def lay_sleep_on(obj: Object, size: int | None, kind: WorkloadKind | None = None) -> Object:
    """Return the patch that goes with the markers of a sleep, for a workload that has this size now."""
    stack, paths = _read(obj), sleep_paths(obj, size, kind)
    # A release that gave nothing back has kept the size of whatever it woke.
    taken = owners.taking(obj, paths, [*_held(obj, stack), *(paths if has_slept(obj) else ())])
    layers = _with_losses(obj, stack.layers, paths)
    return taken if layers == stack.layers else joined(taken, _store(obj, replace(stack, layers=layers)))


def take_sleep_out(obj: Object, size: int | None, kind: WorkloadKind | None = None) -> Object:
    """Return the patch that goes with the removal of those markers."""
    in_layers = [path for layer in _read(obj).layers for path in layer.held]
    return owners.returning(obj, sleep_paths(obj, size, kind), in_layers, {}) if is_marked_idled(obj) else {}


def keep_overwritten_sleep(obj: Object) -> Object:
    """Return the patch that keeps the count in stale markers, for the revert of the change that woke the workload."""
    stack = _read(obj)
    new = [edit for edit in overwritten_sleep(obj) if not any(layer.covers(edit.path) for layer in stack.layers)]
    is_known = any(old.path == edit.path for old in stack.orphans for edit in new)
    return _store(obj, replace(stack, orphans=(*new, *stack.orphans))) if new and not is_known else {}


def _read(obj: Object) -> _Stack:
    return _STACK.read(obj) or _Stack()


def _held(obj: Object, stack: _Stack) -> list[Path]:
    in_layers = [path for layer in stack.layers for path in layer.held]
    return in_layers + (sleep_paths(obj) if is_idled(obj) else [])


def _with_losses(obj: Object, layers: Sequence[Layer], taken: Sequence[Path]) -> tuple[Layer, ...]:
    def is_lost(path: Path) -> bool:
        managers = owners.managers_of(obj, path) if any(overlap(path, each) for each in taken) else set()
        return bool(managers) and FIELD_MANAGER not in managers

    return tuple(replace(layer, lost=(*layer.lost, *filter(is_lost, layer.held))) for layer in layers)


def _store(obj: Object, stack: _Stack) -> Object:
    # A deleted Trial leaves its layer behind, so in the end the lowest give way.
    patch = _STACK.patch(replace(stack, layers=stack.layers[-_MOST_LAYERS:]) if stack != _Stack() else None)
    is_stored = annotations_of(obj).get(LAYERS_ANNOTATION) == patch["metadata"]["annotations"][LAYERS_ANNOTATION]
    return {} if is_stored else patch


def _split(obj: Object, holder: str | None) -> tuple[_Stack, list[Layer], Layer, list[Layer]]:
    """Also return the layers below the holder's, its own, and those above. One that is not listed lies lowest."""
    stack = _read(obj)
    layers = list(stack.layers)
    for position, layer in enumerate(layers):
        if layer.holder == holder:
            return stack, layers[:position], layer, layers[position + 1 :]
    return (stack, [], Layer(holder), layers) if holder else (stack, layers, Layer(""), [])


def _paths(edits: Iterable[Edit]) -> list[Path]:
    return [edit.path for edit in edits if edit.sets_a_value]


def _touched(edits: Iterable[Edit]) -> tuple[Path, ...]:
    """Return what the edits take from other field managers, which includes the maps and lists that come or go."""
    return _summary(edit.path if edit.sets_a_value else (*edit.path, owners.ITSELF) for edit in edits)


def _summary(paths: Iterable[Path]) -> tuple[Path, ...]:
    """List each field once. Too many are summed up by what contains them."""
    listed = dict.fromkeys(paths)
    while len(listed) > _MOST_FIELDS and (depth := max(map(len, listed))) > 1:
        listed = dict.fromkeys(path[: depth - 1] for path in listed)
    return tuple(listed)


def _pass_up(obj: Object, edits: list[Edit], above: list[Layer]) -> tuple[list[Edit], dict[str, str], list[Layer]]:
    """Give each edit to the lowest layer above that covers it. Return those edits, who holds what, and the layers."""
    passed, heirs, above = [], dict[str, str](), list(above)
    for edit in reversed(edits):
        if (position := next((at for at, layer in enumerate(above) if layer.covers(edit.path)), None)) is not None:
            heir = above[position]
            passed.append(edit)
            heirs |= {edit.place: heir.holder} if edit.sets_a_value else {}
            if edit not in heir.inherited:
                above[position] = replace(heir, inherited=(edit, *heir.inherited))
    if heirs and not _may_show(obj, [edit for layer in above for edit in layer.inherited]):
        place, rival = max(heirs.items(), key=lambda each: not each[0].startswith("metadata."))
        raise Buried(
            f"{rival} has set {place} since, and the value from before cannot be kept in an annotation. Revert "
            f"that change first or, if it is gone, remove the annotation {LAYERS_ANNOTATION}"
        )
    return passed, heirs, above


def _restore_orphans(content: Object, orphans: list[Edit]) -> tuple[Object, list[Edit]]:
    """Restore the old values whose successors show again, in whatever order they came. Return the rest too."""
    for edit in orphans:
        if (restored := undo(content, [edit])[0]) != content:
            return _restore_orphans(restored, [each for each in orphans if each != edit])
    return content, orphans


def _may_show(obj: Object, edits: list[Edit]) -> bool:
    """Whether these old values may be kept in an annotation."""
    is_secret = Kind.of(obj) == SECRET and any(edit.path[0] != "metadata" and edit.sets_a_value for edit in edits)
    return not is_secret and len(compact_json(edits)) <= _LARGEST_INHERITANCE
