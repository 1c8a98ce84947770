"""Where a subject's status lives: in its object, in a record, or only in this run."""

import contextlib
import json
from dataclasses import dataclass
from typing import Annotated, Protocol

from .._base.errors import Invalid
from .._base.schema import Parsed
from .._formats.packing import compact_json
from .._kube.client import Client
from .._kube.names import GROUP, digest
from .._kube.objects import CONFIG_MAP, Kind, Object, dig, labels_of
from .._kube.stored import Place, Stored

RECORD_LABEL = f"{GROUP}/record"


@dataclass(frozen=True)
class _Record:
    subject: str
    status: Annotated[Object, Parsed(json.loads, str, compact_json)]


_RECORD = Stored(_Record, Place("The record", ("data",)), remedy="delete it to start afresh")


class Store(Protocol):
    """Keeps the status of one subject."""

    def read(self, kube: Client) -> Object | None:
        """Return the object that holds the status, if there is one yet."""

    def status_in(self, holder: Object | None) -> Object: ...

    def write(self, kube: Client, holder: Object | None, status: Object) -> Object | None:
        """Store the status, unless the holder has changed since it was read; return the new holder."""


class ObjectStore:
    """The status of the subject's own object."""

    def __init__(self, kind: Kind, namespace: str, name: str) -> None:
        self._address = kind, namespace, name

    def read(self, kube: Client) -> Object | None:
        return kube.find(*self._address)

    def status_in(self, holder: Object | None) -> Object:
        status = dig(holder, "status")
        return status if isinstance(status, dict) else {}

    def write(self, kube: Client, holder: Object | None, status: Object) -> Object | None:
        return holder and kube.replace_status(holder, status, bookkeeping=True, detail="status")


class RecordStore:
    """A ConfigMap with the keys ``format``, ``subject`` and ``status`` (JSON)."""

    def __init__(self, kind: Kind, namespace: str, name: str, state_namespace: str) -> None:
        self._subject = f"{kind.qualified}/{namespace}/{name}"
        self._label = kind.kind.lower()
        self.namespace = state_namespace
        self.name = f"kubeloop-{self._label}-{name[:80].rstrip('-.')}-{digest(self._subject)}"

    def read(self, kube: Client) -> Object | None:
        # A retry follows a conflict, whose cause may be a record that has lost its label.
        return kube.find(CONFIG_MAP, self.namespace, self.name, having="" if kube.fresh else RECORD_LABEL)

    def status_in(self, holder: Object | None) -> Object:
        if holder is None:
            return {}
        record = _RECORD.read(holder)
        if record is None or record.subject != self._subject or not isinstance(record.status, dict):
            raise _RECORD.damaged(holder)
        return record.status

    def write(self, kube: Client, holder: Object | None, status: Object) -> Object | None:
        data = {key: str(value) for key, value in _RECORD.encode(_Record(self._subject, status)).items()}
        labels = {RECORD_LABEL: self._label, "app.kubernetes.io/managed-by": "kubeloop"}
        if holder is not None:
            relabel = {} if RECORD_LABEL in labels_of(holder) else {"metadata": {"labels": labels}}
            return kube.patch(holder, {"data": data} | relabel, bookkeeping=True, detail="record")
        metadata = {"name": self.name, "namespace": self.namespace, "labels": labels}
        record = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        return kube.create(record, bookkeeping=True, detail="record")


def read_record(holder: Object) -> tuple[str, Object]:
    """Return the subject and the status of a record that was found by its label."""
    record = _RECORD.read(holder)
    if record is None or not isinstance(record.status, dict):
        raise _RECORD.damaged(holder)
    return record.subject, record.status


def recorded_statuses(kube: Client, namespace: str, prefix: str) -> dict[str, Object]:
    """Read, by subject, the readable records in a namespace whose subjects begin so."""
    found = {}
    for holder in kube.select(CONFIG_MAP, namespace, having=RECORD_LABEL):
        with contextlib.suppress(Invalid):
            if dig(holder, "data", "subject", default="").startswith(prefix) and (record := _RECORD.read(holder)):
                found[record.subject] = record.status
    return found


class MemoryStore:
    """A status that lasts only as long as the task."""

    def __init__(self) -> None:
        self._status: Object = {}

    def read(self, kube: Client) -> Object | None:
        return None

    def status_in(self, holder: Object | None) -> Object:
        return self._status

    def write(self, kube: Client, holder: Object | None, status: Object) -> Object | None:
        self._status = status
        return None
