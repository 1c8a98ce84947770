"""Who owns which fields of an object, as ``metadata.managedFields`` says.

The sets of fields are half of an object's size and are rarely needed, so each is kept packed. Objects of one kind
mostly have the same sets, and then share one copy.
"""

import contextlib
import functools
import json
import marshal
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from .objects import Object

FIELD_MANAGER = "kubeloop"
SLEEP_MANAGER = "kubeloop-sleep"
"""It never writes. It shares the fields of a sleep, so that Argo CD can ignore just those."""
Member = tuple[str, ...]
"""One field in the server's spelling, such as ``("f:spec", "f:replicas")``."""
_ITSELF = "."
_WITHOUT_REFERENCES = 2  # later versions of marshal pack equal values differently


class _PackedEntry(dict[str, Any]):
    """Shows the manager and the time. The rest is in ``packed``."""

    __slots__ = ("packed",)
    packed: bytes

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and getattr(self, "packed", None) == getattr(other, "packed", None)


def slim(obj: Object) -> Object:
    """Pack the ``managedFields`` of an object that has just been decoded. A set may still be JSON text."""
    metadata = obj.get("metadata") or {}
    if metadata.get("managedFields"):
        metadata["managedFields"] = [_packed(entry) for entry in metadata["managedFields"]]
    return obj


def _packed(entry: Object) -> Object:
    shown = _PackedEntry(manager=entry.get("manager", ""), time=entry.pop("time", None))
    with contextlib.suppress(ValueError):  # too deep, which the object itself is refused for
        shown.packed = _shared(marshal.dumps(entry, _WITHOUT_REFERENCES))
    return shown


@functools.lru_cache(maxsize=512)
def _shared(packed: bytes) -> bytes:
    return packed


@functools.lru_cache(maxsize=512)
def _unpacked(packed: bytes) -> Object:
    entry: Object = marshal.loads(packed)
    is_text = isinstance(entry.get("fieldsV1"), bytes)
    return entry | {"fieldsV1": json.loads(entry["fieldsV1"])} if is_text else entry


def managed_fields(obj: Object) -> list[Object]:
    """Return the entries whole."""
    entries = obj["metadata"].get("managedFields") or ()
    return [_unpacked(each.packed) | each if hasattr(each, "packed") else each for each in entries]


def last_written(objects: Iterable[Object]) -> float | None:
    """Return the Unix time, by the server's clock, at which any of these objects was last created or changed."""
    stamps: list[str | None] = []
    for metadata in (obj["metadata"] for obj in objects):
        stamps += (metadata.get("creationTimestamp"), *(each["time"] for each in metadata.get("managedFields") or ()))
    latest = max(filter(None, stamps), default=None)
    return datetime.fromisoformat(latest).timestamp() if latest else None


def is_ours(entry: Object) -> bool:
    return bool(entry.get("manager") == FIELD_MANAGER)


def members_of(fields: Any, above: Member = ()) -> Iterator[Member]:
    """Yield each field that a ``fieldsV1`` tree holds."""
    for key, below in fields.items() if isinstance(fields, dict) else ():
        if key == _ITSELF:
            yield above
        elif below:
            yield from members_of(below, (*above, key))
        else:
            yield (*above, key)


def tree_of(members: Iterable[Member]) -> Object:
    """Build the ``fieldsV1`` tree that holds these fields."""
    tree: Object = {}
    for member in sorted(members, reverse=True):  # a field after those within it
        node = tree
        for key in member:
            node = node.setdefault(key, {})
        if node:
            node[_ITSELF] = {}
    return tree
