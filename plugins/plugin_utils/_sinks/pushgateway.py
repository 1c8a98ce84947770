"""Metrics in a Pushgateway."""

import base64
import contextlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...module_utils._formats.packing import DAMAGE
from .gauges import LAST_PASS, Sample, as_text
from .groups import Group, GroupUpdate, is_wanted, retired
from .web import Deadline, Endpoint, SinkRefused

_JOB = "kubeloop"
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class Pushgateway:
    endpoint: Endpoint

    def publish(self, updates: list[GroupUpdate], now: float, deadline: Deadline) -> None:
        # A timer's own groups go first: on a crowded gateway, the list may take all the time that there is.
        self._write((update for update in updates if update.group.trigger == "timer"), deadline)
        listed = ((Group.among(labels), at) for labels, at in self.values_of(LAST_PASS, deadline))
        last_passes = {group: at for group, at in listed if group}
        for_events = (update for update in updates if update.group.trigger == "event")
        self._write((update for update in for_events if is_wanted(update.group, last_passes)), deadline)
        for group in retired(updates, last_passes, now):
            self.delete(group._asdict(), deadline)

    def _write(self, updates: Iterable[GroupUpdate], deadline: Deadline) -> None:
        for update in updates:
            self.push(update.group._asdict(), update.samples, deadline, is_whole=update.is_whole)

    def push(self, labels: Mapping[str, str], samples: list[Sample], deadline: Deadline, *, is_whole: bool) -> None:
        self.endpoint.send("PUT" if is_whole else "POST", deadline, _path(labels), as_text(samples), _TEXT_FORMAT)

    def delete(self, labels: Mapping[str, str], deadline: Deadline) -> None:
        self.endpoint.send("DELETE", deadline, _path(labels))

    def values_of(self, metric: str, deadline: Deadline) -> list[tuple[dict[str, str], float]]:
        """Return the labels and the value of each group that has the metric. A gateway that only takes has none."""
        with contextlib.suppress(SinkRefused, *DAMAGE):
            groups = json.loads(self.endpoint.send("GET", deadline, "/api/v1/metrics"))["data"]
            ours = (group for group in groups if group["labels"].get("job") == _JOB and metric in group)
            return [(group["labels"], float(group[metric]["metrics"][0]["value"])) for group in ours]
        return []


def _path(labels: Mapping[str, str]) -> str:
    parts = (f"{name}@base64/{base64.urlsafe_b64encode(value.encode()).decode()}" for name, value in labels.items())
    return "/".join(("/metrics/job", _JOB, *parts))
