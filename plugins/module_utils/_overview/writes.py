"""When an object was written, as its ``managedFields`` tell. They keep one time for each writer: that of its latest."""

from collections.abc import Iterable
from datetime import datetime

from .._base.times import time_or_none
from .._kube.field_managers import is_ours, managed_fields
from .._kube.objects import Object, dig


def written_by(obj: Object, *path: str) -> datetime | None:
    """Return a time by which the field had its value, if the object tells one."""
    keys = [f"f:{key}" for key in path]
    return _latest(each for each in managed_fields(obj) if dig(each, "fieldsV1", *keys) is not None)


def last_written_by_us(obj: Object) -> datetime | None:
    return _latest(filter(is_ours, dig(obj, "metadata", "managedFields", default=())))


def _latest(entries: Iterable[Object]) -> datetime | None:
    return max(filter(None, (time_or_none(each.get("time")) for each in entries)), default=None)
