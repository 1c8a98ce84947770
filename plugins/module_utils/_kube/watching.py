"""Follows the objects of one kind, by a list and then a watch."""

import json
import logging
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import urlencode

from .._base.errors import Problem
from .api import Resource
from .errors import Forbidden, NotFound
from .objects import Object, uid_of
from .transport import Request, Transport

_PAGE_SIZE = "250"
_WATCH_SECONDS = 300
_LOOK_AGAIN_SECONDS = 30
"""For a kind or a right that is missing."""
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
log = logging.getLogger("kubeloop")

OnChange = Callable[[str, Object | None, bool], None]
"""Takes a UID, the object or None for one that is gone, and whether this is one write that has happened just now."""


class KindWatch:
    """``on_change`` is called in the watch's own thread. A kind that the cluster lacks counts as having no objects.

    With ``name`` it follows one object by its own path. That is how a Role can grant a watch on its Namespace.
    """

    def __init__(
        self,
        transport: Transport,
        resource: Resource,
        namespace: str | None,
        filters: Mapping[str, str],
        on_change: OnChange,
        *,
        name: str | None = None,
        metadata_only: bool = False,
    ) -> None:
        self._transport, self._filters, self._on_change = transport, dict(filters), on_change
        self._kind, self._path, self._name = resource.kind, resource.path(namespace, name), name
        self._accept = _METADATA if metadata_only else "application/json"
        what = f"{self._kind.kind} {name or 'objects'}"
        self._purpose = f"follow {what}" + (f" in {namespace}" if namespace else "")
        self._known: set[str] = set()
        self._complaint = ""
        self._stopped = threading.Event()

    def start(self, *, even_if_forbidden: bool = False) -> None:
        """Report all that exists, or raise what stands in the way. Then go on in the background."""
        try:
            version = self._list()
        except Forbidden as error:
            if not even_if_forbidden:
                raise
            self._complain(error)
            version = None
        threading.Thread(target=self._follow, args=(version,), daemon=True).start()

    def stop(self) -> None:
        """Begin no further request. The one that is open ends with its connection."""
        self._stopped.set()

    def _follow(self, version: str | None) -> None:
        while not self._stopped.is_set():
            try:
                if version is None:
                    self._stopped.wait(_LOOK_AGAIN_SECONDS)
                    version = ""
                else:
                    version = self._watch(version) if version else self._list()
            except Forbidden as error:
                self._complain(error)
                version = None
            except Exception as error:  # whatever it is, a watch that ended would leave its reader blind for good
                self._complain(error)
                self._stopped.wait(random.uniform(1, 3))
                version = ""

    def _complain(self, error: Exception) -> None:
        """Say each cause once, until a watch has worked again."""
        complaint = error.message if isinstance(error, Problem) else f"Cannot {self._purpose}: {error!r}"
        if complaint != self._complaint and not self._stopped.is_set():
            log.warning("%s", complaint)
        self._complaint = complaint

    def _list(self) -> str | None:
        """Return the version to watch from, or None where there is no such kind or object."""
        listed, version = set(), None
        try:
            for page in self._pages():
                version = page["metadata"]["resourceVersion"]
                for item in [page] if self._name else page.get("items") or ():
                    listed.add(uid_of(item))
                    self._report(item, is_news=False)
        except NotFound:
            version = None
        for uid in self._known - listed:
            self._forget(uid)
        return version

    def _pages(self) -> Iterator[Object]:
        accept = self._accept.format("" if self._name else "List")
        query = {} if self._name else self._filters | {"limit": _PAGE_SIZE}
        while query.get("continue") != "":
            page = self._transport.send(Request("GET", self._path, self._purpose, query, accept=accept))
            yield page
            query = query | {"continue": page["metadata"].get("continue") or ""}

    def _watch(self, version: str) -> str:
        """Return the version to go on from, which is empty where only a new list helps."""
        for event in self._events(version):
            if event["type"] == "ERROR":
                version = ""
                break
            obj = event["object"]
            version = obj["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._forget(uid_of(obj))
            elif event["type"] != "BOOKMARK":
                self._report(obj, is_news=not (self._name and event["type"] == "ADDED"))
        self._stopped.wait(0.2)  # in case something ends every watch at once
        return version

    def _events(self, version: str) -> Iterator[Object]:
        query = {**self._filters, "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
        if self._name:
            # An object's own version may be too old to watch from. Without one, the server first sends the object.
            api_version = self._kind.api_version
            path = self._path.replace(f"/{api_version}/", f"/{api_version}/watch/", 1)
        else:
            path, query = self._path, query | {"watch": "true", "resourceVersion": version}
        connection = self._transport.connection
        headers = connection.headers()
        headers["Accept"] = self._accept.format("")
        settings = {"timeout": _WATCH_SECONDS + 30, "retries": False, "redirect": False, "preload_content": False}
        url = f"{connection.host}{path}?{urlencode(query)}"
        with connection.pool.request("GET", url, headers=headers, **settings) as response:
            if response.status == 403:
                raise Forbidden(f"Cannot {self._purpose} (403). Grant the verb watch on them.", 403)
            if response.status == 429:  # also said while the server fills its cache. A new list would only add load
                self._stopped.wait(random.uniform(1, 3))
                return
            if response.status != 200:  # the list that follows renews the login, or says what is wrong
                raise Problem(f"Cannot {self._purpose}: the watch was refused ({response.status}).")
            self._complaint = ""
            yield from map(json.loads, response)

    def _report(self, obj: Object, *, is_news: bool) -> None:
        self._known.add(uid_of(obj))
        self._on_change(uid_of(obj), obj | {"apiVersion": self._kind.api_version, "kind": self._kind.kind}, is_news)

    def _forget(self, uid: str) -> None:
        self._known.discard(uid)
        self._on_change(uid, None, True)
