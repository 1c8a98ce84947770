"""How a namespace stands between passes, from its note and its policy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ..._base.errors import Invalid
from ..._base.times import format_time, time_or_none
from ..._kube.conditions import find_condition
from ..._kube.objects import Object, annotations_of, dig
from ..._overview.standing import DueWork, Health, SubjectStanding, time_shown
from ..._overview.writes import written_by
from ..._workloads.claims import live_claim
from ..._workloads.idled import is_marked_idled
from ..decide.freed import savings_so_far
from ..decide.rules import UptimeSchedule, rules_for
from ..decide.selecting import is_selected, select_sleepers
from ..decide.solos import solo_pairs
from ..observed import IdleWorkload, ObservedNamespace
from ..savings import savings_result
from ..state import (
    AWAKE_UNTIL,
    PROBLEM_ANNOTATION,
    REQUEST_LABEL,
    TRIGGERS,
    IdlePhase,
    SleepCause,
    true_labels,
)

_LOOKED_BACK = timedelta(days=8)
_LONGEST_WAKE = timedelta(hours=1)


def phase_of(seen: ObservedNamespace) -> IdlePhase:
    """Aergia marks a namespace, and leaves no note."""
    return IdlePhase.ASLEEP if seen.note.phase == IdlePhase.AWAKE and is_marked_idled(seen.obj) else seen.note.phase


def sleep_time(seen: ObservedNamespace) -> datetime | None:
    """Return when the clock puts an awake namespace to sleep. A time in the past is since when it has said so."""
    if not seen.assignment.has_rules or phase_of(seen) != IdlePhase.AWAKE or seen.spec.state == "awake":
        return None
    try:
        rules = rules_for(seen)
    except Invalid:
        return None
    if rules.is_excluded and (rules.excluded_until or seen.now) <= seen.now:
        return None
    policy = seen.assignment.policy
    edited = written_by(policy.manifest, "spec") if policy else None
    edits = (edited, written_by(seen.obj, "metadata"), seen.note.woke_at)
    earliest = max(
        filter(None, (seen.now - _LOOKED_BACK, time_or_none(seen.awake_until), rules.excluded_until, *edits))
    )
    if seen.spec.state != "auto":
        return earliest
    return rules.schedule and _downtime_after(rules.schedule, earliest, seen.now)


def _downtime_after(schedule: UptimeSchedule, earliest: datetime, now: datetime) -> datetime | None:
    """Return the start of the first downtime that is not over, counting from ``earliest``."""
    if earliest <= now and (reading := schedule.at(now)).is_up:
        return reading.until
    start: datetime | None = earliest
    while start and ((reading := schedule.at(start)).is_up or (reading.until and reading.until <= now)):
        start = reading.until
    return start


def owed_since(seen: ObservedNamespace, workloads: Sequence[IdleWorkload], due_at: datetime) -> datetime | None:
    """Return since when a pass would surely have scaled one of these down. With nothing to idle, none is owed."""
    seen = replace(seen, workloads=workloads, answers={"autoscalers": None})
    if any(live_claim(each.obj, seen.real_time) for each in workloads):
        return None
    try:
        solos = solo_pairs(seen)
        among = (each for each in workloads if each.pair not in solos and is_selected(seen, each))
        running = [each.obj for each, level in select_sleepers(seen, among)[0].items() if each.size and not level]
    except Invalid:
        return None
    edits = [written_by(each, "spec") or seen.now for each in running]
    return max(due_at, max(edits) + (seen.spec.grace_period or timedelta())) if edits else None


def namespace_standing(
    seen: ObservedNamespace, sleeps_at: datetime | None, asking: Sequence[Object]
) -> SubjectStanding:
    """``asking`` are the workloads that have the label for a request."""
    note, phase, policy = seen.note, phase_of(seen), seen.assignment.policy
    until = {IdlePhase.ASLEEP: note.asleep_until, IdlePhase.AWAKE: sleeps_at}.get(phase)
    due = [DueWork(until, "wake it" if phase == IdlePhase.ASLEEP else "put it to sleep")] if until else []
    due += _requests(seen, asking)
    if policy and dig(find_condition(policy.manifest.get("status"), "Ready"), "reason") == "InProgress":
        # A pass has been here, and has put a sleep off for a build or a claim.
        due = [each for each in due if each.at > seen.now or phase == IdlePhase.ASLEEP]
    savings = savings_so_far(seen)
    details = {
        "state": phase.value,
        "until": time_shown(until),
        "policy": policy.key if policy and seen.assignment.is_covered else note.policy or None,
        "asleep_on_their_own": sorted(note.solos),
        "cores": savings.cores,
        "gib": savings.gib,
        **savings_result([savings]),
    }
    return SubjectStanding(*_verdict(seen, phase), due=due, details=details)


def _verdict(seen: ObservedNamespace, phase: IdlePhase) -> tuple[Health, str, str, str]:
    note, words = seen.note, replace(seen.note, asleep_until=None).in_words() or ""
    if problem := annotations_of(seen.obj).get(PROBLEM_ANNOTATION):
        return Health.FAILED, "InvalidAnnotation", problem, "Mend or remove that annotation."
    if note.woke_at and seen.wake_has_taken(max(seen.spec.ready_timeout, _LONGEST_WAKE)):
        message = f"The wake begun at {format_time(note.woke_at)} is not finished."
        return Health.FAILED, "Waking", message, "See which of its workloads are not ready, and that passes run."
    if phase == IdlePhase.WAKING:
        return Health.WAITING, "Waking", words, ""
    if phase == IdlePhase.ASLEEP:
        return Health.WELL, note.asleep_for or SleepCause.AERGIA.value, words or "It is marked as idled.", ""
    traffic = seen.spec.traffic if seen.assignment.has_rules else None
    return Health.WELL, "", words or ("It sleeps when its requests stop." if traffic else ""), ""


def _requests(seen: ObservedNamespace, asking: Sequence[Object]) -> Iterator[DueWork]:
    """Yield what somebody has asked for. A pass takes such a label off once it has served it."""
    labelled = [(seen.obj, key) for key in ({} if seen.is_waking else true_labels(seen.obj, *TRIGGERS))]
    for obj, key in (*labelled, *((each, REQUEST_LABEL) for each in asking)):
        yield DueWork(written_by(obj, "metadata", "labels", key) or seen.now, f"serve the label {key}")
    may_wake = seen.assignment.has_rules and seen.note.asleep_for != SleepCause.FORCE_SCALED
    if may_wake and seen.note.phase == IdlePhase.ASLEEP and (time_or_none(seen.awake_until) or seen.now) > seen.now:
        yield DueWork(written_by(seen.obj, "metadata", "annotations", AWAKE_UNTIL) or seen.now, "wake it, as asked")
