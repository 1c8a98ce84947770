"""Discovery and live reads."""

import contextlib
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from urllib.parse import quote

from .._base.errors import Invalid, Problem, shown, suggestion
from .._base.workers import in_background
from .common_parts import Compactor
from .errors import NotFound, UnknownKind
from .names import GROUP
from .objects import SECRET, Kind, Object, name_of, namespace_of, title
from .pages import PageReply, fetch_pages, pages_of
from .transport import Request, Transport

SECONDS_A_READ_HOLDS = 10
_PAGE_SIZE = 500
_PAGES_AHEAD = 3
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+")
# The operator's proxy answers from a cache that may lag behind our own writes, unless a list has a selector
# that is more than an equality. No object carries this label.
_PAST_THE_CACHE = f"!{GROUP}/never-set"


@dataclass(frozen=True)
class Resource:
    kind: Kind
    plural: str
    namespaced: bool
    subresources: frozenset[str]

    def path(self, namespace: str | None, name: str | None = None, subresource: str | None = None) -> str:
        scope = ("namespaces", namespace) if self.namespaced and namespace else ()
        parts = [part for part in (*scope, self.plural, name, subresource) if part is not None]
        for part in parts:
            if part in ("", ".", "..") or "/" in part:
                raise Invalid(f"{shown(part)} cannot be the name or namespace of a {self.kind.kind}. Correct it.")
        return "/".join((_group_path(self.kind.api_version), *(quote(part, safe="") for part in parts)))


class Api:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.compactor = Compactor()
        self._groups: dict[str, dict[str, Resource]] = {}
        self._discovering: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._asked_ahead: dict[Kind, tuple[float, Future[PageReply]]] = {}

    def take_over(self, earlier: "Api", *, absences_too: bool) -> None:
        self._groups |= {name: served for name, served in earlier._groups.items() if served or absences_too}
        self._asked_ahead = earlier._asked_ahead

    def ask_ahead(self, kind: Kind) -> None:
        """Let the server begin the next ``scan`` of a kind across the cluster, while this process does other work."""
        with contextlib.suppress(Problem):  # whoever needs the list meets that again
            # With a transport of its own, a list that never comes does not count as an outage for the work in hand.
            transport, request = Transport(self.transport.connection), self._list_request(kind, None)
            self._asked_ahead[kind] = time.time(), in_background(lambda: fetch_pages(transport, request, _PAGES_AHEAD))

    def forget_asked_ahead(self, kind: Kind) -> None:
        self._asked_ahead.pop(kind, None)

    def serves(self, kind: Kind) -> bool:
        return kind.kind in self._group(kind.api_version)

    def resource(self, kind: Kind) -> Resource:
        served = self._group(kind.api_version)
        if kind.kind in served:
            return served[kind.kind]
        remedy = suggestion(kind.kind, served) or " Check apiVersion and kind, or install its CRD."
        if kind.group == GROUP and not served:
            remedy = " Install the CRDs: ansible-playbook kubeloop.core.install"
        raise UnknownKind(f"The cluster has no kind {kind.kind} in {kind.api_version}.{remedy}")

    def _group(self, api_version: str) -> dict[str, Resource]:
        if (known := self._groups.get(api_version)) is not None:
            return known
        with self._discovering[api_version]:
            if api_version not in self._groups:
                self._groups[api_version] = self._discover(api_version)
            return self._groups[api_version]

    def _discover(self, api_version: str) -> dict[str, Resource]:
        if not _API_VERSION.fullmatch(api_version):
            raise Invalid(f"{shown(api_version)} is not an API version. Write it like v1 or apps/v1.")
        try:
            listed = self.transport.send(Request("GET", _group_path(api_version), f"discover {api_version}"))
        except NotFound:
            return {}
        paths = [entry["name"].partition("/") for entry in listed["resources"]]
        return {
            entry["kind"]: Resource(
                Kind(api_version, entry["kind"]),
                entry["name"],
                entry["namespaced"],
                frozenset(sub for plural, slash, sub in paths if slash and plural == entry["name"]),
            )
            for entry in listed["resources"]
            if "/" not in entry["name"]
        }

    def get(self, kind: Kind, namespace: str | None, name: str, subresource: str | None = None) -> Object | None:
        path = self.resource(kind).path(namespace, name, subresource)
        if self.transport.connection.behind_operator and not subresource and kind != SECRET:
            return next(self.scan(kind, namespace, name=name), None)
        request = Request("GET", path, f"read {title(kind.kind, namespace, name)}", kind=kind.kind)
        try:
            found: Object = self.transport.send(request)
        except NotFound:
            return None
        return found

    def scan(
        self, kind: Kind, namespace: str | None, selector: str = "", *, name: str = "", may_be_early: bool = False
    ) -> Iterator[Object]:
        """Yield each matching object once, a page at a time. No namespace means across the cluster.

        With ``may_be_early``, a list that was asked for ahead will do.
        """
        request, seen = self._list_request(kind, namespace, selector, name), set[tuple[str, str]]()
        is_early = may_be_early and not (namespace or selector or name)
        pages = pages_of(self.transport, request, self._take_asked_ahead(kind) if is_early else None)
        for items, remaining in pages:
            self.compactor.expect(kind, len(items) + remaining)
            for item in items:
                if (key := (namespace_of(item), name_of(item))) not in seen:
                    seen.add(key)
                    item["apiVersion"], item["kind"] = kind.api_version, kind.kind
                    yield self.compactor.compact(kind, item)
            items.clear()

    def _take_asked_ahead(self, kind: Kind) -> Future[PageReply] | None:
        asked_at, reply = self._asked_ahead.pop(kind, (0, None))
        return reply if time.time() < asked_at + SECONDS_A_READ_HOLDS else None

    def _list_request(self, kind: Kind, namespace: str | None, selector: str = "", name: str = "") -> Request:
        path = self.resource(kind).path(namespace)
        attempt = f"list {kind.kind} objects " + (f"in {namespace}" if namespace else "across the cluster")
        if self.transport.connection.behind_operator:
            selector = ",".join(filter(None, (selector, _PAST_THE_CACHE)))
        filters = {"labelSelector": selector, "fieldSelector": name and f"metadata.name={name}"}
        query = {"limit": str(_PAGE_SIZE)} | {key: value for key, value in filters.items() if value}
        return Request("GET", path, attempt, query, kind=kind.kind, is_list=True)


def _group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
