"""How a schedule stands between passes."""

from collections.abc import Iterator
from datetime import datetime

from .._base.errors import listing
from .._base.times import time_or_none
from .._kube.names import digest
from .._kube.objects import annotations_of
from .._overview.standing import DueWork, Health, Sighting, SubjectStanding, time_shown
from .._overview.writes import written_by
from .children.manifest import RUN_NOW
from .decide import triggers
from .spec import CronSpec
from .state import STATUS, CronState
from .upstream import join_state, read_annotation
from .values import CronParent, TriggerResult

_MADE_NOTHING = {
    TriggerResult.FAILED.value: "The server refused its child. The next pass says why.",
    TriggerResult.LIMIT_REACHED.value: "Delete children, or raise its total resource limit.",
    TriggerResult.TOO_LATE.value: "Raise its trigger deadline, or run passes more often.",
}
_LOOK_AT_THE_CHILD = "Look at the child's Events and logs. The next run that succeeds clears this."


def standing_of(seen: Sighting) -> SubjectStanding:
    spec: CronSpec | None = seen.read_spec()
    state = STATUS.read(seen.status) or CronState()
    next_at = time_or_none(state.next_schedule_time)
    if spec and seen.has_upstream_status:
        state = join_state(state, annotation) if (annotation := read_annotation(seen.holder)) else state
        next_at = _first_slot_left(seen, spec, state)
    if spec and spec.suspend:
        next_at = None
    last_result = str(state.trigger_history[0].get("result")) if state.trigger_history else None
    details = {
        "schedule": spec and "; ".join(each.text for each in spec.all_schedules),
        "last_success": time_shown(state.last_successful_time),
        "last_slot": time_shown(state.last_schedule_time),
        "last_result": last_result,
        "next_slot": time_shown(next_at),
    }
    due = [*([DueWork(next_at, "run it")] if next_at else ()), *_request(seen, state)]
    return SubjectStanding(*_verdict(spec, state, next_at, last_result), due=due, details=details)


def _verdict(
    spec: CronSpec | None, state: CronState, next_at: datetime | None, last_result: str | None
) -> tuple[Health, str, str, str]:
    failures, pending = [each for each in state.failures if not each.resolved], state.pending_trigger
    told = listing([each.message for each in failures], " ", most=2)
    if late := [each.item.rstrip("/") or "it" for each in state.last_successes if each.overdue]:
        message = f"No success within the time expected of {listing(late)}. {told}".strip()
        return Health.FAILED, "NoRecentSuccess", message, _LOOK_AT_THE_CHILD
    if failures:
        return Health.FAILED, failures[0].reason, told, _LOOK_AT_THE_CHILD
    if (result := pending.result if pending else last_result) in _MADE_NOTHING:
        return Health.FAILED, result, "Its last slot made nothing.", _MADE_NOTHING[result]
    if spec and spec.suspend:
        return Health.PAUSED, "Suspended", "It is suspended.", "Set suspend to false."
    if next_at is None and state.schedule_digest:
        return Health.PAUSED, "NeverFires", "It has no next slot.", "It is suspended, or its date does not exist."
    if pending:
        return Health.WAITING, pending.result, "A slot waits for an earlier child.", ""
    return Health.WELL, "Scheduled", "", ""


def _first_slot_left(seen: Sighting, spec: CronSpec, state: CronState) -> datetime | None:
    """El Carro's status has no room for the next slot. One that is held up has had its pass."""
    parent = CronParent(
        spec=spec,
        state=state,
        namespace=seen.namespace,
        name=seen.name,
        holder=seen.holder,
        has_own_status=True,
        is_el_carros=True,
        tokens=[],
    )
    parent = triggers.watch(parent, seen.now)[0]
    pending = parent.state.pending_trigger
    settled = pending.schedule_time if pending else parent.settled_until(seen.now)
    slot = next(triggers.timetable_of(parent, seen.now).after(settled), None)
    return slot and slot + triggers.jitter_of(parent)


def _request(seen: Sighting, state: CronState) -> Iterator[DueWork]:
    token = seen.own_object and annotations_of(seen.holder).get(RUN_NOW)
    if token and digest(token) not in state.run_now_digests:
        yield DueWork(written_by(seen.holder, "metadata", "annotations", RUN_NOW) or seen.now, "run it, as asked")
