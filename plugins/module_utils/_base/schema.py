"""One declaration per option: an ``option_group`` is the typed spec, its validator, its docs and its CRD schema.

A field's annotation may be str, int, float, bool, ``int | str``, Any, a Literal, a StrEnum, ``list[X]``,
``tuple[X, ...]``, ``dict[str, X]``, another such class, ``X | None``, or ``Annotated[X, Parsed(...)]``. Rules across
fields go in ``__post_init__``, which raises InvalidField. Plain dataclasses, as stored state uses, are read alike.
"""

import dataclasses
import functools
import math
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import EnumType
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

from .budget import Budget, OverBudget
from .errors import Invalid, InvalidField, shown, suggestion

T = TypeVar("T")

_EXPECTED = {
    str: "text (put it in quotes)",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
    int | str: "a whole number or text",
}
_PLAIN = (str, int, bool)
_NEEDS_NO_QUOTES = re.compile(r"-?[0-9.]+|true|false", re.IGNORECASE)
_MOST_FAULTS_SHOWN = 10
_STEPS_PER_LISTED_TEXT = 20


@dataclass(frozen=True)
class Parsed:
    """Marks a field that users write as ``wire`` and that code receives as ``parse(value)``."""

    parse: Callable[[Any], Any]
    wire: Any
    write: Callable[[Any], Any] | None = None
    """The reverse of ``parse``, for what is stored."""


@dataclass(frozen=True, kw_only=True)
class Option:
    description: tuple[str, ...]
    default: Any = None
    """As a user would write it. It is parsed like any other value."""
    required: bool = False
    minimum: float | None = None
    maximum: float | None = None
    aliases: tuple[str, ...] = ()
    no_log: bool | None = None
    camel: str | None = None
    """The name in manifests, where it is not the plain camelCase of the field."""


def option(*description: str, **settings: Any) -> Any:
    """Declare a field of an ``option_group``. Each positional argument is a paragraph of its documentation."""
    return dataclasses.field(metadata={"option": Option(description=description, **settings)})


@dataclass_transform(frozen_default=True, kw_only_default=True)
def option_group(group: type[T]) -> type[T]:
    """Make a frozen dataclass whose options have their declared defaults, parsed, also when it is built in code."""
    for name, field in vars(group).items():
        if isinstance(field, dataclasses.Field) and not field.metadata["option"].required:
            if field.metadata["option"].default is None:
                field.default = None
            else:
                field.default_factory = functools.partial(_own_default, group, name)
    return dataclass(frozen=True, kw_only=True)(group)


@dataclass(frozen=True)
class Field:
    name: str
    camel: str
    wire: Any
    parsed: Parsed | None
    option: Option


@functools.lru_cache(maxsize=256)
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _without_none(annotation: Any) -> Any:
    if typing.get_origin(annotation) not in (typing.Union, types.UnionType):
        return annotation
    members = [member for member in typing.get_args(annotation) if member is not type(None)]
    return functools.reduce(lambda left, right: left | right, members)


@functools.cache
def fields(model: type) -> tuple[Field, ...]:
    hints = typing.get_type_hints(model, include_extras=True)
    found = []
    for field in dataclasses.fields(model):
        is_required = field.default is field.default_factory is dataclasses.MISSING
        declared = field.metadata.get("option") or Option(description=(), required=is_required)
        wire, parsed = _without_none(hints[field.name]), None
        if typing.get_origin(wire) is Annotated:
            wire, parsed = wire.__metadata__[0].wire, wire.__metadata__[0]
        found.append(Field(field.name, declared.camel or camel_case(field.name), wire, parsed, declared))
    return tuple(found)


@functools.cache
def _fields_by_key(model: type, camel: bool) -> dict[str, Field]:
    return {field.camel if camel else field.name: field for field in fields(model)}


@functools.cache
def _default(group: type, name: str) -> Any:
    """Parse a declared default, only once, since a task may read 10,000 specs."""
    parser, field = _Parser(camel=False, strict=True), _fields_by_key(group, False)[name]
    default = parser.field(field, field.option.default, name)
    if parser.faults:
        raise TypeError(f"{group.__name__} declares a bad default: {parser.faults}")
    return default


def _own_default(group: type, name: str) -> Any:
    default = _default(group, name)
    return default.copy() if type(default) in (list, dict) else default


@functools.cache
def _shape(wire: Any) -> tuple[Any, tuple[Any, ...], bool, Any]:
    """Return an annotation's origin and arguments, whether it is a dataclass, and the type that a value must have."""
    if isinstance(wire, EnumType):
        return Literal, tuple(wire), False, str
    origin, is_model = typing.get_origin(wire), isinstance(wire, type) and dataclasses.is_dataclass(wire)
    expected = dict if is_model or origin is dict else list if origin in (list, tuple) else wire
    return origin, typing.get_args(wire), is_model, expected


def parse(
    model: type[T],
    data: object,
    *,
    camel: bool = False,
    path: str = "",
    strict: bool = True,
    budget: Budget | None = None,
) -> T:
    """Build ``model`` from what a user wrote, or raise Invalid with every fault. Null counts as absent.

    ``strict=False`` passes over unknown fields, for schemas that belong to somebody else. A budget pays for text.
    """
    parser = _Parser(camel, strict, budget)
    result: T = parser.value(model, data, path)
    if parser.faults:
        hidden = len(parser.faults) - _MOST_FAULTS_SHOWN
        raise Invalid(" ".join(parser.faults[:_MOST_FAULTS_SHOWN]) + (f" And {hidden} more." if hidden > 0 else ""))
    return result


def without_defaults(model: Any, written: Any) -> Any:
    """Keep what a user wrote of a task's arguments, in which Ansible has filled in the defaults at every depth."""
    if not (isinstance(written, dict) and isinstance(model, type) and dataclasses.is_dataclass(model)):
        return written
    given = ((field, without_defaults(field.wire, written.get(field.name))) for field in fields(model))
    return {field.name: value for field, value in given if value not in (None, field.option.default)}


class _Parser:
    def __init__(self, camel: bool, strict: bool, budget: Budget | None = None) -> None:
        self.budget = budget
        self.camel = camel
        self.strict = strict
        self.faults: list[str] = []

    def fault(self, path: str, message: str) -> None:
        self.faults.append(f"{path}: {message}" if path else message)

    def value(self, wire: Any, value: Any, path: str) -> Any:
        if wire is Any or (type(value) is wire and wire in _PLAIN):
            return value
        origin, arguments, is_model, expected = _shape(wire)
        if origin is Literal:
            if value not in arguments:
                hint = suggestion(str(value), arguments) if len(self.faults) < _MOST_FAULTS_SHOWN else ""
                return self.fault(path, f"{shown(value)} is not one of {', '.join(arguments)}.{hint}")
            return arguments[arguments.index(value)]
        if not _is_a(value, expected):
            return self.fault(path, f"expected {_EXPECTED[expected]}, found {_misplaced(value, expected)}.")
        if is_model:
            return self.model(wire, value, path)
        if expected is list:
            return origin(self.value(arguments[0], item, f"{path}[{index}]") for index, item in enumerate(value))
        if origin is dict:
            return {key: self.value(arguments[1], item, f"{path}.{key}") for key, item in value.items()}
        return value

    def model(self, model: type, data: Mapping[str, Any], path: str) -> Any:
        known, faults_before = _fields_by_key(model, self.camel), len(self.faults)
        for key in sorted(data.keys() - known.keys(), key=str) if self.strict else ():
            self.fault(_join(path, key), "unknown field." + (suggestion(str(key), known) or " Remove it."))
        values = {}
        for key, field in known.items():
            if (given := data.get(key)) is not None or field.option.required:
                values[field.name] = self.field(field, given, _join(path, key))
        if len(self.faults) > faults_before:
            return None
        try:
            return model(**values)
        except InvalidField as error:
            spelt = next((key for key, field in known.items() if field.name == error.field), None)
            spelt = spelt or (camel_case(error.field) if self.camel else error.field)
            return self.fault(_join(path, spelt), error.detail)
        except Invalid as error:
            return self.fault(path, error.message)

    def field(self, field: Field, given: Any, path: str) -> Any:
        declared, faults_before = field.option, len(self.faults)
        if given is None:
            return self.fault(path, "required, but missing.")
        if self.budget and (field.parsed or field.wire is not Any):
            self.budget.spend(_reading_cost(given), path)
        value = self.value(field.wire, given, path)
        if len(self.faults) > faults_before:
            return None
        if declared.minimum is not None and value < declared.minimum:
            return self.fault(path, f"{value} is too small. Use {declared.minimum} or more.")
        if declared.maximum is not None and value > declared.maximum:
            return self.fault(path, f"{value} is too large. Use {declared.maximum} or less.")
        try:
            return field.parsed.parse(value) if field.parsed else value
        except OverBudget as error:
            raise OverBudget(f"{path}: {error.message}") from error
        except Invalid as error:
            return self.fault(path, error.message)


def _reading_cost(given: Any) -> int:
    """Count the steps for text that has a syntax of its own, such as a selector or a pattern."""
    if type(given) is list:
        return sum(_STEPS_PER_LISTED_TEXT + len(each) for each in given if type(each) is str)
    return len(given) if type(given) is str else 0


def _misplaced(value: Any, expected: Any) -> str:
    """A container, or text that stands for one, may hold Secret data and is not quoted."""
    if type(value) in (list, dict):
        return _EXPECTED[type(value)]
    if isinstance(value, str) and expected in (list, dict):
        return "text"
    is_quoted = isinstance(value, str) and expected in (int, float, bool) and _NEEDS_NO_QUOTES.fullmatch(value)
    return shown(value) + (". Write it without quotes" if is_quoted else "")


def _is_a(value: Any, expected: Any) -> bool:
    if isinstance(value, bool):
        return expected is bool
    if expected is float:
        return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return isinstance(value, expected)


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
