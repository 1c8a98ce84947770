"""Tells a webhook of each failure, rollback and recovery once.

News is stored before it is sent, under a short claim, and struck off when it has arrived. So of two overlapping runs
one sends it, and what a kill or a webhook that is down has cut off is sent by a later pass.
"""

import contextlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...module_utils._base.errors import Problem, listing
from ...module_utils._kube.cluster import Cluster
from ...module_utils._kube.names import digest
from .clusters import way_to_cluster
from .gauges import OUTAGE_TOLD, Sample
from .memory import NoRecord, OutboxFile, OutboxRecord
from .message import message_of
from .outbox import Outbox
from .passes import FinishedPass
from .pushgateway import Pushgateway
from .troubles import OUTAGE, Trouble, judge, outage_in
from .web import Deadline, Endpoint

_CLOCK_SKEW_SECONDS = 30
_MOST_NAMESPACES_OF_FILES = 10


@dataclass
class WebhookCall:
    """The webhook's part in one pass."""

    endpoint: Endpoint
    finished: FinishedPass
    cluster: str
    namespace: str | None
    gateway: Pushgateway | None
    """It outlives both an outage and a runner's pod, so it keeps the one fact that neither of those can."""
    deadline: Deadline
    warn: Callable[[str], None]
    _sender: str = field(default_factory=lambda: secrets.token_hex(8))

    def run(self) -> None:
        file = OutboxFile(f"{self._name}-{way_to_cluster(self.finished)}", self.deadline)
        noted = self._noted_at_gateway()
        with contextlib.ExitStack() as still_open:
            store, outbox = self._claim(file, noted, still_open)
            if news := outbox.held_by(self._sender):
                has_arrived = False
                try:
                    body = json.dumps(message_of(news, self.cluster))
                    self.endpoint.send("POST", self.deadline.part(0.8), body=body, media="application/json")
                    has_arrived = True
                finally:
                    if store:
                        store.change(lambda kept: kept.released(self._sender, has_arrived=has_arrived))
        self._note_at_gateway(outbox, was_noted=bool(noted.troubles))

    @property
    def _name(self) -> str:
        """Each webhook has an outbox of its own."""
        return digest(self.endpoint.without_login.geturl())

    def _claim(
        self, file: OutboxFile, noted: Outbox, still_open: contextlib.ExitStack
    ) -> tuple[OutboxRecord | OutboxFile | None, Outbox]:
        """Store the pass's news wherever that can be done, and return that place and the outbox."""
        knows_all = False
        if not (outage_in(self.finished) and all(run.breakdown for run in self.finished.runs)):
            try:
                return self._claim_in_cluster(file, noted, still_open)
            except NoRecord:
                knows_all = True
            except Problem as problem:
                if not outage_in(self.finished, is_suspected=True):
                    raise Problem(f"its record cannot be used. {problem.message}") from None
        try:
            outbox = file.change(lambda kept: self._with_news(kept.joined(noted), knows_all=knows_all))
        except Problem as problem:
            self.warn(f"nothing remembers what it is told, so it will be told again: {problem.message}")
            return None, self._with_news(noted, knows_all=knows_all)
        if knows_all and self.finished.connection and outbox.held_by(self._sender):
            self.warn(
                f"no ConfigMap can be kept in {listing(self._namespaces())}, so only {file.path} remembers what it is "
                "told. Set reconcile_webhook_namespace."
            )
        return file, outbox

    def _claim_in_cluster(
        self, file: OutboxFile, noted: Outbox, still_open: contextlib.ExitStack
    ) -> tuple[OutboxRecord, Outbox]:
        if self.finished.connection is None:
            raise NoRecord
        options = replace(self.finished.connection, request_timeout=self.deadline.seconds_left)
        kube = still_open.enter_context(Cluster(options, concurrency=1)).client()
        record, on_file = OutboxRecord(kube, self._name, self._namespaces()), file.read()
        outbox = record.change(lambda kept: self._with_news(kept.joined(on_file).joined(noted), knows_all=True))
        with contextlib.suppress(Problem):
            file.change(lambda kept: Outbox() if kept == on_file else kept)
        return record, outbox

    def _with_news(self, outbox: Outbox, *, knows_all: bool) -> Outbox:
        troubles, events = judge(outbox.troubles, self.finished, knows_all=knows_all)
        until = time.time() + self.deadline.seconds_left + _CLOCK_SKEW_SECONDS
        return replace(outbox, troubles=troubles).claimed(events, self._sender, time.time(), until)

    def _namespaces(self) -> list[str]:
        """The admin namespace and then, for a runner that has no rights there, its own."""
        if self.namespace:
            return [self.namespace]
        runs = self.finished.runs
        named = [name for run in runs for name in run.scope.namespaces]
        # Files come and go, so today's first namespace may not be the one that took the record.
        of_files = {entry["namespace"] for run in runs if run.scope.source for entry in run.entries} - {""}
        own = named[:1] or sorted(of_files)[:_MOST_NAMESPACES_OF_FILES]
        return list(dict.fromkeys([self.finished.record_namespace, *own]))

    @property
    def _labels(self) -> dict[str, str]:
        return {"cluster": self.cluster, "webhook": self._name}

    def _noted_at_gateway(self) -> Outbox:
        with contextlib.suppress(Problem):  # the gateway has a warning of its own
            for labels, at in self.gateway.values_of(OUTAGE_TOLD, self.deadline.part(0.3)) if self.gateway else ():
                if self._labels.items() <= labels.items():
                    return Outbox({OUTAGE: Trouble(at, [OUTAGE])})
        return Outbox()

    def _note_at_gateway(self, outbox: Outbox, *, was_noted: bool) -> None:
        outage = outbox.troubles.get(OUTAGE, Trouble(0))
        with contextlib.suppress(Problem):
            if self.gateway and outage.marks and not was_noted:
                self.gateway.push(self._labels, [Sample(OUTAGE_TOLD, outage.at)], self.deadline, is_whole=True)
            elif self.gateway and was_noted and not outage.marks:
                self.gateway.delete(self._labels, self.deadline)
