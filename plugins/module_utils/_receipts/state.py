"""A receipt tells the event source how a pass has ended.

It is an Event, which crosses from any runner to any source, needs no further right, and expires by itself.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from .._base.times import format_duration, format_time
from .._kube.names import GROUP
from .._kube.objects import Kind, Object, labels_of

RECEIPT_KIND = Kind("v1", "Event")
TICKET_LABEL = f"{GROUP}/ticket"
_FAILED_LABEL = f"{GROUP}/pass-failed"
_REQUEUE_LABEL = f"{GROUP}/requeue-after"


@dataclass(frozen=True)
class PassEnding:
    ticket: str
    has_failed: bool = False
    requeue_after: int | None = None


def receipt_for(ending: PassEnding, namespace: str, now: datetime) -> Object:
    labels = {TICKET_LABEL: ending.ticket, _FAILED_LABEL: str(ending.has_failed).lower()}
    message = f"A pass has {'failed' if ending.has_failed else 'ended'}."
    if ending.requeue_after is not None:
        labels[_REQUEUE_LABEL] = str(ending.requeue_after)
        message += f" The next is useful in {format_duration(timedelta(seconds=ending.requeue_after))}."
    return {
        "apiVersion": RECEIPT_KIND.api_version,
        "kind": RECEIPT_KIND.kind,
        "metadata": {"name": f"kubeloop-pass.{ending.ticket}", "namespace": namespace, "labels": labels},
        "involvedObject": {"apiVersion": "v1", "kind": "Namespace", "name": namespace, "namespace": namespace},
        "source": {"component": "kubeloop.core.pass_receipt"},
        "type": "Warning" if ending.has_failed else "Normal",
        "reason": "PassEnded",
        "message": message,
        "firstTimestamp": format_time(now),
        "lastTimestamp": format_time(now),
        "count": 1,
    }


def ending_in(receipt: Object) -> PassEnding:
    labels = labels_of(receipt)
    seconds = labels.get(_REQUEUE_LABEL, "")
    has_failed = labels.get(_FAILED_LABEL) == "true"
    return PassEnding(labels.get(TICKET_LABEL, ""), has_failed, int(seconds) if seconds.isdecimal() else None)
