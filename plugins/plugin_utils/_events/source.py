"""Runs the event source: the watches feed the pacer, and the pacer the rulebook."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from ...module_utils._kube.cluster import Cluster
from ...module_utils._kube.objects import Object
from ...module_utils._kube.transport import Transport
from ...module_utils._kube.watching import KindWatch, OnChange
from ...module_utils._receipts.state import ending_in
from .noticing import Role, Sighting, calls_for_a_pass, sighting_of
from .pacing import Pacer
from .settings import SourceSettings
from .watched import Watched, watched_for_changes, watched_for_receipts

log = logging.getLogger("kubeloop")


class ChangeSource:
    """Make it within the event loop."""

    def __init__(self, settings: SourceSettings) -> None:
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._pacer = Pacer(settings, self._loop.time())
        self._stirred = asyncio.Event()
        self._has_listed = False
        self._living_namespaces: set[str | None] = set()

    async def run(self, put: Callable[[dict[str, Any]], Awaitable[None]]) -> None:
        """Go on until cancelled. It raises only at the start, if the cluster or promised receipts are out of reach."""
        for_changes, for_receipts = watched_for_changes(self._settings), watched_for_receipts(self._settings)
        with contextlib.ExitStack() as running:
            cluster = running.enter_context(Cluster(self._settings, concurrency=len(for_changes) + len(for_receipts)))
            for warning in cluster.client().api.transport.connection.warnings:
                log.warning("%s", warning)

            async def start(watched: Watched, on_change: OnChange, *, is_needed: bool = False) -> None:
                watch = _watch(cluster.client().api.transport, watched, on_change)
                running.callback(watch.stop)
                await asyncio.to_thread(watch.start, even_if_forbidden=not is_needed)

            await asyncio.gather(*(start(watched, self._noticer(role)) for watched, role in for_changes))
            needed_in = self._home_of_receipts() if self._settings.receipts else None
            await asyncio.gather(
                *(start(each, self._on_receipt, is_needed=each.namespace == needed_in) for each in for_receipts)
            )
            # The first pass begins after every list, so it sees all that they have seen.
            self._has_listed = True
            while True:
                await self._until_a_pass_is_due()
                await put(self._pacer.ask(secrets.token_hex(12), self._home_of_receipts(), self._loop.time()))

    def _home_of_receipts(self) -> str:
        homes = self._settings.homes_of_receipts
        return next((home for home in homes if home in self._living_namespaces), homes[0])

    async def _until_a_pass_is_due(self) -> None:
        while self._loop.time() < self._pacer.next_at:
            self._stirred.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(self._pacer.next_at):
                    await self._stirred.wait()

    def _noticer(self, role: Role) -> OnChange:
        seen: dict[str, Sighting] = {}

        def on_change(uid: str, obj: Object | None, is_news: bool) -> None:
            before, after = seen.pop(uid, None), None
            if obj is not None:
                after = seen[uid] = sighting_of(obj, role)
            known = after or before
            if known and role is Role.NAMESPACE:
                if after and not after.is_terminating:
                    self._living_namespaces.add(known.address.get("name"))
                else:
                    self._living_namespaces.discard(known.address.get("name"))
            if known and self._has_listed and calls_for_a_pass(role, before, after, is_one_write=is_news):
                self._tell_pacer(self._pacer.note_change, known.address)

        return on_change

    def _on_receipt(self, uid: str, receipt: Object | None, is_news: bool) -> None:
        if receipt is not None:
            self._tell_pacer(self._pacer.note_ending, ending_in(receipt))

    def _tell_pacer(self, note: Callable[[Any, float], None], what: object) -> None:
        """Called in a watch's thread."""

        def tell() -> None:
            note(what, self._loop.time())
            self._stirred.set()

        self._loop.call_soon_threadsafe(tell)


def _watch(transport: Transport, watched: Watched, on_change: OnChange) -> KindWatch:
    filters = {"labelSelector": watched.label} if watched.label else {}
    return KindWatch(
        transport, watched.resource, watched.namespace, filters, on_change, name=watched.name, metadata_only=True
    )
