"""Keeping one copy of what two objects have in common, which is most of two workloads or of two versions of one."""

import sys
from collections import Counter
from itertools import zip_longest
from typing import Any

from .objects import Kind, Object, dig

# Sharing parts takes as long as decoding them, which is worth it only where memory may run short.
_OBJECTS_KEPT_APART = 1500
_NAMES_REMEMBERED = 200


class Compactor:
    """Shares the parts of the objects that a task receives, once a kind has turned out to have many."""

    def __init__(self) -> None:
        self._counts: Counter[Kind] = Counter()
        self._latest: dict[tuple[Kind, str], Object] = {}

    def expect(self, kind: Kind, count: int) -> None:
        """Where a list says that it is long, begin with its first object."""
        if count > _OBJECTS_KEPT_APART:
            self._counts[kind] += count

    def compact(self, kind: Kind, obj: Object, earlier_version: Object | None = None) -> Object:
        self._counts[kind] += earlier_version is None
        if self._counts[kind] <= _OBJECTS_KEPT_APART:
            return obj
        if earlier_version:
            return with_parts_of(earlier_version, obj, kind)
        # Environments are copies of one another, so a namesake has more in common than a neighbour.
        namesake, neighbour = (kind, dig(obj, "metadata", "name")), (kind, "")
        obj = with_parts_of(self._latest.get(namesake) or self._latest.get(neighbour), obj, kind)
        if len(self._latest) > _NAMES_REMEMBERED:
            self._latest.clear()
        self._latest[namesake] = self._latest[neighbour] = obj
        return obj


def with_parts_of(like: Object | None, obj: Object, kind: Kind) -> Object:
    """Return an equal object that holds the very parts of ``like`` wherever they are equal.

    Parts are taken only from the same place, so none appears twice in an object, and a deep copy is safe to edit.
    """
    try:
        shared: Object = _shared(like, obj)
        # In a custom kind a field may be 1 in one object and true in the next, which Python holds equal.
        return shared if "." not in kind.group or repr(shared) == repr(obj) else obj
    except RecursionError:
        return obj


def _shared(like: Any, value: Any) -> Any:
    if type(value) is dict:
        find = (like if type(like) is dict else {}).get
        return {
            sys.intern(key): other if (other := find(key)) == each else _shared(other, each)
            for key, each in value.items()
        }
    if type(value) is list:
        pairs = zip_longest(like[: len(value)] if type(like) is list else (), value)
        return [other if other == each else _shared(other, each) for other, each in pairs]
    return value
