"""What all subjects of one module call share: the cluster, the clock and the warnings."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from .._base.clock import real_now
from .._base.errors import Invalid
from .._base.times import format_time
from .._kube.journal import Journal
from .._kube.objects import Kind, Object
from .options import TaskOptions
from .sharing import open_cluster

Options = TypeVar("Options", bound=TaskOptions, covariant=True)
Value = TypeVar("Value")

_CLOCK_SKEW = timedelta(seconds=5)


class Task(Generic[Options]):
    def __init__(
        self,
        module: str,
        options: Options,
        manifests: dict[tuple[Kind, str, str], Object],
        *,
        check_mode: bool,
        diff_mode: bool,
    ) -> None:
        if options.now and options.now > real_now() + _CLOCK_SKEW and not (check_mode or options.allow_future_now):
            raise Invalid(
                f"now: {format_time(options.now)} is in the future, and would use up slots for good. "
                "Run with --check, or set allow_future_now: true."
            )
        self.module = module
        self.options = options
        self.manifests = manifests
        self.now: datetime = options.now or real_now()
        """The time of the current round, the same for all its subjects."""
        self.started = real_now()
        """By the real clock, whatever ``now`` says."""
        self.warnings: dict[str, None] = {}
        self._open = contextlib.ExitStack()
        self.cluster = self.keep_open(open_cluster(options, check_mode=check_mode))
        self.workers = self.cluster.workers
        if options.from_cluster and options.from_cluster.namespaces is None:
            self.cluster.allow_cluster_wide_lists()
        self._diff_mode = diff_mode
        # Nothing comes of a rehearsed write, so there is nothing to wait for.
        self.can_wait = not check_mode
        self._began_at = self.now
        self._began = time.monotonic()

    def __enter__(self) -> Task[Options]:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    def keep_open(self, resource: contextlib.AbstractContextManager[Value]) -> Value:
        """Enter something that holds sockets, and leave it when the task ends."""
        return self._open.enter_context(resource)

    def new_journal(self) -> Journal:
        return Journal(keeps_diffs=self._diff_mode)

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    @property
    def seconds_left(self) -> float:
        return self.options.wait_timeout - (time.monotonic() - self._began)

    def clock(self) -> datetime:
        """Return the time as it moves on from ``now``, or from the start of the task."""
        return self._began_at + timedelta(seconds=time.monotonic() - self._began)

    def begin_round(self) -> None:
        self.cluster.forget_reads()
        self.now = self.clock()

    def poll(self, check: Callable[[], bool], seconds: float) -> bool:
        """Wait briefly, even without ``wait``, for something that our own write sets off. Longer waits are rounds."""
        deadline, pause = time.monotonic() + min(seconds, self.seconds_left), 0.02
        while not check():
            if not self.can_wait or time.monotonic() >= deadline:
                return False
            time.sleep(pause)
            pause = min(pause * 1.5, 1)
        return True
