"""Keeping one copy of what two objects have in common, which is most of two workloads or of two versions of one."""

import sys
from typing import Any

from .._base.budget import MAX_DEPTH
from .objects import Kind, Object


def with_parts_of(like: Object | None, obj: Object) -> Object:
    """Return an equal object that holds the very parts of ``like`` wherever they are equal.

    Parts are taken only from the same place, so none appears twice in an object, and a deep copy is safe to edit.
    """
    # In a custom kind a field may be 1 in one object and true in the next, which Python holds equal.
    is_typed = "." not in Kind(obj.get("apiVersion", "."), "").group
    shared: Object = _shared(like if is_typed else None, obj, MAX_DEPTH)
    return shared


def _shared(like: Any, value: Any, levels: int) -> Any:
    if type(value) is dict and levels:
        find = like.get if type(like) is dict else _nothing
        return {
            sys.intern(key): other if (other := find(key)) == each else _shared(other, each, levels - 1)
            for key, each in value.items()
        }
    if type(value) is list and levels:
        others = [*like, *[None] * (len(value) - len(like))] if type(like) is list else [None] * len(value)
        return [
            other if other == each else _shared(other, each, levels - 1)
            for other, each in zip(others, value, strict=False)
        ]
    return value


def _nothing(key: str) -> None:
    return None
