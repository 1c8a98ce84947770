"""The options that all modules share."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from .._base.errors import Invalid, InvalidField, shown
from .._base.schema import Parsed, option, option_group
from .._base.times import Instant
from .._kube.connection_options import ConnectionOptions
from .._kube.names import API_VERSION, Name, NamespaceName, NamespaceNames, digest
from .._kube.pacing import USUAL_CONCURRENCY
from .._kube.reach import Reach
from .._kube.selectors import Selectors
from .known_kinds import KINDS_WITH_POD_TEMPLATES

SOURCES = ("src", "definition", "from_cluster")
DEFAULT_ALLOWED_KINDS = [
    *KINDS_WITH_POD_TEMPLATES,
    "ConfigMap",
    "HorizontalPodAutoscaler.autoscaling",
    "VolumeSnapshot.snapshot.storage.k8s.io",
    "Trial",
    "Analytics",
]


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise Invalid(f"{shown(text)} is not a shard. Write it like 2/3, for the second of three runners.")
        return cls(int(match[1]), int(match[2]))

    def holds(self, namespace: str, name: str) -> bool:
        return int(digest([namespace, name]), 16) % self.count == self.number - 1


@option_group
class FromCluster:
    api_version: str = option("Our API version, or that of the upstream kind.", default=API_VERSION)
    namespaces: NamespaceNames | None = option("Read only these namespaces. Without it, the whole cluster is listed.")
    name: Name | None = option("Only the objects of this name.")
    label_selectors: Selectors | None = option("Only the objects that match all of these.")


@option_group
class TaskOptions(ConnectionOptions):
    name: Name | None = option("The name of the subject that the task's own options describe, and so of its record.")
    namespace: NamespaceName | None = option("The namespace of that subject, and of manifests that name none.")
    src: str | None = option(
        "A file or folder of manifests on the controller, found as Ansible finds C(files/). A folder is searched "
        "for C(.yml), C(.yaml) and C(.json) files at any depth. Other kinds than the module's are passed over."
    )
    definition: Any = option("A manifest, a list of manifests, or YAML text. Treated like O(src).")
    from_cluster: FromCluster | None = option("Reconcile objects in the cluster. V({}) selects all of ours.")
    state_namespace: NamespaceName | None = option("Where records are kept, if not in each subject's namespace.")
    admin_namespace: NamespaceName = option(
        "Only objects in this namespace may reach into other namespaces.", default="kubeloop-system"
    )
    allowed_kinds: list[str] = option(
        "The kinds that an object from the cluster may act on, each as C(Kind.group), or as C(Kind) for any group. "
        "Task options and files have no such limit.",
        default=DEFAULT_ALLOWED_KINDS,
    )
    shard: Annotated[Shard, Parsed(Shard.parse, str)] | None = option(
        "Reconcile only one share of the subjects, such as V(2/3), chosen by a stable hash of namespace and name."
    )
    concurrency: int | None = option(
        "The most subjects, and requests, in flight at once. Without it, a task begins with 10 and goes up to 64 "
        "requests while the API server keeps up. With or without it, fewer are sent to a server that is overloaded.",
        minimum=1,
        maximum=200,
    )
    fail_on_error: bool = option(
        "Whether a failed subject fails the task, after the others were reconciled. "
        "A cluster that cannot be reached always does.",
        default=True,
    )
    wait: bool = option("Whether to stay until work in progress ends. Otherwise a later pass carries on.", default=True)
    wait_timeout: int = option(
        "Seconds that the whole task may wait. Running out fails the task but not the subjects, which carry on "
        "in a later pass.",
        default=300,
        minimum=0,
    )
    report: Literal["changes", "all", "census"] = option(
        "V(changes) leaves unchanged subjects out of the result and caps its lists. V(all) has everything. "
        "V(census) is V(changes) with one more list, C(census), which has a short entry for every subject.",
        default="changes",
    )
    now: Instant | None = option("Decide as if it were this RFC 3339 time. In check mode it shows what would happen.")
    allow_future_now: bool = option(
        "Accept a future O(now) outside check mode, which uses up schedule slots for good.", default=False
    )

    def __post_init__(self) -> None:
        given = [source for source in SOURCES if getattr(self, source) is not None]
        if len(given) > 1:
            raise InvalidField(given[1], f"cannot be used with {given[0]}. Give each source a task of its own.")
        if given and self.name:
            raise InvalidField("name", f"cannot be used with {given[0]}, whose objects have names of their own.")
        if self.from_cluster and self.namespace:
            raise InvalidField("namespace", "cannot be used with from_cluster. Use from_cluster.namespaces.")
        if self.from_cluster and self.removes_records:
            raise InvalidField("state", "absent removes records, and from_cluster has none. Delete the objects.")

    def reach_of(self, namespace: str) -> Reach:
        """Return how far an object in this namespace may reach."""
        only = None if namespace == self.admin_namespace else namespace
        return Reach(only, self._allowed_kinds, self.admin_namespace)

    @functools.cached_property
    def _allowed_kinds(self) -> frozenset[str]:
        return frozenset(self.allowed_kinds)

    @property
    def usual_concurrency(self) -> int:
        return self.concurrency or USUAL_CONCURRENCY

    @property
    def bounds_other_servers(self) -> bool:
        """Whether subjects hold connections to more than the API server, whose answers say nothing about those."""
        return False

    @property
    def removes_records(self) -> bool:
        return getattr(self, "state", None) == "absent"
