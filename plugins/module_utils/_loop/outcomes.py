"""What a controller says about one subject. Whether it changed anything is known from its writes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal


@dataclass(frozen=True)
class Outcome:
    state: Literal["done", "waiting", "deferred", "skipped", "failed"]
    reason: str
    message: str
    requeue_at: datetime | None = None
    """When a pass is next useful, on the task's clock."""
    extra: dict[str, Any] = field(default_factory=dict)
    """More keys for the subject's entry in the result."""
    payload: Any = None
    """Whatever the controller wants back when it builds the task's own return values."""
    has_work_left: bool = False
    """A subject that has failed still follows something that it wrote, so it is called again as a waiting one is."""
    not_ready: tuple[str, str] | None = None
    """The reason and the message with which a subject that is done, and fails no task, is yet not Ready."""
    why: str | None = None
    """For a message that takes this task's writes as made: what it says that would hold without them."""
    omits_writes: bool = False
    """The message says only how things stand, so the result names the writes before it."""

    @property
    def is_under_way(self) -> bool:
        return self.state == "waiting" or self.has_work_left


def done(reason: str, message: str, **more: Any) -> Outcome:
    return Outcome("done", reason, message, **more)


def waiting(reason: str, message: str, **more: Any) -> Outcome:
    """Work is under way. With ``wait``, the subject is reconciled again until it says something else.

    The message goes into the Ready condition, so it must not hold anything that moves by itself, like a countdown.
    """
    return Outcome("waiting", reason, message, **more)


def deferred(reason: str, message: str, **more: Any) -> Outcome:
    """Work cannot begin yet. It is reported as waiting, but the task does not stay for it."""
    return Outcome("deferred", reason, message, **more)


def skipped(reason: str, message: str, **more: Any) -> Outcome:
    """The subject is not ours to touch now. Its Ready condition is left as it is."""
    return Outcome("skipped", reason, message, **more)


def failed(reason: str, message: str, **more: Any) -> Outcome:
    """Fail and keep the changes made to the status. Raising a Problem fails too, but drops those not yet saved."""
    return Outcome("failed", reason, message, **more)
