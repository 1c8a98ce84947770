"""One attempt at one subject: all that a controller is handed."""

import contextlib
import json
import time
from datetime import datetime
from typing import Any, Generic, TypeVar

from .._base.budget import refuse_cut_off
from .._base.clock import real_now
from .._base.errors import Invalid, Problem
from .._base.log import log
from .._base.times import format_time
from .._kube.client import Client
from .._kube.errors import Forbidden
from .._kube.objects import NAMESPACE, Kind, Object, name_of, namespace_of, owner_reference, uid_of
from .._kube.selectors import Selector
from .pauses import pauses
from .subjects import Subject
from .task import Task

S = TypeVar("S")
_MOST_EVENTS = 10


class Attempt(Generic[S]):
    """The subject, its status, its view of the cluster, and the Events that it will send."""

    def __init__(self, task: Task[Any], subject: Subject[S], kube: Client) -> None:
        self.task = task
        self.subject = subject
        self.kube = kube
        self.now: datetime = task.now
        self.holder: Object | None = None
        """The object that keeps the status: the subject's own, its record, or None before the first save."""
        self.status: Object = {}
        """A copy to change freely. It is saved when the controller returns, if it differs."""
        self._saved: Object = {}
        self._events: list[Object] = []

    @property
    def spec(self) -> S:
        return self.subject.spec

    @property
    def uid(self) -> str:
        """The UID of the object or record. Empty before a record's first save, and for a task without a name."""
        return uid_of(self.holder) if self.holder else ""

    def load(self) -> None:
        self.holder = self.subject.store.read(self.kube)
        if self.holder and self.subject.has_own_status:
            self.subject.manifest = self.holder
        self.kube.journal.note_spec(self.subject.manifest)
        with contextlib.suppress(Invalid) if self.task.options.removes_records else contextlib.nullcontext():
            self._saved = self.subject.store.status_in(self.holder)
        self.drop_unsaved()

    def save(self) -> None:
        """Store the status now, if it differs. Raises Conflict if another run stored one first."""
        if self.status != self._saved:
            status = _copy(self.status)
            self.holder = self.subject.store.write(self.kube, self.holder, status)
            self._saved = status

    def drop_unsaved(self) -> None:
        self.status = _copy(self._saved)

    def set_status(self, fields: Object) -> None:
        """Set these fields of the status, and remove those that are None."""
        self.status = {key: value for key, value in (self.status | fields).items() if value is not None}

    def patch_holder(self, body: Object, **how: Any) -> None:
        """Patch the subject's object, for state that an upstream status has no room for."""
        if self.holder:
            self.holder = self.kube.patch(self.holder, body, **how)

    def trust_earlier_reads(self) -> None:
        """Go on with what the round has read even after a conflict, where only the status can have caused one."""
        self.kube.fresh = False

    def log_decision(self, decision: str) -> None:
        """Say under ``-vvv`` what was decided. Name objects and fields, never values."""
        log.debug("decision: %s: %s", self.subject.title, decision)

    def warn(self, message: str) -> None:
        self.task.warn(f"{self.subject.title}: {message}" if self.subject.name else message)

    def companion(self, kind: Kind, namespace: str, name: str) -> Object | None:
        """Find an object that the spec refers to: among the task's manifests first, then in the cluster."""
        found = self.task.manifests.get((kind, namespace, name))
        if not found and self.kube.serves(kind):
            found = self.kube.find(kind, namespace, name)
        self.kube.journal.note_spec(found)
        return found

    def namespaces(self, names: list[str] | None, selector: Selector | None) -> list[str]:
        """Resolve a spec's namespaces: the names or selector given, within reach; else the subject's own."""
        own = self.subject.reach.namespace
        if selector is None:
            for name in names or ():
                self.subject.reach.check_namespace(NAMESPACE, None, name)
            if not (names or self.subject.namespace):
                raise Invalid("No namespace is given. Set namespace, namespaces or namespace_selectors.")
            return names or [self.subject.namespace]
        if names or own:
            candidates = [self.kube.find(NAMESPACE, None, name) for name in names or [own or ""]]
            return [
                name_of(each) for each in candidates if each and selector.matches(each["metadata"].get("labels", {}))
            ]
        self.task.cluster.allow_cluster_wide_lists()
        return [name_of(each) for each in self.kube.select(NAMESPACE, None, selector)]

    def namespace_object(self, name: str) -> Object | None:
        """Return a Namespace for its labels and annotations, or None if it is absent or may not be read."""
        try:
            found = self.kube.find(NAMESPACE, None, name)
        except Forbidden:
            self.task.warn(f"Cannot read Namespace {name}, so a pause set on it has no effect. Grant get on it.")
            return None
        if found is None:
            self.task.warn(f"Namespace {name} does not exist. Check the name.")
        return found

    def is_paused(self, obj: Object) -> bool:
        """Whether the object or its namespace carries the pause annotation for this module."""
        if pauses(obj, self.task.module):
            return True
        namespace = self.namespace_object(namespace_of(obj)) if namespace_of(obj) else None
        return namespace is not None and pauses(namespace, self.task.module)

    def event(self, reason: str, message: str, *, warning: bool = False, about: Object | None = None) -> None:
        """Queue an Event. It is sent only if this attempt writes something else, so that a quiet pass stays quiet."""
        kind = "Warning" if warning else "Normal"
        self._events.append({"type": kind, "reason": reason, "message": message[:1000], "involvedObject": about})

    def send_events(self) -> None:
        kube = self.task.cluster.client(self.subject.reach)
        for event in self._events[:_MOST_EVENTS]:
            about = event["involvedObject"] or self.holder
            if about and uid_of(about):
                with contextlib.suppress(Problem):  # an Event is a courtesy, never worth failing for
                    kube.create(event | _event_fields(about, self.task.module))


def _event_fields(about: Object, module: str) -> Object:
    namespace, stamp = namespace_of(about) or name_of(about), format_time(real_now())
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name_of(about)[:200].rstrip('-.')}.{time.time_ns():x}", "namespace": namespace},
        "involvedObject": owner_reference(about) | {"namespace": namespace},
        "source": {"component": f"kubeloop.core.{module}"},
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "count": 1,
    }


def _copy(status: Object) -> Object:
    return json.loads(json.dumps(status, default=refuse_cut_off)) if status else {}
