"""Decides when to ask for the next pass. It is told the time, as seconds on any steady clock."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._receipts.state import PassEnding
from .settings import SourceSettings

_MOST_OBJECTS = 20
_MOST_UNANSWERED = 200
_FIRST_RETRY_SECONDS = 5


class _Burst(NamedTuple):
    first_at: float
    last_at: float


class Pacer:
    """Where receipts come, one pass is out at a time, and what changes meanwhile waits for the next."""

    def __init__(self, settings: SourceSettings, now: float) -> None:
        self._settings = settings
        self._interval = settings.interval.total_seconds()
        self._alarm = now, "start"
        self._burst: _Burst | None = None
        self._objects: list[Mapping[str, str]] = []
        self._asked_at: dict[str, float] = {}
        """For each ticket that has no receipt yet, oldest first."""
        self._expects_receipts = bool(settings.receipts)
        self._last_took = 0.0
        self._retry_after = 0.0
        """It grows while passes fail."""

    @property
    def next_at(self) -> float:
        if self._is_waiting or not self._burst:
            return self._alarm[0]
        quiet_at = self._burst.last_at + self._settings.quiet_for.total_seconds()
        return min(self._alarm[0], quiet_at, self._burst.first_at + self._settings.longest_delay.total_seconds())

    def note_change(self, address: Mapping[str, str], now: float) -> None:
        self._burst = _Burst(self._burst.first_at if self._burst else now, now)
        if address not in self._objects and len(self._objects) < _MOST_OBJECTS:
            self._objects.append(address)

    def note_ending(self, ending: PassEnding, now: float) -> None:
        """A receipt that is another source's, or is seen again, means nothing."""
        if ending.ticket not in self._asked_at:
            return
        self._expects_receipts = True
        tickets = list(self._asked_at)
        self._last_took = now - self._asked_at[ending.ticket]
        self._asked_at = {each: self._asked_at[each] for each in tickets[tickets.index(ending.ticket) + 1 :]}
        doubled = min(max(2 * self._retry_after, _FIRST_RETRY_SECONDS), self._interval)
        self._retry_after = doubled if ending.has_failed else 0
        if self._asked_at:  # it was only slow, and the pass that was to replace it begins now
            self._alarm = now + self._patience, "retry"
            return
        # One subject that keeps failing fails every pass, and must not make the others late.
        soonest = _FIRST_RETRY_SECONDS if ending.has_failed else 1
        waits = {
            "due": math.inf if ending.requeue_after is None else max(ending.requeue_after, soonest),
            "timer": self._interval,
            "retry": self._retry_after or math.inf,
        }
        cause = min(waits, key=waits.__getitem__)
        self._alarm = now + waits[cause], cause

    def ask(self, ticket: str, receipt_namespace: str, now: float) -> dict[str, Any]:
        """Return the event for the pass that is due."""
        settings = self._settings
        event = {
            "cause": self._alarm[1] if now >= self._alarm[0] else "change",
            "objects": self._objects,
            "namespaces": settings.namespaces or [],
            "ticket": ticket,
            "receipt_namespace": receipt_namespace,
        }
        self._burst, self._objects = None, []
        if self._is_waiting:  # in vain, so only the option is still a reason to wait
            self._expects_receipts = bool(settings.receipts)
        self._asked_at = dict([*self._asked_at.items(), (ticket, now)][-_MOST_UNANSWERED:])
        if self._expects_receipts:
            self._alarm = now + self._patience, "retry"
        else:
            self._alarm = now + self._interval, "timer"
        return {"kubeloop": event}

    @property
    def _is_waiting(self) -> bool:
        return self._expects_receipts and bool(self._asked_at)

    @property
    def _patience(self) -> float:
        timeout = self._settings.receipt_timeout.total_seconds()
        doubled: float = timeout * 2 ** (len(self._asked_at) - 1)
        return max(timeout, min(doubled, self._interval), 2 * self._last_took)
