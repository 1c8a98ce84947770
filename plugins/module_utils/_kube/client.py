"""The cluster as one subject sees it: shared reads, gated writes, and nothing beyond its reach.

Objects that come back are shared between subjects and threads. Never change one in place.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .api import Api, Resource
from .errors import ApiError, Conflict, Forbidden, NotFound
from .gate import Write, WriteGate
from .journal import Action, Journal
from .objects import SECRET, Kind, Object, PatchType, labels_of, name_of, namespace_of, uid_of
from .reach import Reach
from .selectors import Selector, parse_selectors
from .snapshot import NARROW_READS, Snapshot

PATCH_MEDIA_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}
_DECISIONS = 12


@dataclass
class Client:
    api: Api
    snapshot: Snapshot
    gate: WriteGate
    reach: Reach = field(default_factory=Reach)
    journal: Journal = field(default_factory=Journal)
    fresh: bool = False
    """Set after a conflict: what the round has read is then read again."""
    _reloaded: set[tuple[Kind, str | None, str]] = field(default_factory=set, init=False)

    def serves(self, kind: Kind) -> bool:
        return self.api.serves(kind)

    def resource(self, kind: Kind) -> Resource:
        """Say how the server serves a kind, or raise UnknownKind."""
        return self.api.resource(kind)

    def get(self, kind: Kind, namespace: str | None, name: str, subresource: str | None = None) -> Object | None:
        """Ask the server for one object. This is a request each time; prefer find."""
        namespace = self._scope(kind, namespace, name)
        obj = self.api.get(kind, namespace, name, subresource)
        if not subresource:
            self.snapshot.note(kind, namespace or "", name, obj)
        return obj

    def find(self, kind: Kind, namespace: str | None, name: str, *, having: str = "") -> Object | None:
        """Look one object up in what this round has read. ``having`` is as for select."""
        if self.fresh:
            obj = self.get(kind, namespace, name)
            return obj if obj and (not having or parse_selectors([having]).matches(labels_of(obj))) else None
        return self.snapshot.find(kind, self._scope(kind, namespace, name) or "", name, having)

    def find_all(self, kind: Kind, namespace: str | None, names: Collection[str]) -> dict[str, Object]:
        """Look several objects of one namespace up, from one list where that is cheaper. Absent ones are left out."""
        if len(names) > NARROW_READS and kind != SECRET:
            with contextlib.suppress(Forbidden):
                return self.snapshot.pick(kind, self._listed(kind, namespace, "") or "", names)
        return {name: obj for name in names if (obj := self.find(kind, namespace, name))}

    def select(
        self, kind: Kind, namespace: str | None, where: Selector | None = None, *, having: str = ""
    ) -> list[Object]:
        """List objects, sorted by namespace and name. No namespace means across the cluster.

        ``having`` is a selector for the server and should be the same for all subjects, who then share one list.
        ``where`` picks from that list, through an index.
        """
        return self.snapshot.select(kind, self._listed(kind, namespace, having), where, having)

    def scan(self, kind: Kind, namespace: str | None, selector: str = "") -> Iterator[Object]:
        """List from the server without keeping anything: for what must be current, or is too much to hold."""
        return self.api.scan(kind, self._scope(kind, namespace), selector)

    def create(self, obj: Object, **how: Any) -> Object:
        """``how`` is any of strict, bookkeeping and detail, here and in the other writes."""
        return self.gate.send(self._write("create", obj, obj, **how), self.journal)

    def patch(self, obj: Object, body: Any, patch_type: PatchType = "merge", **how: Any) -> Object:
        """Patch ``obj`` only if it is still as it was read, else raise Conflict. ``how`` may name a subresource."""
        version = obj["metadata"].get("resourceVersion")
        if patch_type == "json":
            body = [*body, {"op": "add", "path": "/metadata/resourceVersion", "value": version}]
        else:
            body = body | {"metadata": (body.get("metadata") or {}) | {"resourceVersion": version}}
        return self.gate.send(self._patch(obj, body, patch_type, **how), self.journal)

    def change(
        self, obj: Object, decide: Callable[[Object], Any], patch_type: PatchType = "merge", **how: Any
    ) -> Object:
        """Send the patch that ``decide`` makes of the object, if any; on a conflict, read it and decide again."""
        decisions_left = _DECISIONS
        while (body := decide(obj)) is not None:
            try:
                return self.patch(obj, body, patch_type, **how)
            except Conflict:
                decisions_left -= 1
                current = self.get(Kind.of(obj), namespace_of(obj), name_of(obj))
                if not decisions_left or current is None or uid_of(current) != uid_of(obj):
                    raise
                obj = current
        return obj

    def preview(self, obj: Object, body: Any, patch_type: PatchType = "merge", **how: Any) -> Object:
        """Return what a patch would make of the object, refusing unknown fields. Nothing is stored or reported."""
        return self.gate.dry_run(self._patch(obj, body, patch_type, strict=True, **how))

    def preview_create(self, obj: Object) -> Object:
        return self.gate.dry_run(self._write("create", obj, obj, strict=True))

    def apply(self, obj: Object, live: Object | None) -> Object:
        """Create or update by server-side apply."""
        return self.gate.send(self._apply(obj, live), self.journal)

    def preview_apply(self, obj: Object) -> Object:
        return self.gate.dry_run(self._apply(obj, None))

    def replace_status(self, obj: Object, status: Object, **how: Any) -> Object:
        """Write the whole status, through the subresource where the kind has one."""
        served = "status" in self.api.resource(Kind.of(obj)).subresources
        body = [{"op": "add", "path": "/status", "value": status}]
        return self.patch(obj, body, "json", subresource="status" if served else None, **how)

    def delete(self, obj: Object, propagation: str = "Background", **how: Any) -> None:
        """Delete this very object, never a successor of the same name. Already gone counts as done."""
        self._remove("delete", obj, _delete_options(propagation, uid=uid_of(obj)), **how)

    def delete_if_unchanged(self, obj: Object, propagation: str = "Background", **how: Any) -> None:
        """Delete ``obj`` only if it is still as it was read, else raise Conflict. Already gone counts as done."""
        body = _delete_options(propagation, uid=uid_of(obj), resourceVersion=obj["metadata"].get("resourceVersion"))
        with contextlib.suppress(NotFound):
            self.gate.send(self._write("delete", obj, body, before=obj, **how), self.journal)

    def evict(self, pod: Object, **how: Any) -> bool:
        """Delete a pod within its disruption budget. False means that the budget does not allow it now."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name_of(pod), "namespace": namespace_of(pod)},
            "deleteOptions": {"preconditions": {"uid": uid_of(pod)}},
        }
        try:
            self._remove("evict", pod, eviction, subresource="eviction", **how)
        except ApiError as error:
            if error.status != 429:
                raise
            return False
        return True

    def perform(
        self, action: Action, effect: Callable[[], object], before: Object | None = None, after: Object | None = None
    ) -> None:
        """Make a write outside the cluster, such as SQL. Check mode reports it without calling ``effect``."""
        self.gate.perform(action, effect, self.journal, before, after)

    def foretell(self, later: Callable[[], Iterable[Action]]) -> None:
        """Say which writes would follow a wait. Only check mode calls ``later``, and lists them as unverified."""
        self.gate.foretell(later, self.journal)

    def _listed(self, kind: Kind, namespace: str | None, having: str) -> str | None:
        """Return the scope of a list, which after a conflict is first read again."""
        namespace = self._scope(kind, namespace)
        if self.fresh and (kind, namespace, having) not in self._reloaded:
            self.snapshot.reload(kind, namespace, having)
            self._reloaded.add((kind, namespace, having))
        return namespace

    def _remove(self, verb: str, obj: Object, body: Object, **how: Any) -> None:
        try:
            self.gate.send(self._write(verb, obj, body, before=obj, **how), self.journal)
        except (NotFound, Conflict):
            return  # gone, or the name now belongs to another object

    def _patch(self, obj: Object, body: Any, patch_type: PatchType, **how: Any) -> Write:
        return self._write("patch", obj, body, before=obj, content_type=PATCH_MEDIA_TYPES[patch_type], **how)

    def _apply(self, obj: Object, live: Object | None) -> Write:
        return self._write("apply", obj, obj, before=live, content_type="application/apply-patch+yaml", strict=True)

    def _write(self, verb: str, obj: Object, body: Any, **how: Any) -> Write:
        kind, name = Kind.of(obj), name_of(obj)
        namespace = self._scope(kind, namespace_of(obj), name) or ""
        return Write(verb=verb, kind=kind, namespace=namespace, name=name, body=body, **how)

    def _scope(self, kind: Kind, namespace: str | None, name: str = "") -> str | None:
        namespace = (namespace or None) if self.api.resource(kind).namespaced else None
        self.reach.check_namespace(kind, namespace, name)
        return namespace


def _delete_options(propagation: str, **conditions: str) -> Object:
    return {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation, "preconditions": conditions}
