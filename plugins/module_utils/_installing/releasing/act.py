"""The writes that release one namespace, in the order in which a kill loses nothing."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._kube.errors import Conflict, NotFound
from ..._kube.journal import Action
from ..._kube.names import CLAIM_ANNOTATION
from ..._kube.objects import Kind, Object, annotations_of, name_of, namespace_of, title_of, uid_of
from ..._layers.stack import hand_back
from ..._loop.attempt import Attempt
from ..._workloads.idled import SLEEP_ANNOTATION
from ..._workloads.kinds import workload_kind
from ..._workloads.workload_kind import is_observed
from .decide import marks

_OBSERVE_SECONDS = 10
_SIGNS_OF_WORK = (SLEEP_ANNOTATION, CLAIM_ANNOTATION)


class SweepWrites:
    def __init__(self, objects: Sequence[Object], *, restarts_pods: bool) -> None:
        self.going = list(filter(marks.is_disposable, objects))
        uids = set(map(uid_of, self.going))
        self._patch_for = functools.partial(marks.releasing, disposable=uids, restarts_pods=restarts_pods)
        self.staying = [obj for obj in objects if uid_of(obj) not in uids and self._patch_for(obj)]

    def __bool__(self) -> bool:
        return bool(self.going or self.staying)

    def foreseen(self) -> Iterator[Action]:
        for verb, objects in (("patch", self.staying), ("delete", self.going)):
            yield from (Action(verb, obj["kind"], namespace_of(obj), name_of(obj)) for obj in objects)

    def send(self, attempt: Attempt[Any]) -> None:
        """Delete nothing until every child is free of its owner, and no undo Secret before its record."""
        each = attempt.task.workers.map
        originals = [obj for obj in self.staying if not marks.is_copy(obj)]
        released = each(functools.partial(self._release, attempt), originals)
        if copies := list(filter(marks.is_copy, self.staying)):
            _await_controllers(attempt, released)
            each(functools.partial(self._release, attempt), copies)
        for are_records in (True, False):
            going = [obj for obj in self.going if marks.is_record(obj) == are_records]
            each(lambda obj: attempt.kube.delete_if_unchanged(_address_of(obj)), going)

    def _release(self, attempt: Attempt[Any], seen: Object) -> Object:
        def patch_for(obj: Object) -> Object | None:
            signs = ((annotations_of(obj).get(key), annotations_of(seen).get(key)) for key in _SIGNS_OF_WORK)
            if any(now not in (None, before) for now, before in signs):
                raise Conflict(f"Something still works on {title_of(obj)}. Stop it, and run again.", 409)
            return self._patch_for(obj)

        kube, obj = attempt.kube, seen
        with contextlib.suppress(NotFound):
            if not marks.is_copy(obj):
                obj = kube.change(obj, hand_back, bookkeeping=True, detail="field ownership")
            obj = kube.change(obj, patch_for, detail="released")
            # The server has given us whatever that write changed.
            obj = kube.change(obj, patch_for, bookkeeping=True, detail="field ownership")
        return obj


def _await_controllers(attempt: Attempt[Any], released: Sequence[Object]) -> None:
    """A controller that has yet to see a workload without our annotations would copy them once more."""
    behind = [obj for obj in released if workload_kind(obj).lends_template]

    def have_caught_up() -> bool:
        current = (attempt.kube.get(Kind.of(obj), namespace_of(obj), name_of(obj)) for obj in behind)
        behind[:] = [obj for obj in current if obj and not is_observed(obj)]
        return not behind

    attempt.task.poll(have_caught_up, _OBSERVE_SECONDS)


def _address_of(obj: Object) -> Object:
    """The rest would go into a diff, and a Job's environment may hold a password."""
    metadata = {key: obj["metadata"].get(key) for key in ("namespace", "name", "uid", "resourceVersion")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}
