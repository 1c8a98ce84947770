"""Typed, versioned state that outlives a pass, behind one interface wherever it is kept.

State is a dataclass whose fields are stored in camelCase beside the key ``format``. An older format is migrated as it
is read. A newer one is refused, so that a runner of this release never overwrites what a later one stored.
"""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, TypeVar, cast

from .._base import schema
from .._base.errors import Invalid, shown
from .._formats.packing import DAMAGE, compact_json, pack, unpack
from .objects import Object, dig, title_of

T = TypeVar("T")
_LONGEST_REMEMBERED = 4096
ALWAYS_WRITTEN = {"always_written": True}
"""The metadata of a field that is stored even while it has its default."""


class NewerFormat(Invalid):
    """State that a later release has stored. No field of it may be written, not even to show the failure."""


@dataclass(frozen=True)
class Place:
    """Where in an object, or in a status, state is kept, and in which encoding."""

    title: str
    path: tuple[str, ...]
    decode: Callable[[Any], Any] = dict
    encode: Callable[[Object], Any] = dict
    is_secret: bool = False


def in_annotation(key: str) -> Place:
    return Place(f"The annotation {key}", ("metadata", "annotations", key), json.loads, compact_json)


def in_status(*key: str) -> Place:
    """Under a key of a subject's status or, without one, beside its other fields. The holder is the status."""
    return Place(f"The stored {'.'.join(('status', *key))}", key)


def in_secret(key: str) -> Place:
    return Place(f"The key {key}", ("data", key), unpack, pack, is_secret=True)


@dataclass(frozen=True, eq=False)
class Stored(Generic[T]):
    """The declaration of one piece of state."""

    model: type[T]
    place: Place
    _: dataclasses.KW_ONLY
    format: int = 1
    migrations: Mapping[int, Callable[[Object], Object]] = dataclasses.field(default_factory=dict)
    """For each older format, what turns a document of it into one of the next."""
    first_format_is_unmarked: bool = False
    """Format 1 has no key ``format``."""
    damage_counts_as_absent: bool = False
    """For state that can be done without. A newer format is refused all the same."""
    is_read_often: bool = False
    """For an annotation that one decision asks for many times. Equal texts then give one shared value."""
    reason: str = "UnreadableRecord"
    remedy: str = "remove it to start afresh"
    """What a person can do about unreadable state, worded to follow "or"."""

    def read(self, holder: Object | None) -> T | None:
        """Return the state, or None where there is none. Raise Invalid where it is damaged or too new."""
        written = dig(holder, *self.place.path)
        if written is None:
            return None
        remembers = self.is_read_often and type(written) is str and len(written) <= _LONGEST_REMEMBERED
        try:
            number, state = _remembered(self, written) if remembers else self._parse(written)
            if state is not None:
                return state
        except (Invalid, OverflowError, *DAMAGE) as error:
            if self.damage_counts_as_absent:
                return None
            may_quote = isinstance(error, Invalid) and not self.place.is_secret
            raise self.damaged(holder, str(error) if may_quote else "") from None
        raise self._refusal(
            holder,
            f"has format {shown(number)}, from a later release; this one reads {self.format}. Upgrade kubeloop.core",
            NewerFormat,
        )

    def _parse(self, written: Any) -> tuple[int, T | None]:
        """Return the format, and the state unless that format is too new."""
        document = self.place.decode(written)
        number = int(document.get("format", 1 if self.first_format_is_unmarked else 0))
        if number > self.format:
            return number, None
        for older in range(number, self.format):
            document = self.migrations[older](document)
        return number, schema.parse(self.model, document, camel=True, strict=False)

    def encode(self, state: T) -> Any:
        """Return the value that the place holds for this state."""
        is_marked = self.format > 1 or not self.first_format_is_unmarked
        return self.place.encode(as_json(state) | ({"format": self.format} if is_marked else {}))

    def patch(self, state: T | None) -> Object:
        """Return the merge patch that stores the state in an annotation or a Secret. None removes it."""
        value = None if state is None else self.encode(state)
        for key in reversed(self.place.path):
            value = {key: value}
        return cast(Object, value)

    def put(self, status: Object, state: T | None) -> None:
        """Replace the state in a status, leaving its other fields alone. None removes it."""
        for key in self.place.path or [field.camel for field in schema.fields(cast(type, self.model))]:
            status.pop(key, None)
        if state is not None:
            status.update(self.patch(state))

    def damaged(self, holder: Object | None, cause: str = "") -> Invalid:
        return self._refusal(holder, f"is damaged{f': {cause}' if cause else '.'} Restore it")

    def _refusal(self, holder: Object | None, what: str, refusal: type[Invalid] = Invalid) -> Invalid:
        where = f" of {title_of(holder)}" if holder and "kind" in holder and "metadata" in holder else ""
        return refusal(f"{self.place.title}{where} {what}, or {self.remedy}.", reason=self.reason)


_remembered: Callable[[Stored[Any], str], tuple[int, Any]] = functools.lru_cache(maxsize=256)(Stored._parse)


def as_json(value: Any) -> Any:
    """Turn state into JSON values: the reverse of ``schema.parse``. Fields that have their default are left out."""
    model: type = type(value)
    if model in (str, int):  # most values, and far cheaper to ask
        return value
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_json(each) for each in value]
    if dataclasses.is_dataclass(value):
        return {
            field.camel: _field_as_json(field, each)
            for field, omitted in _omitted_values(model)
            if (each := getattr(value, field.name)) != omitted
        }
    return value.value if isinstance(value, Enum) else value


def _field_as_json(field: schema.Field, value: Any) -> Any:
    if field.parsed and field.parsed.write and value is not None:
        # A field of any shape is taken as it writes itself, since a walk through 10,000 rows would be slow.
        return field.parsed.write(value) if field.wire is Any else as_json(field.parsed.write(value))
    return as_json(value)


@functools.cache
def _omitted_values(model: Any) -> list[tuple[schema.Field, object]]:
    """Pair each field with the value at which it is left out."""

    def omitted(field: dataclasses.Field[Any]) -> object:
        if field.metadata.get("always_written"):
            return dataclasses.MISSING
        return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()

    return list(zip(schema.fields(model), map(omitted, dataclasses.fields(model)), strict=True))
