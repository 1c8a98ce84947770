"""One open connection to a cluster. A task has one, and so can a server or a watch that has no task."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from .._base.pools import close_connections
from .._base.workers import Workers
from .api import Api
from .client import Client
from .connection import Connection
from .connection_options import ConnectionOptions
from .gate import WriteGate
from .journal import Journal
from .objects import Kind
from .pacing import USUAL_CONCURRENCY
from .reach import Reach
from .snapshot import Snapshot
from .transport import Transport


class Cluster:
    """Use it in a ``with`` block, which closes its sockets."""

    def __init__(
        self,
        options: ConnectionOptions,
        *,
        concurrency: int | None = USUAL_CONCURRENCY,
        threads: int | None = None,
        check_mode: bool = False,
        after: Cluster | None = None,
    ) -> None:
        """Without ``concurrency``, the server's answers set it. ``threads`` bounds the workers all the same.

        ``after`` is a cluster with the same options whose work has ended. This one goes on with its connection.
        """
        self._connection: Connection = after._connection if after else Connection(options, concurrency)
        self.workers = Workers(threads or concurrency or self._connection.throttle.useful_threads)
        self._api: Api = Api(Transport(self._connection))
        self._snapshot: Snapshot = Snapshot(self._api)
        self._gate: WriteGate = WriteGate(self._api, self._snapshot, check_mode=check_mode)
        if after:
            # Other controllers answer a write with writes of their own, so that no read from before it holds.
            is_unchanged = not after._gate.may_have_stored
            self._api.take_over(after._api, absences_too=is_unchanged)
            if is_unchanged:
                self._snapshot.take_over(after._snapshot)
            after.forget_reads()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *exception: object) -> None:
        close_connections(self._connection.pool)

    def client(self, reach: Reach | None = None, journal: Journal | None = None, *, fresh: bool = False) -> Client:
        return Client(self._api, self._snapshot, self._gate, reach or Reach(), journal or Journal(), fresh)

    def discover_ahead(self, kinds: Iterable[Kind]) -> None:
        """Discover side by side the groups that will be needed, which also opens a connection for each."""
        self.workers.try_each(self._api.serves, {kind.api_version: kind for kind in kinds}.values())

    def ask_ahead(self, kind: Kind) -> None:
        """Begin a list across the cluster that will be needed soon, here or by the task after this one."""
        if self._connection.throttle.pace.limit > 1:
            self._api.ask_ahead(kind)

    @contextlib.contextmanager
    def reading_ahead(self, kinds: Iterable[Kind]) -> Iterator[None]:
        """List during the block what subjects would list one after another, if lists may go across the cluster."""
        unread = [kind for kind in kinds if self.lists_cluster_wide and not self._snapshot.holds(kind, None)]
        for kind in unread:
            self.ask_ahead(kind)
        yield
        self.workers.map(self._snapshot.read_ahead, unread)

    def forget_reads(self) -> None:
        """Make every client ask the server anew. Until then they share what any of them has read."""
        self._snapshot.clear()

    @property
    def has_written(self) -> bool:
        return self._gate.has_written

    @property
    def server_warnings(self) -> list[str]:
        return list(self._api.transport.warnings.values())

    @property
    def lists_cluster_wide(self) -> bool:
        return self._snapshot.cluster_wide

    def allow_cluster_wide_lists(self) -> None:
        """Let one list replace those of many namespaces. Only for work that was asked to cover the whole cluster."""
        self._snapshot.cluster_wide = True
