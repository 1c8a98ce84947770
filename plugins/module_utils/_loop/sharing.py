"""Lets the consecutive tasks of one pass share a connection, what it has learnt, and the reads that still hold."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from .._base.schema import fields
from .._kube.cluster import Cluster
from .._kube.connection_options import ConnectionOptions
from .._kube.objects import Kind
from .options import TaskOptions


@dataclass
class SharedByTasks:
    next_list: Kind | None = None
    """Set before a task: the kind that the one after it will list across the same cluster."""
    settings: list[object] = field(default_factory=list)
    latest: Cluster | None = None
    sockets: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


_shared: ContextVar[SharedByTasks | None] = ContextVar("shared", default=None)


@contextlib.contextmanager
def shared_by_tasks() -> Iterator[SharedByTasks]:
    """Within this block, a task goes on where the one before it ended, if both name the cluster alike.

    It is for one pass. A second pass is there to see what has changed, and needs a block of its own.
    """
    shared = SharedByTasks()
    token = _shared.set(shared)
    try:
        with shared.sockets:
            yield shared
    finally:
        _shared.reset(token)


def open_cluster(options: TaskOptions, *, check_mode: bool) -> contextlib.AbstractContextManager[Cluster]:
    def cluster(after: Cluster | None = None) -> Cluster:
        threads = options.usual_concurrency if options.bounds_other_servers else None
        return Cluster(options, concurrency=options.concurrency, threads=threads, check_mode=check_mode, after=after)

    if (shared := _shared.get()) is None:
        return cluster()
    settings = [options.concurrency, *(getattr(options, each.name) for each in fields(ConnectionOptions))]
    if shared.latest and settings == shared.settings:
        shared.latest = cluster(after=shared.latest)
    else:
        shared.sockets.close()
        shared.settings, shared.latest = settings, None
        shared.latest = shared.sockets.enter_context(cluster())
    if shared.next_list:
        shared.latest.ask_ahead(shared.next_list)
    return contextlib.nullcontext(shared.latest)
