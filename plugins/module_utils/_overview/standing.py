"""The words in which each controller says how one of its subjects stands between passes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from .._base.times import format_time
from .._kube.objects import Object
from .._loop.kinds import ManagedKind


class StatusPart(StrEnum):
    """A part of the report."""

    LOOP = "loop"
    SLEEP = "sleep"
    POLICIES = "policies"
    SCHEDULES = "schedules"
    ROLLOUTS = "rollouts"
    EXPERIMENTS = "experiments"
    PARAMETERS = "parameters"
    ANALYTICS = "analytics"
    ADVICE = "advice"


class Health(StrEnum):
    """The gravest comes first."""

    FAILED = "failed"
    OVERDUE = "overdue"
    UNKNOWN = "unknown"
    PAUSED = "paused"
    WAITING = "waiting"
    WELL = "well"


class DueWork(NamedTuple):
    """What a pass has to do from some time on. Left undone for long, it shows that no pass comes."""

    at: datetime
    action: str
    """Worded to follow "a pass is to"."""


@dataclass(frozen=True)
class SubjectStanding:
    health: Health
    reason: str
    message: str
    remedy: str = ""
    due: Sequence[DueWork] = ()
    details: Object = field(default_factory=dict)
    is_left_alone: bool = False
    """Passes skip it, and so never note its generation."""
    claims_in: frozenset[str] = frozenset()
    """The namespaces in which it may hold claims."""


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A subject as it was found: an object of its own, or a record, which has a status and no spec."""

    managed: ManagedKind
    namespace: str
    name: str
    holder: Object
    status: Object
    is_record: bool
    now: datetime

    @property
    def own_object(self) -> Object | None:
        return None if self.is_record else self.holder

    @property
    def has_upstream_status(self) -> bool:
        return not (self.is_record or self.managed.is_ours)

    def read_spec(self) -> Any:
        return None if self.is_record else self.managed.read_spec(self.holder)


@dataclass(frozen=True, kw_only=True)
class StatusLine:
    """One thing that the report tells of."""

    part: StatusPart
    holder: Object
    kind: str
    """With its group."""
    namespace: str
    name: str
    standing: SubjectStanding
    is_record: bool = False

    @property
    def identity(self) -> str:
        """Its name in claims."""
        return f"{self.kind}/{self.namespace}/{self.name}"


def time_shown(instant: datetime | None) -> str | None:
    return format_time(instant) if instant else None
