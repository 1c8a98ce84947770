"""Reads for a report. What cannot be read is noted as a blind spot, and the rest goes on."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from .._base.errors import Problem, Scope
from .._kube.cluster import Cluster
from .._kube.errors import Forbidden, UnknownKind
from .._kube.names import GROUP
from .._kube.objects import NAMESPACE, Kind, Object, is_terminating, name_of
from .standing import StatusPart

BlindCause = Literal["forbidden", "not_installed", "no_namespace", "error"]


class BlindSpot(NamedTuple):
    part: StatusPart
    cause: BlindCause
    what: str
    """A kind with its group or, for an error, the message."""
    namespace: str = ""
    """Empty for the whole cluster."""


class Lookout:
    """Each list is made once. With ``scope``, none goes across the cluster."""

    def __init__(
        self, cluster: Cluster, scope: list[str] | None, admin_namespace: str, excluded: Collection[str], now: datetime
    ) -> None:
        self.scope, self.admin_namespace, self.now = scope, admin_namespace, now
        self.workers = cluster.workers
        self.blind_spots: set[BlindSpot] = set()
        self._kube, self._excluded = cluster.client(), excluded
        if scope is None:
            cluster.allow_cluster_wide_lists()
        self.namespaces = {name_of(each): each for each in self._namespaces()}

    def select(
        self, part: StatusPart, kind: Kind, namespaces: Iterable[str] | None = None, *, having: str = ""
    ) -> list[Object]:
        """List a kind in these namespaces, or in the whole scope. What is being deleted is left out."""

        def listed(namespace: str | None) -> list[Object]:
            return self._tried(part, kind, namespace, lambda: self._kube.select(kind, namespace, having=having))

        places: Iterable[str | None] = (self.scope or [None]) if namespaces is None else namespaces
        return [obj for found in self.workers.map(listed, places) for obj in found if not is_terminating(obj)]

    def find(self, part: StatusPart, kind: Kind, namespace: str, name: str) -> Object | None:
        def found() -> list[Object]:
            return [obj] if (obj := self._kube.get(kind, namespace, name)) else []

        return next(iter(self._tried(part, kind, namespace, found)), None)

    def covers(self, namespace: str) -> bool:
        return self.scope is None or namespace in self.scope

    def _namespaces(self) -> list[Object]:
        if self.scope is None:
            return self.select(StatusPart.SLEEP, NAMESPACE)

        def named(name: str) -> list[Object]:
            if (found := self._kube.get(NAMESPACE, None, name)) is None:
                self.blind_spots.update(BlindSpot(part, "no_namespace", NAMESPACE.kind, name) for part in StatusPart)
            return [found] if found and not is_terminating(found) else []

        def tried(name: str) -> list[Object]:
            return self._tried(StatusPart.SLEEP, NAMESPACE, name, lambda: named(name))

        return [obj for found in self.workers.map(tried, self.scope) for obj in found]

    def _tried(self, part: StatusPart, kind: Kind, place: str | None, read: Callable[[], list[Object]]) -> list[Object]:
        try:
            return [] if kind.group in self._excluded else read()
        except UnknownKind:
            if kind.group == GROUP:  # another project's kind is only looked for
                self.blind_spots.add(BlindSpot(part, "not_installed", kind.qualified))
        except Forbidden:
            self.blind_spots.add(BlindSpot(part, "forbidden", kind.qualified, place or ""))
        except Problem as problem:
            if problem.scope == Scope.TASK:
                raise
            self.blind_spots.add(BlindSpot(part, "error", problem.message))
        return []
