"""What one round has read, so that a list is made once for all subjects. Our own writes are folded in.

Looking up what is already there takes no lock that all share. Python would suspend a thread that holds one, the others
would queue behind it, and from then on every look-up would cost a switch of threads.
"""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterable

from .._base.errors import Problem
from .api import SECONDS_A_READ_HOLDS, Api
from .errors import ApiError, Forbidden
from .field_managers import last_written
from .names import GROUP
from .objects import SECRET, Kind, Object, labels_of, name_of, namespace_of
from .selectors import Selector, parse_selectors

# After this many narrow reads of one kind, one wider list is cheaper than going on.
NARROW_READS = 3
# The server's clock is another, and its times are cut to the second.
_CLOCK_DOUBT_SECONDS = 2


class _NamespaceIndex:
    """The objects of one namespace, by name and by label."""

    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self.by_name = {name_of(obj): obj for obj in objects}
        self._by_label: dict[str, dict[str | None, set[str]]] = {}
        self._indexing = threading.Lock()

    def put(self, name: str, obj: Object | None) -> None:
        with self._indexing:
            if obj is None:
                self.by_name.pop(name, None)
            else:
                self.by_name[name] = obj
                for key, index in self._by_label.items():
                    index[labels_of(obj).get(key)].add(name)

    def matching(self, selector: Selector | None) -> list[Object]:
        requirements = selector.requirements if selector else ()
        narrowed = [self._with_label(each.key, each.values) for each in requirements if each.operator == "In"]
        found = filter(None, map(self.by_name.get, sorted(min(narrowed, key=len) if narrowed else self.by_name)))
        return [obj for obj in found if selector is None or selector.matches(labels_of(obj))]

    def _with_label(self, key: str, values: tuple[str, ...]) -> set[str]:
        """May also hold names that have since gone or been relabelled."""
        if key not in self._by_label:
            with self._indexing:
                built = defaultdict(set)
                for name, obj in self.by_name.items():
                    built[labels_of(obj).get(key)].add(name)
                self._by_label.setdefault(key, built)
        return set[str]().union(*(self._by_label[key].get(value, ()) for value in values))


class _Listing:
    """One kind, under one server-side selector."""

    def __init__(self, having: str) -> None:
        self.selector = parse_selectors([having]) if having else None
        self.indexes: dict[str, _NamespaceIndex] = {}
        self.singles: dict[tuple[str, str], Object | None] = {}
        self.reads: dict[str, int] = defaultdict(int)
        self.refusals: dict[str | None, ApiError] = {}
        self.complete = False
        self.begun_at = time.time()
        self._loading: dict[str | None, threading.Lock] = {}

    def lock_for(self, scope: str | None) -> threading.Lock:
        return self._loading.setdefault(scope, threading.Lock())

    def index_of(self, namespace: str) -> _NamespaceIndex:
        return self.indexes.get(namespace) or _NamespaceIndex()

    def if_it_fits(self, obj: Object | None) -> Object | None:
        return obj if obj is None or self.selector is None or self.selector.matches(labels_of(obj)) else None


class Snapshot:
    def __init__(self, api: Api) -> None:
        self.cluster_wide = False
        self._api = api
        self._lock = threading.Lock()
        self._listings: dict[Kind, dict[str, _Listing]] = defaultdict(dict)
        self._taken_over: list[tuple[Kind, str]] = []

    def clear(self) -> None:
        with self._lock:
            self._listings.clear()
            self._taken_over = []

    def take_over(self, earlier: "Snapshot") -> None:
        """Begin with what another task has just read. Our own kinds, and Secrets, are each task's own business."""
        oldest = time.time() - SECONDS_A_READ_HOLDS
        for kind, listings in earlier._listings.items():
            for having, listing in listings.items() if kind.group != GROUP and kind != SECRET else ():
                if listing.begun_at > oldest and not listing.refusals:
                    self._listings[kind][having] = listing
                    self._taken_over.append((kind, having))

    def catch_up_with(self, objects: Iterable[Object]) -> None:
        """Forget what was taken over if it may be older than one of these, whose state may tell of a later write."""
        if not self._taken_over or (written := last_written(objects)) is None:
            return
        with self._lock:
            for kind, having in self._taken_over:
                if self._listings[kind][having].begun_at < written + _CLOCK_DOUBT_SECONDS:
                    del self._listings[kind][having]
            self._taken_over = []

    def read_ahead(self, kind: Kind) -> None:
        """List a kind across the cluster. What stands in the way is met again by whoever needs the list."""
        with contextlib.suppress(Problem):
            if self._api.serves(kind):
                self._load(self._listing(kind, ""), kind, None, "")

    def holds(self, kind: Kind, namespace: str | None) -> bool:
        """Whether all objects of a kind are at hand, so that picking some of them takes no request."""
        listing = self._listings.get(kind, {}).get("")
        return listing is not None and self._has(listing, namespace)

    def select(self, kind: Kind, namespace: str | None, where: Selector | None, having: str) -> list[Object]:
        listing = self._loaded(kind, namespace, having)
        names = sorted(listing.indexes) if namespace is None else [namespace]
        return [obj for name in names if (index := listing.indexes.get(name)) for obj in index.matching(where)]

    def pick(self, kind: Kind, namespace: str, names: Iterable[str]) -> dict[str, Object]:
        held = self._loaded(kind, namespace, "").index_of(namespace).by_name
        return {name: obj for name in names if (obj := held.get(name))}

    def _loaded(self, kind: Kind, namespace: str | None, having: str) -> _Listing:
        listing = self._listing(kind, having)
        if namespace is None:
            self._load(listing, kind, None, having)
        elif not self._has(listing, namespace):
            with self._lock:
                listing.reads[namespace] += 1
                widen = self.cluster_wide and len(listing.reads) > NARROW_READS
            if not (widen and self._try_load(listing, kind, None, having)):
                self._load(listing, kind, namespace, having)
        return listing

    def find(self, kind: Kind, namespace: str, name: str, having: str) -> Object | None:
        """Read the first few objects of a kind by name, and the rest from one list."""
        listing, key = self._listing(kind, having), (namespace, name)
        if key not in listing.singles and not self._has(listing, namespace):
            with listing.lock_for(f"{namespace}/{name}"):
                if key not in listing.singles and not self._widened(listing, kind, namespace, having):
                    listing.singles.setdefault(key, listing.if_it_fits(self._api.get(kind, namespace, name)))
        return listing.singles[key] if key in listing.singles else listing.index_of(namespace).by_name.get(name)

    def note(self, kind: Kind, namespace: str, name: str, obj: Object | None) -> None:
        """Take in a newer state of one object; None means that it is gone."""
        with self._lock:
            for listing in self._listings[kind].values():
                kept = listing.if_it_fits(obj)
                if self._has(listing, namespace):
                    listing.indexes.setdefault(namespace, _NamespaceIndex()).put(name, kept)
                if (namespace, name) in listing.singles:
                    listing.singles[namespace, name] = kept

    def reload(self, kind: Kind, namespace: str | None, having: str) -> None:
        self._fetch(self._listing(kind, having), kind, namespace, having)

    def _listing(self, kind: Kind, having: str) -> _Listing:
        if listing := self._listings.get(kind, {}).get(having):
            return listing
        with self._lock:
            return self._listings[kind].setdefault(having, _Listing(having))

    @staticmethod
    def _has(listing: _Listing, namespace: str | None) -> bool:
        return listing.complete or namespace in listing.indexes

    def _widened(self, listing: _Listing, kind: Kind, namespace: str, having: str) -> bool:
        if self._has(listing, namespace):
            return True
        if kind == SECRET and not having:
            return False  # other people's Secrets are none of our business
        with self._lock:
            listing.reads[namespace] += 1
            here, namespaces = listing.reads[namespace], len(listing.reads)
        if self.cluster_wide and namespaces > NARROW_READS and self._try_load(listing, kind, None, having):
            return True
        may_list = bool(namespace) or self.cluster_wide
        return may_list and here > NARROW_READS and self._try_load(listing, kind, namespace, having)

    def _try_load(self, listing: _Listing, kind: Kind, namespace: str | None, having: str) -> bool:
        try:
            self._load(listing, kind, namespace, having)
        except Forbidden:
            return False
        return True

    def _load(self, listing: _Listing, kind: Kind, namespace: str | None, having: str) -> None:
        if self._has(listing, namespace):
            return
        with listing.lock_for(namespace):
            if self._has(listing, namespace):
                return
            if namespace in listing.refusals:
                raise listing.refusals[namespace]
            try:
                self._fetch(listing, kind, namespace, having, is_first_read=True)
            except ApiError as error:
                listing.refusals[namespace] = error
                raise

    def _fetch(
        self, listing: _Listing, kind: Kind, namespace: str | None, having: str, *, is_first_read: bool = False
    ) -> None:
        grouped: dict[str, list[Object]] = defaultdict(list, {} if namespace is None else {namespace: []})
        for obj in self._api.scan(kind, namespace, having, may_be_early=is_first_read):
            grouped[namespace_of(obj)].append(obj)
        indexes = {name: _NamespaceIndex(objects) for name, objects in grouped.items()}
        with self._lock:
            if is_first_read:
                # An index that is already there holds our own writes, which this list may have missed.
                listing.indexes = indexes | listing.indexes
            else:
                listing.indexes = indexes if namespace is None else listing.indexes | indexes
            listing.complete = listing.complete or not namespace
