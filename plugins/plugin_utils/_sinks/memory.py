"""Where a webhook's outbox is kept: in a record of the cluster, or else in a file of the runner."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ...module_utils._base.errors import Invalid, Problem
from ...module_utils._formats.packing import pack, unpack
from ...module_utils._kube.client import Client
from ...module_utils._kube.errors import Conflict, Forbidden, NotFound
from ...module_utils._kube.names import API_VERSION
from ...module_utils._kube.objects import CONFIG_MAP, Kind, Object
from ...module_utils._kube.stored import NewerFormat, Place, Stored
from ...module_utils._loop.stores import RecordStore
from .files import folder_locked, replace_file, text_in
from .outbox import Outbox
from .web import Deadline

Change = Callable[[Outbox], Outbox]
_KIND = Kind(API_VERSION, "Webhook")
_OUTBOX = Stored(Outbox, Place("The webhook's outbox", ("outbox",), unpack, pack), damage_counts_as_absent=True)
_DECISIONS = 8
_PRIVATE = 0o600


class NoRecord(Problem):
    """The runner may not keep a record in any of the namespaces, or they do not exist."""

    def __init__(self) -> None:
        super().__init__("its record may not be written. Grant the rights on ConfigMaps that the role install has.")


class OutboxRecord:
    """It is in the first of the namespaces that has it, or that takes it."""

    def __init__(self, kube: Client, name: str, namespaces: Sequence[str]) -> None:
        self._kube = kube
        self._stores = [RecordStore(_KIND, "", name, namespace) for namespace in namespaces]

    def change(self, change: Change) -> Outbox:
        """Store what ``change`` makes of the outbox, if that differs. If another run wrote first, decide again."""
        for _ in range(_DECISIONS - 1):
            with contextlib.suppress(Conflict):
                return self._change_once(change)
        return self._change_once(change)

    def _change_once(self, change: Change) -> Outbox:
        places = self._places()
        store, holder = places[0]
        before = _outbox_in(store, holder)
        if (after := change(before)) == before:
            return after
        for store, holder in places:
            with contextlib.suppress(Forbidden, NotFound):
                store.write(self._kube, holder, _OUTBOX.patch(after))
                return after
        raise NoRecord

    def _places(self) -> list[tuple[RecordStore, Object | None]]:
        """Return the record, or else the places where it could be made."""
        empty: list[tuple[RecordStore, Object | None]] = []
        for store in self._stores:
            with contextlib.suppress(Forbidden):
                if holder := self._kube.get(CONFIG_MAP, store.namespace, store.name):
                    return [(store, holder)]
                empty.append((store, None))
        if not empty:
            raise NoRecord
        return empty


def _outbox_in(store: RecordStore, holder: Object | None) -> Outbox:
    """Damage is written over, since to tell of a failure twice is better than to fall silent."""
    try:
        return _OUTBOX.read(store.status_in(holder)) or Outbox()
    except NewerFormat:
        raise
    except Invalid:
        return Outbox()


class OutboxFile:
    """It is there only while the cluster cannot keep the record."""

    def __init__(self, name: str, deadline: Deadline) -> None:
        self.path = Path(os.environ.get("ANSIBLE_HOME") or "~/.ansible").expanduser() / "kubeloop" / f"webhook-{name}"
        self._deadline = deadline

    def read(self) -> Outbox:
        with contextlib.suppress(OSError):
            return _OUTBOX.read({"outbox": text_in(self.path)}) or Outbox()
        return Outbox()

    def change(self, change: Change) -> Outbox:
        if (after := change(before := self.read())) == before:  # a quiet pass needs no folder, and no lock
            return after
        with folder_locked(self.path, self._deadline):
            if (after := change(self.read())) == Outbox():
                self.path.unlink(missing_ok=True)
            else:
                replace_file(self.path, _OUTBOX.encode(after), _PRIVATE)
        return after
