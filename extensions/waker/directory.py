"""What the waker knows without asking the API server: the hosts, the sleeping namespaces and its own pods."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Invalid
from ansible_collections.kubeloop.core.plugins.module_utils._idling.diverting.routes import (
    HTTP_ROUTE,
    RouteBackend,
)
from ansible_collections.kubeloop.core.plugins.module_utils._idling.diverting.slices import waker_addresses
from ansible_collections.kubeloop.core.plugins.module_utils._idling.diverting.state import (
    VISITED,
    WAKER_PODS,
    WakerNote,
    waker_note,
)
from ansible_collections.kubeloop.core.plugins.module_utils._idling.state import (
    NAMESPACE_NOTE,
    IdlePhase,
    NamespaceNote,
    under_each_prefix,
)
from ansible_collections.kubeloop.core.plugins.module_utils._kube.api import Resource
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import (
    INGRESS,
    NAMESPACE,
    POD,
    Kind,
    Object,
    annotations_of,
    is_terminating,
    name_of,
)
from ansible_collections.kubeloop.core.plugins.module_utils._kube.transport import Transport
from ansible_collections.kubeloop.core.plugins.module_utils._kube.watching import KindWatch

from .hosts import Destination, HostIndex, claims_of
from .settings import Network, WakerSettings
from .visitors import networks_in

T = TypeVar("T")
_STRAGGLER_SECONDS = 30
"""How long after a wake requests are still forwarded, since a proxy takes a moment to see that a slice is gone."""
_PLURALS = {NAMESPACE: "namespaces", POD: "pods", INGRESS: "ingresses", HTTP_ROUTE: "httproutes"}


@dataclass(frozen=True)
class KnownNamespace:
    name: str
    note: WakerNote | None
    progress: NamespaceNote
    ignored: Sequence[Network]

    @property
    def is_being_woken(self) -> bool:
        return self.progress.phase == IdlePhase.WAKING and self.progress.woke_for == VISITED


class Directory:
    """Use it from the event loop only. ``on_wake`` hears of each namespace that any replica is waking."""

    def __init__(self, settings: WakerSettings, on_wake: Callable[[str], None]) -> None:
        self._settings, self._on_wake = settings, on_wake
        self._hosts = HostIndex(settings.shared_hosts)
        self._names: dict[str, str] = {}
        self._pods: dict[str, list[str]] = {}
        self._stragglers: dict[str, KnownNamespace] = {}
        self.sleeping: dict[str, KnownNamespace] = {}
        """The namespaces that a request may wake."""
        self.waker_addresses: list[str] = []
        self.waker_has_moved = asyncio.Event()

    @contextlib.asynccontextmanager
    async def kept_current(self, transport: Transport) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def watch(
            kind: Kind,
            namespace: str | None,
            read: Callable[[Object, bool], T],
            put: Callable[[str, T | None], None],
            **filters: str,
        ) -> KindWatch:
            def on_change(uid: str, obj: Object | None, is_news: bool) -> None:
                loop.call_soon_threadsafe(put, uid, None if obj is None else read(obj, is_news))

            resource = Resource(kind, _PLURALS[kind], kind != NAMESPACE, frozenset())
            return KindWatch(transport, resource, namespace, filters, on_change)

        home = self._settings.admin_namespace
        watches = [watch(POD, home, lambda pod, _: waker_addresses([pod]), self._put_pod, labelSelector=WAKER_PODS)]
        for name in self._settings.namespaces or [""]:
            only = {"fieldSelector": f"metadata.name={name}"} if name else {}
            watches.append(watch(NAMESPACE, None, lambda obj, _: _read_namespace(obj), self._put_namespace, **only))
            watches += [
                watch(kind, name, lambda obj, is_news: claims_of(obj, time.time(), is_news=is_news), self._hosts.put)
                for kind in (INGRESS, HTTP_ROUTE)
            ]
        try:
            await asyncio.gather(*(asyncio.to_thread(each.start) for each in watches))
            yield
        finally:
            for each in watches:
                each.stop()

    def find(self, host: str, path: str, lane: int | None) -> tuple[KnownNamespace, Destination] | None:
        """Say whom a request is for, if that is a namespace that the waker stands in for."""

        def backend_in(namespace: str) -> RouteBackend | None:
            known = self._known(namespace)
            lanes = known.note.lanes if known and known.note else {}
            service, _, port = next((key for key in lanes if lanes[key] == lane), "").partition(":")
            return RouteBackend(service, int(port)) if port.isdecimal() else None

        found = self._hosts.by_lane(host, path, backend_in) if lane else self._hosts.by_path(host, path)
        known = self._known(found.namespace) if found else None
        return (known, found) if known and found else None

    def _known(self, name: str) -> KnownNamespace | None:
        return self.sleeping.get(name) or self._stragglers.get(name)

    def _put_namespace(self, uid: str, known: KnownNamespace | None) -> None:
        before = self.sleeping.pop(self._names.pop(uid, ""), None)
        if known and known.progress.phase == IdlePhase.ASLEEP:
            self._stragglers.pop(known.name, None)
        if known and known.note:
            self._names[uid], self.sleeping[known.name] = known.name, known
            if known.is_being_woken:
                self._on_wake(known.name)
        elif known and before and known.progress.phase != IdlePhase.ASLEEP:
            straggler = self._stragglers[known.name] = replace(known, note=before.note)
            asyncio.get_running_loop().call_later(_STRAGGLER_SECONDS, self._let_go, straggler)

    def _let_go(self, straggler: KnownNamespace) -> None:
        if self._stragglers.get(straggler.name) is straggler:
            del self._stragglers[straggler.name]

    def _put_pod(self, uid: str, addresses: list[str] | None) -> None:
        self._pods = {key: each for key, each in (self._pods | {uid: addresses}).items() if each}
        current = sorted(address for each in self._pods.values() for address in each)
        if current != self.waker_addresses:
            self.waker_addresses = current
            self.waker_has_moved.set()


def _read_namespace(obj: Object) -> KnownNamespace | None:
    with contextlib.suppress(Invalid):  # a newer format, which is not ours to act on
        if not is_terminating(obj):
            listed = ",".join(annotations_of(obj).get(key, "") for key in under_each_prefix("ip-block-list"))
            progress = NAMESPACE_NOTE.read(obj) or NamespaceNote()
            return KnownNamespace(name_of(obj), waker_note(obj), progress, tuple(networks_in(listed)))
    return None
